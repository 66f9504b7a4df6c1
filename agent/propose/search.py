"""Best-first search over one excerpt.

Departures wait in one queue and finished texts in another. A text is let out once nothing that
is unfinished looks much better.
"""

from __future__ import annotations

import heapq
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, groupby
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from daft_agent.propose.branches import Branch, Lines, Rewrite, Scored, likeliest
from daft_agent.propose.excerpt import Excerpt
from daft_agent.propose.prompt import SYSTEM, Rendering
from daft_agent.propose.trimming import stays_inside
from daft_agent.propose.view import View
from daft_agent.refactor.headers import new_parameter
from daft_agent.refactor.lines import Changes
from daft_agent.refactor.request import Request
from daft_agent.runtime import Query, Runtime
from daft_agent.words import identifiers

_FIRST_WIDTH, _WIDTH = 4, 8
_STEPS_BEFORE_REQUEST = 28
_MAX_DEPARTURES = 400
_SLACK = 2.0
REWRITE_SCORE = 10.0
_FORCED_REWRITES, _FORCED_REWRITE_COST = 4, 2.0
_SECOND_VIEW_COST = 1.0
_UNTESTED_SPLICE_COST = 3.0
_UNTESTED_STEPS = 16

T = TypeVar("T")
Start = tuple[int, list[int]]
"""Where a text leaves the old one, and its first tokens."""


class Candidate(NamedTuple):
    score: float
    changes: Changes


