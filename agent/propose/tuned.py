"""What a LoRA adds to the search of one excerpt: edits of its own, and an order for the others."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from daft_agent.diff import File
from daft_agent.guard.intent import Intent
from daft_agent.loras import Lora
from daft_agent.propose.drafts import Edit, first_draft
from daft_agent.propose.excerpt import Excerpt
from daft_agent.propose.prompt import labelled, tuned_prompt
from daft_agent.propose.sieve import Sieve
from daft_agent.propose.writer import Writer
from daft_agent.runtime import TunableRuntime

_WIDTH = 3
_POOL = 7
_SEARCH_WEIGHT = 0.7


class Attempt(NamedTuple):
    score: float
    texts: dict[str, str]
    """How each edited excerpt reads, by path."""
    files: dict[str, File]

    @property
    def key(self) -> int:
        return hash(tuple(self.files.items()))


class Tuned:
    """Making one reads the prompt. The first excerpt is the one being searched."""

    def __init__(
        self,
        runtime: TunableRuntime,
        lora: Lora,
        excerpts: Sequence[Excerpt],
        request: tuple[str, str],
        intent: Intent,
    ) -> None:
        self._excerpts, self._intent = labelled(excerpts), intent
        prompt = tuned_prompt(runtime, self._excerpts, *request)
        draft = first_draft(lora.card.objective, self._excerpts)
        self._writer = Writer(runtime, prompt, draft, lora.folder)

    def write(self) -> Iterator[Attempt | None]:
        """The LoRA's edits that pass the sieve, scored by log probability; None between steps."""
        for written in self._writer.write(_WIDTH):
            yield written and self._attempt(*written)

    def likelihood(self, attempt: Attempt) -> float:
        edit = {
            label: attempt.texts[excerpt.path]
            for label, excerpt in self._excerpts.items()
            if attempt.texts.get(excerpt.path, excerpt.text) != excerpt.text
        }
        return self._writer.likelihood(edit) if edit else float("-inf")

    def _attempt(self, score: float, edit: Edit) -> Attempt | None:
        attempt = Attempt(score, {}, {})
        for label, text in edit.items():
            excerpt = self._excerpts[label]
            changes = excerpt.changes(text)
            file = Sieve(excerpt, self._intent).passes(changes) if changes else None
            if file is None:
                return None
            attempt.texts[excerpt.path], attempt.files[excerpt.path] = text, file
        return attempt


def ranked(
    found: Iterable[Attempt | None], open_tuned: Callable[[], Tuned], is_late: Callable[[], bool]
) -> Iterator[Attempt]:
    """With no test to choose: the search's first attempts and the LoRA's own, by both opinions."""
    pool = _take(found, _POOL, is_late)
    if is_late():
        yield from pool
        return
    tuned = open_tuned()
    floor = min((each.score for each in pool), default=0.0)
    own = [each._replace(score=floor) for each in _take(tuned.write(), _WIDTH, is_late)]
    rescored = [
        each._replace(score=tuned.likelihood(each) + _SEARCH_WEIGHT * each.score)
        for each in pool + own
        if not is_late()
    ]
    yield from sorted(rescored, key=lambda each: -each.score) + (pool + own)[len(rescored) :]


def _take(
    found: Iterable[Attempt | None], count: int, is_late: Callable[[], bool]
) -> list[Attempt]:
    taken: list[Attempt] = []
    for attempt in found:
        taken += [attempt] if attempt else []
        if len(taken) == count or is_late():
            break
    return taken
