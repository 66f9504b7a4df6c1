"""What an instruction and a failing run say about where to look."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from daft_agent.diff import Files
from daft_agent.errors import DaftError
from daft_agent.paths import is_spelled
from daft_agent.words import STOP_WORDS, identifiers, name_terms, terms

_FRAME = re.compile(
    r'File "([^"\n]+)", line (\d{1,9})|(?<![\w./\\-])([\w./\\-]+\.\w+)(?::|#L)(\d{1,9})'
)
_MARKUP = re.compile(r"<!--(?:(?!<!--).){0,2000}?-->", re.DOTALL)
_SHORT_REQUEST = 300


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
    suspects: Mapping[str, Mapping[int, float]] = field(default_factory=dict)
    """For each line that a failing test runs, from 0 to 1: how little the passing ones do."""

    def __post_init__(self) -> None:
        if not self.instruction.strip():
            raise DaftError("the issue text is empty")

    @cached_property
    def text(self) -> str:
        """All that is said, without the comments of an issue template."""
        return f"{_MARKUP.sub('', self.instruction)}\n{self.failure}\n{self.context}"

    @cached_property
    def title(self) -> str:
        return self.instruction.strip().partition("\n")[0][:_SHORT_REQUEST]

    @property
    def request(self) -> str:
        """The instruction, if it is so short that all it names is meant."""
        return self.instruction if len(self.instruction) <= _SHORT_REQUEST else ""

    @cached_property
    def queries(self) -> dict[str, list[str]]:
        """Ways to search for the text."""
        words = terms(self.text)
        code = [name_terms(name)[-1:] for name, sure in self.names.items() if sure == 1]
        return {
            "words": words,
            "title": terms(self.title),
            "repeated": [term for term, count in Counter(words).most_common(12) if count > 1],
            "code": [term for whole in code for term in whole],
        }

    @cached_property
    def frames(self) -> list[tuple[str, int]]:
        """The path, as printed, and the line from zero of each traceback frame."""
        found = _FRAME.findall(f"{self.instruction}\n{self.context}\n{self.output}")
        frames = [
            ((a or b).replace("\\", "/").removeprefix("./"), int(m or n) - 1)
            for a, m, b, n in found
        ]
        return list(dict.fromkeys(frames))

    @cached_property
    def _frames_by_name(self) -> dict[str, list[tuple[str, int]]]:
        grouped: dict[str, list[tuple[str, int]]] = {}
        for frame in self.frames:
            grouped.setdefault(frame[0].rpartition("/")[2], []).append(frame)
        return grouped

    def lines_in(self, path: str) -> list[int]:
        """The lines of `path` that the user or frames point at."""
        if self.focus and self.focus.path == path:
            return list(self.focus.lines)
        near = self._frames_by_name.get(path.rpartition("/")[2], ())
        return [line for printed, line in near if _is_printed(path, printed)]

    def innermost(self, paths: list[str]) -> str | None:
        """The one of `paths` that tracebacks name last."""
        framed = [path for path in paths if self.lines_in(path)]
        frames = reversed(self.frames)
        return next(
            (path for each, _ in frames for path in framed if _is_printed(path, each)), None
        )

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


def _is_printed(path: str, printed: str) -> bool:
    """An installed package has lost its `src/`."""
    return is_spelled(path, printed) or is_spelled(path.removeprefix("src/"), printed)
