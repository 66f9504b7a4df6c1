"""The lines of one file that the model sees, and the way from its text back to the file's bytes."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from daft_agent.diff import File
from daft_agent.refactor.lines import Changes, bare, edited
from daft_agent.syntax import language

_UNDECODED = re.compile("[\udc80-\udcff]")
_IMPORT = re.compile(r"(?:import|from) \S+[^(\\]*$")


class Line(NamedTuple):
    number: int | None
    """None for the blank line that stands for a gap."""
    weight: float = 0.0
    """Added to the score of an edit that starts here."""


@dataclass(frozen=True)
class Excerpt:
    path: str
    file: File
    lines: tuple[Line, ...]
    span: range
    """From the first to the last line of the places themselves, without their context."""
    docstrings: frozenset[int] = frozenset()
    """Lines that may be shown, and are never edited."""
    score: float = 0.0
    title: str = ""

    @cached_property
    def shown(self) -> list[str]:
        texts = ("" if line.number is None else self._bare(line.number) for line in self.lines)
        return [_UNDECODED.sub("?", text) for text in texts]

    @cached_property
    def text(self) -> str:
        return "\n".join(self.shown)

    def without_docstrings(self) -> Excerpt:
        kept = tuple(line for line in self.lines if line.number not in self.docstrings)
        return replace(self, lines=kept)

    def changes(self, text: str) -> Changes | None:
        """What it takes to make the excerpt read `text`. None if that touches a docstring."""
        new = text.split("\n")
        changes: dict[int, tuple[str, ...]] = {}
        matcher = SequenceMatcher(None, self.shown, new, autojunk=False)
        for tag, start, end, new_start, new_end in matcher.get_opcodes():
            if tag == "equal":
                continue
            numbers = [line.number for line in self.lines[start:end] if line.number is not None]
            if self.docstrings.intersection(numbers):
                return None
            added = new[new_start:new_end]
            if start == 0 and language(self.path) == "python":
                added = self._hoist_imports(added, numbers, changes)
            for index, number in enumerate(numbers):
                kept = tuple(
                    self._with_old_bytes(number, line) for line in added[index : index + 1]
                )
                changes[number] = (*changes.get(number, ("",))[:-1], *kept)
            if extra := added[len(numbers) :]:
                self._insert(extra, end, changes)
        return changes

    def text_after(self, changes: Changes) -> str:
        """How the excerpt reads with the changes: the reverse of `changes`."""
        lines = (
            changes.get(-1 if line.number is None else line.number, (shown,))
            for line, shown in zip(self.lines, self.shown, strict=True)
        )
        return _UNDECODED.sub("?", "\n".join(text for texts in lines for text in texts))

    def edited(self, changes: Changes) -> File:
        return edited(self.file, changes)

    def _bare(self, number: int) -> str:
        return bare(self.file.lines[number])

    def _insert(self, texts: list[str], index: int, changes: dict[int, tuple[str, ...]]) -> None:
        """Put `texts` above the excerpt's line `index`."""
        above = self.lines[index - 1].number if index else None
        if above is None:
            below = next(line.number for line in self.lines[index:] if line.number is not None)
            *earlier, own = changes.get(below, (self._bare(below),))
            changes[below] = (*earlier, *texts, own)
            return
        while above + 1 in self.docstrings:
            above += 1
        changes[above] = (*changes.get(above, (self._bare(above),)), *texts)

    def _hoist_imports(
        self, added: list[str], replaced: list[int], changes: dict[int, tuple[str, ...]]
    ) -> list[str]:
        """Move imports that the model wrote above a function to where the file keeps its own."""
        existing = {
            self._bare(n): n for n, line in enumerate(self.file.lines) if _IMPORT.match(line)
        }
        above = [n for n in existing.values() if n < (self.lines[0].number or 0)]
        imports = [line for line in added if _IMPORT.match(line)]
        if not (above and imports) or any(_IMPORT.match(self._bare(n)) for n in replaced):
            return added
        changes[above[-1]] = (
            self._bare(above[-1]),
            *(line for line in imports if line not in existing),
        )
        rest = "\n".join(line for line in added if line not in imports).lstrip("\n")
        return rest.split("\n") if rest else []

    def _with_old_bytes(self, number: int, text: str) -> str:
        """Give back the bytes that were not UTF-8, which the model saw as question marks."""
        old = self._bare(number)
        if not _UNDECODED.search(old):
            return text
        edits = SequenceMatcher(None, _UNDECODED.sub("?", old), text, autojunk=False).get_opcodes()
        return "".join(old[a:b] if tag == "equal" else text[c:d] for tag, a, b, c, d in edits)
