"""Failures that the user can act on. Anything else that is raised is a bug."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import lru_cache


class DaftError(Exception):
    """The command could not run. The message is one line that names the cause."""


class PatchError(DaftError):
    """A patch cannot be read, or does not fit the files."""


class UselessTestError(DaftError):
    """The test passes as things stand, or does not start."""


class DeclinedError(DaftError):
    """The request is understood, and no safe edit does it. The message is a sentence."""


@contextmanager
def needing_tier(tier: str) -> Iterator[None]:
    """Around imports that an optional part of the install brings."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise DaftError(
            f"{error.name} is missing; in a clone of daft-agent, run: pip install '.[{tier}]'"
        ) from error


class CancelledError(DaftError):
    """The caller has withdrawn its request."""

    def __init__(self) -> None:
        super().__init__("cancelled")


class PluginError(DaftError):
    """Code of a plug-in failed."""

    def warn(self) -> None:
        _warn_once(str(self))


@lru_cache(maxsize=64)
def _warn_once(message: str) -> None:
    import logging  # 8 ms that a git hook does not need

    logging.getLogger("daft_agent").warning("daft-agent: %s", message)


@contextmanager
def blamed_on(culprit: str, apart_from: tuple[type[BaseException], ...] = ()) -> Iterator[None]:
    """Turn whatever a plug-in raises into a PluginError that names it."""
    try:
        yield
    except apart_from:
        raise
    except (Exception, SystemExit) as error:
        raise PluginError(f"{culprit} failed: {error!r}") from error


def call_extension(culprit: str, function: str, *arguments: object) -> object:
    """Call `module:function`. What it prints goes to standard error."""
    from pkgutil import resolve_name

    with blamed_on(culprit), redirect_stdout(sys.stderr):
        return resolve_name(function)(*arguments)
