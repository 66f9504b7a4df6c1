"""What an instruction and a failing run say about where to look."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from daft_agent.diff import Files
from daft_agent.errors import DaftError
from daft_agent.words import STOP_WORDS, identifiers

_FRAME = re.compile(r'File "([^"\n]+)", line (\d{1,9})|(?<![\w./\\-])([\w./\\-]+\.\w+):(\d{1,9})')


class Focus(NamedTuple):
    """The lines, from zero, that the user points at."""

    path: str
    lines: range


@dataclass(frozen=True)
class Clues:
    instruction: str
    paths: tuple[str, ...] = ()
    """Files and folders that the user gave. Nothing outside them is edited."""
    output: str = ""
    """All that the failing test printed."""
    failure: str = ""
    """The gist of it."""
    files_read: frozenset[str] = field(default_factory=frozenset)
    context: str = ""
    """What plug-ins know of the problem."""
    unsaved: Files = field(default_factory=dict)
    focus: Focus | None = None

    def __post_init__(self) -> None:
        if not self.instruction.strip():
            raise DaftError("the issue text is empty")

    @cached_property
    def frames(self) -> list[tuple[str, int]]:
        """The path, as printed, and the line from zero of each traceback frame."""
        found = _FRAME.findall(f"{self.instruction}\n{self.context}\n{self.output}")
        frames = [
            ((a or b).replace("\\", "/").removeprefix("./"), int(m or n) - 1)
            for a, m, b, n in found
        ]
        return list(dict.fromkeys(frames))

    def lines_in(self, path: str) -> list[int]:
        """The lines of `path` that the user or frames point at."""
        if self.focus and self.focus.path == path:
            return list(self.focus.lines)
        installed = "/" + path.removeprefix("src/")
        return [
            line
            for printed, line in self.frames
            if f"/{printed}".endswith(installed) or f"/{path}".endswith(f"/{printed}")
        ]

    def allows(self, path: str) -> bool:
        return not self.paths or any(
            given in (".", path) or path.startswith(f"{given}/") for given in self.paths
        )

    @cached_property
    def names(self) -> dict[str, float]:
        """How surely each identifier of the instruction is meant as the name of something."""
        marked = {a or b for a, b in re.findall(r"\b(\w+)[(`]|[.`](\w+)", self.instruction)}
        return {
            name: 1.0 if name in marked or re.search(r"_|\d|.[A-Z]", name) else 0.6
            for name in identifiers(self.instruction)
            if name in marked or name.lower() not in STOP_WORDS or name in ("add", "get")
        }
