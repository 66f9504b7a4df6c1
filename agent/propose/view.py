"""One pass of the model over an excerpt: where would it rather have written something else?"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from daft_agent.errors import DaftError
from daft_agent.guard.lexing import comment_marker, split_comment
from daft_agent.propose.excerpt import Excerpt
from daft_agent.propose.prompt import Rendering
from daft_agent.runtime import Query, Runtime

_ALTERNATIVES = 10
_SURPRISE_WEIGHT, _MAX_SURPRISE = 0.5, 8.0
_REWRITE_WEIGHT = 0.5
_MESSAGE_WEIGHT = -3.0
_SKIP_TOKENS = 40
_READ_STEP = 64
_MESSAGE = re.compile(rb""""[^"]*[a-z] [a-z][^"]*"|'[^']*[a-z] [a-z][^']*'""")
_BINDING = re.compile(rb"\b[A-Za-z_]\w*(?=(?:, *\w+)* (?::?= |in |of ))")
_WORD_REST = re.compile(rb"\w*")


class View:
    """An excerpt as tokens that follow `context`. Offsets count bytes of the excerpt's text."""

    def __init__(
        self,
        runtime: Runtime,
        context: list[int],
        excerpt: Excerpt,
        rendering: Rendering,
        edits_prose: bool,
    ) -> None:
        self.runtime, self.excerpt, self.edits_prose = runtime, excerpt, edits_prose
        self.piece = cache(runtime.piece)
        self.text = excerpt.text.encode()
        self.closing = rendering.closing.encode()
        tokens = runtime.encode(rendering.code(excerpt.text))
        pieces = [self.piece(token) for token in tokens]
        whole = b"".join(pieces)
        if not whole.endswith(self.text + self.closing):
            raise DaftError(f"the tokenizer of {runtime.name} does not keep text as it is")
        start = len(whole) - len(self.text + self.closing)
        offsets = list(accumulate(map(len, pieces), initial=-start))
        first = next(index for index, offset in enumerate(offsets) if offset >= 0)
        self.context, self.tokens, self.offsets = (
            context + tokens[:first],
            tokens[first:],
            offsets[first:],
        )
        self.line_starts = [0, *(found.end() for found in re.finditer(b"\n", self.text))]
        self.rows: dict[int, NDArray[np.float16]] = {}

    def read(self, first_line: int = 0) -> Iterator[None]:
        """Score the tokens from the end of the line above `first_line`, pausing between steps."""
        first = max(bisect_right(self.offsets, self.line_starts[first_line] - 1) - 1, 0)
        tokens = self.context + self.tokens[:-1]
        unscored = len(self.context) + first - 1
        for end in [*range(_READ_STEP, len(tokens), _READ_STEP), len(tokens)]:
            begin = max((end - 1) // _READ_STEP * _READ_STEP, unscored)
            if end > begin:
                rows = self.runtime.read(Query(tokens[:end], end - begin)).astype(np.float16)
                self.rows |= dict(enumerate(rows, begin + 1 - len(self.context)))
                yield

    def line_of(self, position: int) -> int:
        """The excerpt's line in which a token ends."""
        return bisect_right(self.line_starts, self.offsets[position + 1]) - 1

    def spot(self, position: int) -> tuple[int | None, int, int]:
        """Names a token alike in every view of the same lines."""
        line = self.line_of(position)
        column = self.offsets[position + 1] - self.line_starts[line]
        return self.excerpt.lines[line].number, column, self.tokens[position]

    def written(self, position: int, tokens: Sequence[int]) -> bytes:
        """The old text up to `position`, and then `tokens`."""
        return (self.text + self.closing)[: self.offsets[position]] + b"".join(
            map(self.piece, tokens)
        )

    def is_aside(self, token: int) -> bool:
        """Whether the token opens a comment or a docstring that nobody asked for."""
        marker = comment_marker(self.excerpt.path)
        starts = (marker.encode(), b"/*", b'"""', b"'''") if marker and not self.edits_prose else ()
        return self.piece(token).lstrip().startswith(starts)

    def departures(self, reading: View, rewrite: View | None) -> Iterator[tuple[float, int, int]]:
        """A score, a position and another token for it, by what both passes have seen.

        The first pass has not seen the old text, so it is not drawn to copy the bug. The second
        knows the request.
        """
        first, second = ({} if view is None else view.rows_by_spot() for view in (reading, rewrite))
        for position in self.rows:
            weight, spot, old = self._weight(position), self.spot(position), self.tokens[position]
            if weight is None:
                continue
            if spot not in first:
                scores = self.rows[position].astype(np.float32)
            else:
                scores = first[spot].astype(np.float32)
                if not self._is_coined(position):
                    scores += _SURPRISE_WEIGHT * min(-float(scores[old]), _MAX_SURPRISE)
                if spot in second:
                    scores += _REWRITE_WEIGHT * second[spot]
            for token in map(int, np.argpartition(scores, -_ALTERNATIVES)[-_ALTERNATIVES:]):
                if self._differs(position, token):
                    yield float(scores[token]) + weight, position, token

    def _is_coined(self, position: int) -> bool:
        """Whether the token is in a name that is made up there, and so bound to surprise."""
        start, end = self.offsets[position : position + 2]
        return any(name.start < end and start < name.stop for name in self._coined)

    @cached_property
    def _coined(self) -> list[range]:
        bound = _BINDING.finditer(self.text)
        return [
            range(*name.span())
            for name in bound
            if not re.search(rb"\b%s\b" % name[0], self.text[: name.start()])
        ]

    def rows_by_spot(self) -> dict[tuple[int | None, int, int], NDArray[np.float16]]:
        return {self.spot(position): row for position, row in self.rows.items()}

    def _differs(self, position: int, token: int) -> bool:
        old, new = self.piece(self.tokens[position]), self.piece(token)
        if not new or old == new or self.is_aside(token) or self.closing.strip() in new:
            return False
        if b"\n" in old and b"\n" in new and not (old + new).strip():
            return (
                bool(new.rpartition(b"\n")[2])
                and old.rpartition(b"\n")[2] != new.rpartition(b"\n")[2]
            )
        same_but_for_style = old.strip().replace(b"'", b'"') == new.strip().replace(b"'", b'"')
        return not same_but_for_style

    def _weight(self, position: int) -> float | None:
        """How much an edit that starts at the token counts. None where none may start."""
        index = self.line_of(position)
        line, text = self.excerpt.lines[index], self.excerpt.shown[index]
        if line.number in self.excerpt.docstrings or self.offsets[position] > len(self.text):
            return None
        column = self.offsets[position + 1] - self.line_starts[index]
        code, comment = split_comment(self.excerpt.path, text)
        if comment and column > len(code.encode()) and not self.edits_prose:
            return None
        in_message = any(
            found.start() + 1 < column < found.end() for found in _MESSAGE.finditer(text.encode())
        )
        return line.weight + _MESSAGE_WEIGHT * (in_message and not self.edits_prose)

    def splices(self, position: int, token: int) -> Iterator[tuple[float, bytes]]:
        """Texts that take the token and go straight back to the old text, with no decoding."""
        head, piece = self.written(position, [token]), self.piece(token)
        end = self.offsets[position + 1]
        if (
            self.text[end - 1 : end].isalnum()
            and (rest := _WORD_REST.match(self.text, end))
            and rest[0]
        ):
            yield 0.0, head + self.text[rest.end() :]
            yield -1.5, head + self.text[end:]
        else:
            yield 0.0, head + self.text[end:]
        yield -1.0, head + self.text[self.offsets[position] :]
        if b"\n" in piece and not piece.strip():
            line_end = self.text.find(b"\n", end)
            yield -0.5, head[: -len(piece)] + (self.text[line_end:] if line_end >= 0 else b"")
            return
        later = range(position + 1, min(position + _SKIP_TOKENS, len(self.tokens)))
        same = [each for each in later if self.piece(self.tokens[each]).strip() == piece.strip()]
        for skipped_to in same[:2]:
            yield -0.5, head + self.text[self.offsets[skipped_to + 1] :]
