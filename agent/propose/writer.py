"""Ask tuned weights for their likeliest replies, and how likely they find a given one."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from os.path import commonprefix
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from daft_agent.propose.drafts import END, Draft, Edit, Part
from daft_agent.runtime import Query, TunableRuntime

_MARGIN = 4.0
"""A reply that falls this far behind the best is given up."""
_MAX_REPLY_TOKENS = 700
_MAX_LINE_TOKENS = 80

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class _Beam:
    draft: Draft
    parts: Tokens = ()
    """The tokens of the parts that are whole."""
    partial: Tokens = ()
    score: float = 0.0
    is_finished: bool = False

    @property
    def tokens(self) -> Tokens:
        return self.parts + self.partial


class Writer:
    """Replies to `prompt` that `draft` allows. Without `lora`, the base model's."""

    def __init__(
        self, runtime: TunableRuntime, prompt: list[int], draft: Draft, lora: Path | None
    ) -> None:
        self._runtime, self._prompt, self._draft, self._lora = runtime, prompt, draft, lora
        self._tokens = cache(lambda part: tuple(part.tokens(runtime)))
        self._scores: dict[Tokens, float] = {(): 0.0}

    def read(self) -> None:
        """Make the prompt the runtime's trunk, but for its last token: that is the LoRA's first."""
        self._runtime.read(Query(self._prompt[:-1], 0))

    def tokens(self, edit: Edit) -> Tokens:
        return tuple(token for part in self._draft.reply(edit) for token in self._tokens(part))

    def likelihood(self, edit: Edit) -> float:
        """The log probability of the reply that makes `edit`. Call `read` or `write` first."""
        tokens = self.tokens(edit)
        if len(tokens) > self._room:
            return -math.inf
        if tokens not in self._scores:
            *_, row = self._ask([tokens[:-1]])[0]
            self._scores[tokens] = self._scores[tokens[:-1]] + float(row[tokens[-1]])
        return self._scores[tokens]

    def write(self, width: int, least: float = -math.inf) -> Iterator[tuple[float, Edit] | None]:
        """Edits whose log probability is above `least`, with it; and None after each step."""
        self.read()
        beams, best = [self._forced(_Beam(self._draft))], -math.inf
        while beams:
            answers = self._ask([beam.tokens for beam in beams])
            grown = [
                longer
                for beam, rows in zip(beams, answers, strict=True)
                for longer in self._grown(beam, rows[-1], width)
            ]
            grown = heapq.nlargest(
                width, (each for each in grown if each.score > least), key=lambda beam: beam.score
            )
            for beam in grown:
                if beam.is_finished:
                    best = max(best, beam.score)
                    yield beam.score, beam.draft.edit
            floor = max([best, *(beam.score for beam in grown)]) - _MARGIN
            beams = [
                self._forced(beam) for beam in grown if not beam.is_finished and beam.score > floor
            ]
            while sum(len(beam.tokens) for beam in beams) > self._room:
                beams.pop()
            yield None

    @property
    def _room(self) -> int:
        return min(self._runtime.window - len(self._prompt), _MAX_REPLY_TOKENS)

    def _ask(self, replies: Sequence[Tokens]) -> list[NDArray[np.float32]]:
        """Score the replies' new tokens. The last row of each says what follows it."""
        known = [
            next(n for n in range(len(reply), -1, -1) if reply[:n] in self._scores)
            for reply in replies
        ]
        queries = [
            Query([*self._prompt, *reply], len(reply) - start + 1)
            for reply, start in zip(replies, known, strict=True)
        ]
        runtime, lora = self._runtime, self._lora
        answers = runtime.branch_tuned(queries, lora) if lora else runtime.branch(queries)
        for reply, start, rows in zip(replies, known, answers, strict=True):
            for end, row in zip(range(start, len(reply)), rows, strict=False):
                self._scores[reply[: end + 1]] = self._scores[reply[:end]] + float(row[reply[end]])
        return answers

    def _paths(self, beam: _Beam) -> dict[Tokens, Part | None]:
        """The allowed parts that go on from the beam. None stands for the marker of free text."""
        paths: dict[Tokens, Part | None] = {
            self._tokens(part): part for part in beam.draft.choices()
        }
        if free := beam.draft.free:
            paths[self._tokens(Part(free[0]))] = None
        size = len(beam.partial)
        return {
            path: part for path, part in paths.items() if path[:size] == beam.partial[: len(path)]
        }

    def _forced(self, beam: _Beam) -> _Beam:
        """The beam with all that must follow, to be read as one batch."""
        paths = self._paths(beam)
        shared = tuple(commonprefix(list(paths)))
        if len(shared) <= len(beam.partial) or END in paths.values():
            return beam
        part = paths.get(shared)
        return self._forced(self._with(beam, part)) if part else replace(beam, partial=shared)

    def _with(self, beam: _Beam, part: Part) -> _Beam:
        parts = beam.parts + self._tokens(part)
        return _Beam(beam.draft.after(part), parts, (), beam.score, part == END)

    def _grown(self, beam: _Beam, row: NDArray[np.float32], width: int) -> Iterator[_Beam]:
        paths, size = self._paths(beam), len(beam.partial)
        is_free = any(part is None and len(path) <= size for path, part in paths.items())
        best = np.argpartition(row, -width - 1)[-width - 1 :].tolist()
        for token in best if is_free else {path[size] for path in paths}:
            score = self._scores[beam.tokens] + float(row[token])
            self._scores[(*beam.tokens, token)] = score
            longer = replace(beam, partial=(*beam.partial, token), score=score)
            if is_free:
                yield from self._free(longer)
            else:
                part = paths.get(longer.partial)
                yield self._with(longer, part) if part else longer

    def _free(self, beam: _Beam) -> Iterator[_Beam]:
        """The beam, closed if its text has ended; nothing if it was cut short or undoes itself."""
        assert beam.draft.free
        marker, ending = beam.draft.free
        pieces = [self._runtime.piece(token) for token in beam.partial]
        text, ended, _ = b"".join(pieces).decode(errors="replace")[len(marker) :].partition(ending)
        if ended:
            part = Part(marker, text + ending)
            if not beam.draft.is_futile(part):
                yield self._with(beam, part)
        elif pieces[-1] and (ending != "\n" or len(pieces) < _MAX_LINE_TOKENS):
            yield beam
