"""What a LoRA adds to the search of one excerpt: edits of its own, and an order for the others.

A LoRA from a short run judges better than it writes, and it dislikes long edits. So its own diff
comes first only when it is sure, and it may overrule the search's first only for a fault.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from daft_agent.diff import File
from daft_agent.guard.intent import Intent
from daft_agent.loras import Lora
from daft_agent.propose.drafts import Edit, first_draft
from daft_agent.propose.excerpt import Excerpt
from daft_agent.propose.prompt import labelled, tuned_prompt
from daft_agent.propose.search import REWRITE_SCORE
from daft_agent.propose.sieve import Sieve
from daft_agent.propose.writer import Writer
from daft_agent.runtime import TunableRuntime

WIDTH = 3
_SURE = math.log(0.7)
_POOL = 3
_LORA_WEIGHT = 0.3
_REWRITE_LEAD = 3.5
"""Over the search's best departure."""


class Attempt(NamedTuple):
    score: float
    texts: dict[str, str]
    """How each edited excerpt reads, by path."""
    files: dict[str, File]

    @property
    def key(self) -> int:
        return hash(tuple(self.files.items()))


Attempts = Iterator[Attempt | None]
"""None between steps, so that the caller can stop."""


class Tuned:
    """The first excerpt is the one being searched."""

    def __init__(
        self,
        runtime: TunableRuntime,
        lora: Lora,
        excerpts: Sequence[Excerpt],
        request: tuple[str, str],
        intent: Intent,
        sieve: Callable[[Excerpt], Sieve],
    ) -> None:
        self._excerpts, self._intent, self._sieve = labelled(excerpts), intent, sieve
        prompt = tuned_prompt(runtime, self._excerpts, *request)
        draft = first_draft(lora.card.objective, self._excerpts)
        self._writer = Writer(runtime, prompt, draft, lora.folder)

    def write(self) -> Attempts:
        return (written and self._attempt(*written) for written in self._writer.write(WIDTH))

    def choose(
        self, found: Attempts, restore: Callable[[], None], is_late: Callable[[], bool]
    ) -> Attempts:
        """With no test to choose for us: the first of `found`, in a better order, and our own.

        Afterwards `found` can go on. `restore` gives it the runtime back.
        """
        for written in self._writer.write(1, _SURE):
            yield written and self._attempt(*written)
        pool = _take(found, 1, is_late)
        if pool and not self._intent.fault:
            yield pool.pop()
        pool += _take(found, _POOL - len(pool), is_late)
        lead = _REWRITE_LEAD + max((a.score for a in pool if a.score < REWRITE_SCORE), default=0.0)
        scores: list[float] = []
        self._writer.read()
        for attempt in takewhile(lambda _: not is_late(), pool):
            prior = attempt.score if attempt.score < REWRITE_SCORE else lead
            scores.append(prior + _LORA_WEIGHT * self._likelihood(attempt))
        rescored = [each._replace(score=score) for each, score in zip(pool, scores, strict=False)]
        yield from sorted(rescored, key=lambda each: -each.score) + pool[len(scores) :]
        yield from self.write()
        restore()

    def _likelihood(self, attempt: Attempt) -> float:
        edit = {
            label: attempt.texts[excerpt.path]
            for label, excerpt in self._excerpts.items()
            if attempt.texts.get(excerpt.path, excerpt.text) != excerpt.text
        }
        return self._writer.likelihood(edit) if edit else -math.inf

    def _attempt(self, score: float, edit: Edit) -> Attempt | None:
        attempt = Attempt(score, {}, {})
        for label, text in edit.items():
            excerpt = self._excerpts[label]
            changes = excerpt.changes(text)
            file = self._sieve(excerpt).passes(changes) if changes else None
            if file is None:
                return None
            attempt.texts[excerpt.path], attempt.files[excerpt.path] = text, file
        return attempt


def _take(found: Attempts, count: int, is_late: Callable[[], bool]) -> list[Attempt]:
    taken: list[Attempt] = []
    for attempt in found:
        taken += [attempt] if attempt else []
        if len(taken) == count or is_late():
            break
    return taken
