"""What a tuned model may write next, so that every reply applies.

A `diff` reply is the canonical diff without its counts, and with only the context that tells
equal lines apart. A `file` reply repeats each edited excerpt whole.

    --- billing.py
    -    return total / parts
    +    return total // parts
    @@
     def split(total):
    +    check(total)
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from daft_agent.diff.compute import changed_runs
from daft_agent.propose.excerpt import Excerpt
from daft_agent.propose.prompt import SYSTEM, render
from daft_agent.runtime import Tokenizer

Edit = Mapping[str, str]
"""The new text of each edited excerpt, by label."""


class Part(NamedTuple):
    """A line of a diff, or a whole rewritten excerpt. Marker and text are tokenised apart."""

    marker: str
    text: str = ""

    def tokens(self, tokenizer: Tokenizer) -> list[int]:
        if self == END:
            return tokenizer.chat_frame(SYSTEM)[1][:1]  # what ends the user's turn
        return tokenizer.encode(self.marker) + tokenizer.encode(self.text)


END, NEXT_HUNK = Part(""), Part("@@", "\n")
_HEADER = "---"
_MAX_REPEATS = 2


def header(label: str) -> Part:
    return Part(_HEADER, f" {label}\n")


@dataclass(frozen=True)
class Draft(ABC):
    """A reply so far."""

    excerpts: Mapping[str, Excerpt]
    closed: Edit = field(default_factory=dict)
    label: str = ""

    @property
    @abstractmethod
    def edit(self) -> Edit: ...

    @property
    @abstractmethod
    def may_close(self) -> bool:
        """Whether the open file may be left now."""

    @property
    @abstractmethod
    def free(self) -> tuple[str, str] | None:
        """Where the model may write text of its own: its marker, and what ends it."""

    @abstractmethod
    def _within(self, part: Part) -> Draft: ...

    @abstractmethod
    def _parts(self, excerpt: Excerpt, text: str) -> Iterator[Part]: ...

    @property
    def openable(self) -> list[str]:
        """The labels of the files that may come next. Files are in the order of their paths."""
        if self.label and not self.may_close:
            return []
        last = self.excerpts[self.label].path if self.label else ""
        return [label for label, excerpt in self.excerpts.items() if excerpt.path > last]

    def choices(self) -> list[Part]:
        """Every part that may come next, apart from free text."""
        return [*map(header, self.openable), *[END] * self.may_close]

    def is_futile(self, part: Part) -> bool:
        """Whether the free text only writes back what was just removed, or goes round in a loop."""
        return False

    def after(self, part: Part) -> Draft:
        if part.marker == _HEADER:
            return type(self)(self.excerpts, self.edit, part.text[1:-1])
        return self if part == END else self._within(part)

    def reply(self, edit: Edit) -> Iterator[Part]:
        """The one reply that makes `edit`."""
        for label in sorted(edit, key=lambda label: self.excerpts[label].path):
            yield header(label)
            yield from self._parts(self.excerpts[label], edit[label])
        yield END


@dataclass(frozen=True)
class DiffDraft(Draft):
    written: tuple[str, ...] = ()
    """The new lines that stand for the old ones above `cursor`."""
    cursor: int = 0
    hunk: tuple[Part, ...] = ()

    @property
    def _shown(self) -> list[str]:
        return self.excerpts[self.label].shown

    def _lines(self, markers: str) -> list[str]:
        return [part.text[:-1] for part in self.hunk if part.marker in markers]

    @cached_property
    def _starts(self) -> list[int]:
        return _starts(self._shown, self._lines(" -"), self.cursor)

    @property
    def may_close(self) -> bool:
        return bool(self._lines("-+"))

    @property
    def free(self) -> tuple[str, str] | None:
        return ("+", "\n") if self.label and (self.hunk or not self.cursor) else None

    @property
    def edit(self) -> Edit:
        if not self.label:
            return {}
        settled = self._within(NEXT_HUNK)
        lines = [*settled.written, *self._shown[settled.cursor :]]
        return {**self.closed, self.label: "\n".join(lines)}

    def choices(self) -> list[Part]:
        parts = super().choices()
        if not self.label:
            return parts
        excerpt, size = self.excerpts[self.label], len(self._lines(" -"))
        following = [start + size for start in self._starts if start + size < len(self._shown)]
        if not self.may_close:
            parts += [Part(" ", f"{self._shown[n]}\n") for n in following]
        elif self._starts[0] + size < len(self._shown):
            parts.append(NEXT_HUNK)
        if not self._lines("+"):
            editable = (n for n in following if excerpt.lines[n].number not in excerpt.docstrings)
            parts += [Part("-", f"{self._shown[n]}\n") for n in editable]
        return list(dict.fromkeys(parts))

    def is_futile(self, part: Part) -> bool:
        added, line = self._lines("+"), part.text[:-1]
        if not added:
            return self._lines("-")[:1] == [line]
        return added.count(line) >= (_MAX_REPEATS if re.search(r"\w", line) else _MAX_REPEATS**2)

    def _within(self, part: Part) -> DiffDraft:
        if part != NEXT_HUNK:
            return replace(self, hunk=(*self.hunk, part))
        start = self._starts[0]
        written = (*self.written, *self._shown[self.cursor : start], *self._lines(" +"))
        return replace(self, written=written, cursor=start + len(self._lines(" -")), hunk=())

    def _parts(self, excerpt: Excerpt, text: str) -> Iterator[Part]:
        old, cursor = excerpt.shown, 0
        for index, (start, end, added) in enumerate(changed_runs(old, text.split("\n"))):
            top = start - (0 < start == end)
            while top > cursor and _starts(old, old[top:end], cursor)[0] != top:
                top -= 1
            yield from [NEXT_HUNK] * bool(index)
            for marker, lines in ((" ", old[top:start]), ("-", old[start:end]), ("+", added)):
                yield from (Part(marker, f"{line}\n") for line in lines)
            cursor = end


def _starts(lines: Sequence[str], wanted: Sequence[str], first: int) -> list[int]:
    return [n for n in range(first, len(lines) + 1) if lines[n : n + len(wanted)] == wanted]


@dataclass(frozen=True)
class FileDraft(Draft):
    @property
    def edit(self) -> Edit:
        return self.closed

    @property
    def may_close(self) -> bool:
        return self.label in self.closed

    @property
    def free(self) -> tuple[str, str] | None:
        if not self.label or self.may_close:
            return None
        return render(self.excerpts[self.label])[:2]

    def _within(self, part: Part) -> Draft:
        text = part.text.removesuffix(render(self.excerpts[self.label]).closing)
        return replace(self, closed={**self.closed, self.label: text})

    def _parts(self, excerpt: Excerpt, text: str) -> Iterator[Part]:
        rendering = render(excerpt)
        yield Part(rendering.opening, text + rendering.closing)


def first_draft(objective: str, excerpts: Mapping[str, Excerpt]) -> Draft:
    return FileDraft(excerpts) if objective == "file" else DiffDraft(excerpts)
