"""Find the plug-ins, and call them one by one, so that a fault in one is named and stays there."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Any, cast

import pluggy

from daft_agent.errors import DaftError, PluginError, blamed_on
from daft_agent.hookspecs import Command, CommandModule, Extension, Hooks, RuntimeFactory, hookimpl
from daft_agent.runtime import AnyRuntime, Report

__all__ = ["Command", "Extension", "Plugin", "Plugins", "RuntimeFactory", "hookimpl", "installed"]

_PREFIX = "daft_agent_"
KINDS: dict[str, type] = {
    "commands": Command,
    "runtimes": RuntimeFactory,
    "editors": Extension,
    "context_sources": Extension,
    "guard_rules": Extension,
    "verifiers": Extension,
    "checkups": Extension,
}
_CHECKS = ("guard_rules", "verifiers")


@dataclass
class Plugin:
    name: str
    package: str
    file: str | None = None
    gives: dict[str, list[Any]] = field(default_factory=dict)
    hears: dict[str, pluggy.HookImpl] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)


@cache
def installed() -> Plugins:
    return Plugins()


class Plugins:
    """Everything that is installed under the `daft_agent` entry point, our own parts first."""

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("daft_agent")
        self._manager.add_hookspecs(Hooks)
        self.all: list[Plugin] = []
        points = entry_points(group="daft_agent")
        for point in sorted(points, key=lambda each: (not is_ours(each.module), each.name)):
            package = f"{point.dist.name} {point.dist.version}" if point.dist else ""
            self.all.append(plugin := Plugin(point.name, package))
            with self._contained(plugin):
                self._load(plugin, point.load())

    def _load(self, plugin: Plugin, module: object) -> None:
        plugin.file = getattr(module, "__file__", None)
        for attribute in dir(module):
            function = getattr(module, attribute, None)
            is_meant = attribute.startswith(_PREFIX) and callable(function)
            if is_meant or self._manager.parse_hookimpl_opts(module, attribute):
                with self._contained(plugin):
                    self._register(plugin, attribute, function)

    def _register(self, plugin: Plugin, attribute: str, function: object) -> None:
        """Each function is a pluggy plug-in of its own, so that one slip does not lose the rest."""
        holder = _Holder(**{attribute: function})
        options = self._manager.parse_hookimpl_opts(holder, attribute)
        name = (options and options.get("specname")) or attribute
        kind = name.removeprefix(_PREFIX)
        if kind in _CHECKS:  # until it has been read, a check that cannot be loaded
            plugin.gives[kind] = [Extension(plugin.name, f"{__name__}:unloadable")]
        if not hasattr(Hooks, name):
            if options and options.get("optionalhook"):
                return
            raise ValueError(f"there is no hook {name}")
        if options is None:
            raise ValueError(f"{name} lacks @hookimpl")
        self._manager.register(holder)
        implementation = getattr(self._manager.hook, name).get_hookimpls()
        (own,) = (each for each in implementation if each.plugin is holder)
        if kind not in KINDS:
            plugin.hears[kind] = own
            return
        given = list(cast(Callable[[], list[Any] | None], own.function)() or [])
        if not all(isinstance(each, KINDS[kind]) for each in given):
            raise TypeError(f"{name} must return a list of {KINDS[kind].__name__}")
        taken = {each.name for other in self.all[:-1] for each in other.gives.get(kind, [])}
        clashes = [each.name for each in given if each.name in taken and kind not in _CHECKS]
        plugin.gives[kind] = [each for each in given if each.name not in clashes]
        if clashes:
            raise ValueError(f"{name} gives a name that is taken: {', '.join(clashes)}")

    @contextmanager
    def _contained(self, plugin: Plugin) -> Iterator[None]:
        try:
            with blamed_on(f"the plug-in {plugin.name}"), redirect_stdout(sys.stderr):
                yield
        except PluginError as error:
            plugin.faults.append(str(error))
            error.warn()

    def given(self, kind: str) -> list[Any]:
        return [each for plugin in self.all for each in plugin.gives.get(kind, [])]

    def commands(self) -> list[Command]:
        return self.given("commands")

    def load_command(self, command: Command) -> CommandModule:
        with blamed_on(f"the command {command.name}"):
            return cast(CommandModule, resolve_name(command.module))

    def split_model(self, model: str | None) -> tuple[RuntimeFactory, str | None]:
        factories = {each.name: each for each in self.given("runtimes")}
        name, colon, rest = (model or "").partition(":")
        is_named = colon and name in factories
        return (factories[name], rest or None) if is_named else (factories["llama"], model)

    def open_runtime(self, model: str | None, report: Report) -> AnyRuntime:
        factory, rest = self.split_model(model)
        with blamed_on(f"the runtime {factory.name}", apart_from=(DaftError, OSError)):
            return cast(AnyRuntime, resolve_name(factory.function)(rest, report))

    def tell(self, event: str, **facts: object) -> None:
        for plugin in self.all:
            if listener := plugin.hears.get(event):
                with self._contained(plugin):
                    listener.function(*(facts[name] for name in listener.argnames))


def unloadable(*_: object) -> None:
    """Stands for the guard rules or verifiers of a plug-in that could not list them."""
    raise ValueError("its plug-in is broken; see `daft-agent plugins`")


def is_ours(module: str) -> bool:
    return module.startswith("daft_agent.")


class _Holder(SimpleNamespace):
    __hash__ = object.__hash__  # type: ignore[assignment]
