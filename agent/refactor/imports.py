"""Import the names that an edit has started to use."""

import re
import sys
from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from os.path import commonprefix
from pathlib import PurePath

from pyflakes.checker import Checker
from pyflakes.messages import UndefinedName, UnusedImport

from daft_agent.diff import File
from daft_agent.paths import is_test
from daft_agent.refactor.go_imports import with_go_imports
from daft_agent.refactor.lines import edited, inserted
from daft_agent.refactor.project import Project
from daft_agent.syntax import language, parse, parse_python, parses, text_of

_USUAL_MODULES = ("collections", "typing", "pathlib", "dataclasses", "decimal", "functools")
# As likely to be a variable that the model made up.
_UNLIKELY_MODULES = {"this", "code", "token", "types", "array", "queue", "numbers", "email", "site"}


@dataclass(frozen=True)
class Imports:
    project: Project | None = None
    spoken: Collection[str] = ()
    """The names of the project that may be imported: those that the request spells."""

    promised: tuple[str, ...] = ()
    """Names that the edit has to use, and that will be defined for it."""

    def can_supply(self, path: str, name: str) -> bool:
        return name in self.promised or bool(self.statement(path, name))

    def statement(self, path: str, name: str) -> str | None:
        if name in self.spoken and (home := self._home(path, name)):
            return self.from_file(path, home, name)
        if name in sys.stdlib_module_names and name not in _UNLIKELY_MODULES:
            return f"import {name}"
        homes = (each for each in _USUAL_MODULES if name[0] != "_" and _defines(each, name))
        return next((f"from {home} import {name}" for home in homes), None)

    def added(self, path: str, old: File | None, new: File) -> File | None:
        """`new` with the imports that it lacks. None if a name has no known source."""
        if language(path) == "go":
            return with_go_imports(old, new)
        if language(path) != "python" or not parses(path, new.data):
            return new
        known = undefined(old) if old and parses(path, old.data) else set()
        for name in sorted(undefined(new) - known - {*self.promised}):
            statement = self.statement(path, name)
            is_module = statement == f"import {name}"
            if statement is None or (is_module and f"{name}.".encode() not in new.data):
                return None
            new = with_import(path, new, statement)
        return new

    def from_file(self, path: str, home: str, name: str) -> str:
        assert self.project
        parts = PurePath(home).with_suffix("").parts
        parts = parts[:-1] if parts[-1] == "__init__" else parts
        own = self.project.read([path]).get(path)
        if own and re.search(rb"(?m)^from \.", own.data):
            folder = PurePath(path).parent.parts
            shared = len(commonprefix([folder, parts]))
            return (
                f"from {'.' * (len(folder) - shared + 1)}{'.'.join(parts[shared:])} import {name}"
            )
        packages = (
            n
            for n in range(len(parts))
            if "/".join([*parts[: n + 1], "__init__.py"]) in self.project.paths
        )
        return f"from {'.'.join(parts[next(packages, parts[0] == 'src') :])} import {name}"

    def _home(self, path: str, name: str) -> str | None:
        defines = re.compile(
            rb"(?m)^(?:(?:async def|def|class) %s\b|%s\b[^=\n(]*=)" % ((name.encode(),) * 2)
        )
        files = self.project.holding(name) if self.project else {}
        homes = [
            other
            for other, file in files.items()
            if other != path
            and other.endswith(".py")
            and not is_test(other)
            and defines.search(file.data)
        ]
        return max(homes, key=lambda other: len(commonprefix([other, path])), default=None)


def _defines(module: str, name: str) -> bool:
    found = getattr(import_module(module), name, None)
    return getattr(found, "__module__", "").startswith(module)


def undefined(file: File) -> set[str]:
    found = Checker(parse_python(file.data), withDoctest=False).messages
    return {each.message_args[0] for each in found if isinstance(each, UndefinedName)}


def without_unused_imports(path: str, file: File) -> File:
    """For a new file, in which a model likes to import more than it needs."""
    if language(path) != "python":
        return file
    found = Checker(parse_python(file.data), withDoctest=False).messages
    unused = [each.lineno - 1 for each in found if isinstance(each, UnusedImport)]
    kept = edited(file, {n: () for n in unused if not re.search("[,(]", file.lines[n])})
    return File(kept.data.lstrip()) if parses(path, kept.data) else file


def after_imports(path: str, file: File) -> int:
    """The line below the file's header and its first imports."""
    end = 0
    for node in parse(path, file.data).named_children:
        is_header = not end and re.match(r"[rR]?[\"']", text_of(node))
        if is_header or re.search("import_|package_", node.type):
            end = node.end_point[0] + 1
        elif "comment" not in node.type and not text_of(node).startswith("__"):
            break
    return end or next((n for n, line in enumerate(file.lines) if line[0] != "#"), 0)


def with_import(path: str, file: File, statement: str) -> File:
    end = after_imports(path, file)
    plain = [n for n in range(end) if file.lines[n].startswith("import ")]
    if plain and statement.startswith("import "):
        later = [n for n in plain if file.lines[n] > statement]
        return inserted(file, later[0] if later else plain[-1] + 1, [statement])
    start = statement.rpartition(" ")[0] + " "
    for number in range(end):
        if re.fullmatch(rf"{re.escape(start)}[\w, ]+\s*", file.lines[number]):
            names = sorted(
                [*file.lines[number][len(start) :].strip().split(", "), statement[len(start) :]]
            )
            return edited(file, {number: (start + ", ".join(names),)})
    if any(re.match("import |from ", line) for line in file.lines[:end]):
        return inserted(file, end, [statement])
    return inserted(file, end, ["", statement] if end else [statement, "", ""])


def stays_sound(path: str, old: File, new: File) -> bool:
    """Whether the edited Python file parses, and uses no name that is newly undefined."""
    return parses(path, new.data) and undefined(new) <= undefined(old)
