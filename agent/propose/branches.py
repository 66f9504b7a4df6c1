"""Continuations from a departure: a few lines that rejoin the old text, or a whole rewrite."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

import numpy as np
from numpy.typing import NDArray

from daft_agent.diff import to_bytes, to_text
from daft_agent.propose.view import View
from daft_agent.refactor.headers import without_sequel
from daft_agent.runtime import Query

_CHOICES = 6
_DOUBT_WEIGHT = 0.3
_FORK_MARGIN = 1.5
_LINE_COST = 1.0
_MAX_LINES, _MAX_LINE_TOKENS = 10, 48
_MIN_DRAFT, _MAX_DRAFT = 3, 31
_SPARE_TOKENS = 256

Scored = tuple[float, bytes]


def likeliest(view: View, row: NDArray[np.floating], old: int | None = None) -> list[int]:
    """The best tokens in order. One that opens a comment counts only where the old text has it."""
    best = np.argpartition(row, -_CHOICES)[-_CHOICES:]
    ranked = [int(token) for token in best[np.argsort(-row[best])]]
    return [token for token in ranked if token == old or not view.is_aside(token)] or ranked


@dataclass(eq=False)
class Branch(ABC):
    view: View
    position: int
    tokens: list[int]
    score: float
    finished: bool = False
    forks: list[Branch] = field(default_factory=list)
    """Second choices met on the way, for the search to collect."""

    @property
    def written(self) -> bytes:
        return self.view.written(self.position, self.tokens)

    @property
    def can_pause(self) -> bool:
        return False

    def query(self, draft: list[int] | None = None) -> Query:
        head = self.view.context + self.view.tokens[: self.position]
        return Query(head + self.tokens + (draft or []), 1 + len(draft or []))

    @abstractmethod
    def advance(self, rows: NDArray[np.float32]) -> Iterator[Scored]:
        """Take the answer to `query()`, and yield any new texts for the excerpt."""


@dataclass(eq=False)
class Lines(Branch):
    """Writes line by line, and offers each line end as a place to rejoin the old text."""

    count: int = 0
    line_tokens: int = 0
    last_line: bytes = b""

    @property
    def can_pause(self) -> bool:
        return self.count > 0 and not self.line_tokens and self.last_line[-1:] not in b":{([,\\"

    def advance(self, rows: NDArray[np.float32]) -> Iterator[Scored]:
        best, *others = likeliest(self.view, rows[0])
        for other in others[: 1 - self.count]:
            if (margin := float(rows[0][best] - rows[0][other])) < _FORK_MARGIN:
                score = self.score - margin - _LINE_COST
                self.forks.append(
                    replace(self, tokens=[*self.tokens, other], score=score, forks=[])
                )
        self.tokens.append(best)
        self.score += _DOUBT_WEIGHT * float(rows[0][best])
        self.line_tokens += 1
        self.finished = not self.view.piece(best) or self.line_tokens > _MAX_LINE_TOKENS
        yield from self.rejoin()

    def rejoin(self) -> Iterator[Scored]:
        view, written = self.view, self.written
        start = view.offsets[self.position]
        # The departure's own line is the first that it changes.
        first = len(_shared_lines(view.text, written, start))
        lines = written.split(b"\n")
        head, new, old = lines[:first], lines[first:-1], view.text.split(b"\n")[first:]
        if lines[-1].strip() == view.closing.strip():
            self.finished = True
            yield self.score, b"\n".join(head + new).rstrip()
        filled = [line for line in new if line.strip()]
        if self.finished or len(filled) == self.count:
            return
        self.count, self.line_tokens, self.last_line = len(filled), 0, filled[-1].rstrip()
        new = new[: len(new) - new[::-1].index(filled[-1])]
        self.finished = self.count >= _MAX_LINES
        for cost, tail in self._tails(new, old):
            yield self.score - cost, b"\n".join(head + tail)
        self.score -= _LINE_COST

    def _tails(self, new: list[bytes], old: list[bytes]) -> Iterator[tuple[float, list[bytes]]]:
        if new[-1] in old[:_MAX_LINES]:
            self.finished = True
            yield 0.0, new + old[old.index(new[-1]) + 1 :]
            return
        ends = [0, *(index + 1 for index, line in enumerate(old) if line.strip())]
        alike = bool(old) and SequenceMatcher(None, old[0], new[0]).ratio() > 0.6
        for replaced in sorted({0, 1, self.count - 1, self.count, self.count + 1}):
            if replaced < len(ends):
                expected = self.count if alike else self.count - 1
                yield 0.7 * abs(replaced - expected), new + old[ends[replaced] :]
        if self.count == 1 and old:
            yield 0.5, [_first_change(old[0], new[-1]), *old[1:]]


def _shared_lines(old: bytes, new: bytes, start: int) -> list[bytes]:
    """The whole lines that both texts begin with, up to the first one after offset `start`."""
    limit = old.count(b"\n", 0, start) + 1
    shared: list[bytes] = []
    for old_line, new_line in zip(old.split(b"\n"), new.split(b"\n")[:-1], strict=False):
        if old_line != new_line or (len(shared) >= limit and old_line.strip()):
            break
        shared.append(old_line)
    return shared


def _first_change(old: bytes, new: bytes) -> bytes:
    """`old` with only the first of the changes that `new` makes to it."""
    before, after = (re.findall(rb"\w+|\s+|.", line) for line in (old, new))
    edits = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    _, _, end, _, new_end = next((edit for edit in edits if edit[0] != "equal"), ("", 0, 0, 0, 0))
    return b"".join(after[:new_end] + before[end:])


@dataclass(eq=False)
class Rewrite(Branch):
    """Writes to the end of the excerpt. Where it copies, the old text is fed as a draft."""

    draft: list[int] = field(default_factory=list)
    draft_size: int = _MIN_DRAFT
    cursor: int = 0
    stays_inside: bool = False
    """Whether it ends with the last function. Each further token takes time to write."""

    def query(self, draft: list[int] | None = None) -> Query:
        start = self._resume_at()
        self.draft = [] if start is None else self.view.tokens[start : start + self.draft_size]
        return super().query(self.draft)

    def _resume_at(self) -> int | None:
        """The place in the old tokens that best continues the last few written."""
        old, recent = self.view.tokens, self.view.tokens[: self.position] + self.tokens
        for size in (6, 3, 2):
            ends = [end for end in range(size, len(old)) if old[end - size : end] == recent[-size:]]
            if ends:
                self.cursor = min(ends, key=lambda end: abs(end - max(self.cursor, self.position)))
                return self.cursor
        return None

    def advance(self, rows: NDArray[np.float32]) -> Iterator[Scored]:
        for row, drafted in zip(rows, [*self.draft, None], strict=True):
            token = likeliest(self.view, row, drafted)[0]
            self.tokens.append(token)
            text, closing, _ = self.written.partition(self.view.closing)
            if cut := self.stays_inside and without_sequel(self.view.excerpt.text, to_text(text)):
                text, closing = to_bytes(cut), self.view.closing
            # Without its closing fence the reply was cut short, and the rest is not to be deleted.
            too_long = self.position + len(self.tokens) > len(self.view.tokens) + _SPARE_TOKENS
            self.finished = bool(closing) or too_long or not self.view.piece(token)
            if closing:
                yield self.score, text.rstrip(b"\n")
            if self.finished or token != drafted:
                break
            self.cursor += 1
        all_accepted = bool(self.draft) and drafted is None
        self.draft_size = min(2 * self.draft_size + 1, _MAX_DRAFT) if all_accepted else _MIN_DRAFT