class Queue(Generic[T]):
    """Highest score first."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, T]] = []
        self._order = count()

    def __bool__(self) -> bool:
        return bool(self._heap)

    @property
    def best(self) -> float:
        return -self._heap[0][0] if self._heap else float("-inf")

    def push(self, score: float, item: T) -> None:
        heapq.heappush(self._heap, (-score, next(self._order), item))

    def pop(self) -> T:
        return heapq.heappop(self._heap)[2]


def by_agreement(candidates: Iterable[Candidate | None]) -> Iterator[Candidate | None]:
    """Of those that come out together, one that several branches reached counts for them all."""
    for is_pause, run in groupby(candidates, key=lambda each: each is None):
        if is_pause:
            yield from run
            continue
        merged: dict[object, Candidate] = {}
        for score, changes in filter(None, run):
            earlier = merged.get(key := tuple(sorted(changes.items())))
            merged[key] = Candidate(
                np.logaddexp(score, earlier.score if earlier else -np.inf), changes
            )
        yield from sorted(merged.values(), key=lambda each: -each.score)


class Search:
    """Its two stages yield candidates, and None between steps so that the caller can stop."""

    def __init__(
        self,
        runtime: Runtime,
        excerpt: Excerpt,
        rendering: Rendering,
        request: Request | None,
        *,
        edits_prose: bool,
    ) -> None:
        """`request` is None where a test chooses among the candidates."""
        self._runtime, self._request, self._tested = runtime, request, request is None
        self._new_rewrite = partial(Rewrite, stays_inside=stays_inside(request))
        self._reading = View(
            runtime, runtime.chat_frame(SYSTEM)[0], excerpt, rendering, edits_prose
        )
        context = self._reading.context + self._reading.tokens + rendering.turn(runtime)
        self._rewrite = View(runtime, context, excerpt.without_docstrings(), rendering, edits_prose)
        self._room = runtime.window - len(self._rewrite.context + self._rewrite.tokens)
        self._waiting: Queue[Branch] = Queue()
        self._ready: Queue[tuple[View, bytes]] = Queue()
        self._running: list[Branch] = []
        self._started: set[tuple[type, View, int, tuple[int, ...]]] = set()

    def before_request(self) -> Iterator[Candidate | None]:
        yield from self._reading.read(self._first_body_line())
        if self._tested:
            self._enqueue(self._reading, None)
            yield from self._run(_FIRST_WIDTH, _STEPS_BEFORE_REQUEST)

    def restore(self) -> None:
        """Read again what a LoRA's prompt has pushed out, in the middle of `after_request`."""
        self._runtime.read(Query(self._rewrite.context + self._rewrite.tokens[:-1], 0))

    def after_request(self) -> Iterator[Candidate | None]:
        yield from self._rewrite.read()
        self._waiting, self._ready = Queue(), Queue()
        self._enqueue_rewrite()
        if not self._tested:
            # With no test to choose for us, the model's own answer comes first, and the others
            # are compared with each other before any is shown.
            yield from self._run(1)
            yield None
        self._enqueue(self._rewrite, self._rewrite)
        self._enqueue(self._reading, self._rewrite)
        if not self._tested:
            for _ in range(_UNTESTED_STEPS):
                self._step(_WIDTH)
                yield None
        yield from self._run(_WIDTH)

    def _first_body_line(self) -> int:
        """Nothing above the first docstring's end can be guessed, so it is not worth scoring."""
        excerpt = self._reading.excerpt
        in_docstring = [line.number in excerpt.docstrings for line in excerpt.lines]
        start = in_docstring.index(True) if True in in_docstring else 0
        ends = (index for index in range(start, len(in_docstring)) if not in_docstring[index])
        return next(ends, 0)

    def _enqueue_rewrite(self) -> None:
        """The model's own answer, which is the old text up to its first other choice."""
        view = self._rewrite
        choices = ((at, likeliest(view, row, view.tokens[at])[:1]) for at, row in view.rows.items())
        start = next(((at, tokens) for at, tokens in choices if tokens != [view.tokens[at]]), None)
        if (start := self._with_parameter(start)) and view.piece(start[1][0]):
            self._waiting.push(REWRITE_SCORE, self._new_rewrite(view, *start, REWRITE_SCORE))

    def _with_parameter(self, own: Start | None) -> Start | None:
        """A model that has copied the signature will not go back to add what was asked for."""
        view, request = self._rewrite, self._request
        if not (request and request.parameter):
            return own
        text = view.excerpt.text
        if not (added := new_parameter(text, request.parameter, identifiers(request.text))):
            return own
        opening, head = (text[:end].encode() for end in (added.list_offset, added.offset))
        first, last = (bisect_right(view.offsets, len(each)) - 1 for each in (opening, head))
        if own and first <= own[0] <= last:
            return own
        begun = head[view.offsets[last] :].decode(errors="ignore")
        return last, self._runtime.encode(begun + added.text)

    def _enqueue(self, view: View, rewrite: View | None) -> None:
        departures = heapq.nlargest(_MAX_DEPARTURES, view.departures(self._reading, rewrite))
        cost = _SECOND_VIEW_COST * (rewrite is not None and view is not rewrite)
        splice_cost = 0.0 if self._tested else _UNTESTED_SPLICE_COST
        for rank, (score, position, token) in enumerate(departures):
            self._waiting.push(score - cost, Lines(view, position, [token], score - cost))
            if view is rewrite and rank < _FORCED_REWRITES:
                self._waiting.push(
                    score - _FORCED_REWRITE_COST, self._new_rewrite(view, position, [token], score)
                )
            splices = view.splices(position, token)
            self._offer(view, ((score + change - splice_cost, text) for change, text in splices))

    def _offer(self, view: View, texts: Iterable[Scored]) -> None:
        for score, text in texts:
            self._ready.push(score, (view, text))

    def _run(self, width: int, steps: int | None = None) -> Iterator[Candidate | None]:
        for step in count():
            self._fill(width)
            running = (branch.score for branch in self._running if isinstance(branch, Lines))
            frontier = max([self._waiting.best, *running]) - _SLACK
            while self._ready and (score := self._ready.best) >= frontier:
                view, text = self._ready.pop()
                changes = view.excerpt.changes(text.decode(errors="replace"))
                yield from [Candidate(score, changes)] if changes else []
            if not self._running or step == steps:
                return
            self._step(width)
            yield None

    def _fill(self, width: int) -> None:
        while self._waiting and len(self._running) < min(width, self._runtime.width):
            branch = self._waiting.pop()
            key = type(branch), branch.view, branch.position, tuple(branch.tokens)
            if key not in self._started:
                self._started.add(key)
                self._running.append(branch)

    def _step(self, width: int) -> None:
        self._fill(width)
        queries = {branch: branch.query() for branch in self._running}
        while (
            sum(len(branch.tokens) + query.scored for branch, query in queries.items()) > self._room
            and queries
        ):
            del queries[min(queries, key=lambda branch: branch.score)]
        self._running = []
        answers = self._runtime.branch(list(queries.values())) if queries else []
        for branch, rows in zip(queries, answers, strict=True):
            self._offer(branch.view, branch.advance(rows))
            while branch.forks:
                fork = branch.forks.pop()
                self._waiting.push(fork.score, fork)
            if branch.finished:
                continue
            if branch.can_pause and branch.score < self._waiting.best:
                self._waiting.push(branch.score, branch)
            else:
                self._running.append(branch)
