"""Share the time among excerpts, and turn what the search and the LoRA find into proposals."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

from daft_agent.budget import Budget
from daft_agent.errors import DaftError
from daft_agent.guard.intent import Intent
from daft_agent.locate.clues import Clues
from daft_agent.locate.places import Place
from daft_agent.loras import Lora
from daft_agent.proposal import Proposal
from daft_agent.propose.additions import Ending
from daft_agent.propose.author import write_code
from daft_agent.propose.excerpt import Excerpt
from daft_agent.propose.framing import CODE_TOKENS, INSTRUCTION_TOKENS, frame, narrow
from daft_agent.propose.prompt import render
from daft_agent.propose.search import Candidate, Queue, Search, by_agreement
from daft_agent.propose.sieve import Sieve
from daft_agent.propose.tuned import Attempt, Attempts, Tuned
from daft_agent.refactor.imports import Imports
from daft_agent.refactor.request import Request
from daft_agent.runtime import Report, Runtime, TunableRuntime

_MAX_EXCERPTS = 6
_LEAST_SHARE, _LEAST_SECONDS = 0.3, 22
"""With less than both, an excerpt would be read and then hardly searched."""
_REPORT_SECONDS = 10
_MIN_WINDOW = 512
_PAIRED, _PAIR_COST = 5, 3.0
_RIVAL_MARGIN, _RIVAL_TOKENS = 0.5, 160


@dataclass(frozen=True)
class LocalModel:
    runtime: Runtime
    lora: Lora | None
    budget: Budget
    report: Report
    _reader: list[object] = field(default_factory=list)
    """Holds the search whose prompt the runtime has."""

    def proposals(self, places: list[Place], clues: Clues, imports: Imports) -> Iterator[Proposal]:
        if self.runtime.window < _MIN_WINDOW:
            raise DaftError(
                f"{self.runtime.name} reads {self.runtime.window} tokens; {_MIN_WINDOW} are needed"
            )
        intent, tested = Intent(clues.instruction), bool(clues.failure)
        proposer = _Proposer(
            self.runtime,
            self.lora,
            clues,
            intent,
            self.budget,
            self.report,
            tested,
            imports,
            self._reader,
        )
        return proposer.proposals(places)

    def write(self, prompt: str, start: str, ending: Ending, is_code: bool) -> Iterator[str]:
        return write_code(self.runtime, prompt, start, ending, self.budget, is_code)


@dataclass(frozen=True)
class _Proposer:
    runtime: Runtime
    lora: Lora | None
    clues: Clues
    intent: Intent
    budget: Budget
    report: Report
    tested: bool
    imports: Imports
    reader: list[object]

    def proposals(self, places: list[Place]) -> Iterator[Proposal]:
        """Likeliest first, until the budget is spent."""
        cap = min(CODE_TOKENS, self.runtime.window // 4)
        excerpts = list(
            islice(frame(places, self.clues, self.intent, self._count, cap), _MAX_EXCERPTS)
        )
        weights = [math.exp(excerpt.score - excerpts[0].score) for excerpt in excerpts]
        for index, excerpt in enumerate(excerpts):
            if self.budget.left:
                share = weights[index] / sum(weights[index:])
                least = min(self.budget.seconds * _LEAST_SHARE, _LEAST_SECONDS)
                seconds = max(self.budget.left * share, least)
                shown = [excerpt, *islice(self._rivals(excerpt, excerpts[index + 1 :]), 1)]
                yield from self._search(shown, max(self.budget.left - seconds, 0.0))

    def _count(self, text: str) -> int:
        return len(self.runtime.encode(text))

    def _rivals(self, excerpt: Excerpt, others: list[Excerpt]) -> Iterator[Excerpt]:
        """Short excerpts of other files that rank about as high. A LoRA may edit them too."""
        for other in others:
            is_close = other.path != excerpt.path and other.score > excerpt.score - _RIVAL_MARGIN
            if is_close and self._count(other.text) <= _RIVAL_TOKENS:
                yield other

    def _search(self, shown: list[Excerpt], seconds_to_leave: float) -> Iterator[Proposal]:
        self.report(f"Reading {shown[0].title}")
        reported, files = self.budget.spent, {excerpt.path: excerpt.file for excerpt in shown}
        seen: set[int] = set()

        def is_late() -> bool:
            return self.budget.left <= seconds_to_leave

        for attempt in self._undisturbed(lambda: self._attempts(shown, is_late)):
            if self.budget.spent >= reported + _REPORT_SECONDS:
                reported = self.budget.spent
                self.report(f"Searching {shown[0].title}")
            if attempt and attempt.key not in seen:
                seen.add(attempt.key)
                before = {path: files[path] for path in attempt.files}
                yield Proposal(
                    self.clues.instruction,
                    before,
                    attempt.files,
                    attempt.score,
                    self.runtime.name,
                    lora=self.lora.name if self.lora else None,
                )
            if is_late():
                return

    def _undisturbed(self, start: Callable[[], Attempts]) -> Attempts:
        """Starts again when the search for a caller's edit has pushed our prompt out."""
        while True:
            self.reader[:] = [self]
            for attempt in start():
                yield attempt
                if self.reader[0] is not self:
                    break
            else:
                return

    def _attempts(self, shown: list[Excerpt], is_late: Callable[[], bool]) -> Attempts:
        excerpt, runtime = shown[0], self.runtime
        request = self._request(excerpt)
        rendering = render(excerpt, *request)
        search = Search(runtime, excerpt, rendering, self._wish, edits_prose=self.intent.prose)
        sifted = _Sifter(excerpt, self._sieve(excerpt), pairs=self.tested)
        later = search.after_request()
        early = sifted(search.before_request())
        late = sifted(later if self.tested or self.intent.fault else by_agreement(later))
        if not (self.lora and isinstance(runtime, TunableRuntime)):
            yield from chain(early, late)
            return
        tuned = Tuned(runtime, self.lora, shown, request, self.intent, self._sieve)
        yield from early
        yield from tuned.write() if self.tested else tuned.choose(late, search.restore, is_late)
        yield from late

    @property
    def _wish(self) -> Request | None:
        return None if self.tested else Request(self.clues.request)

    def _sieve(self, excerpt: Excerpt) -> Sieve:
        return Sieve(excerpt, self.intent, self.imports, self._wish)

    def _request(self, excerpt: Excerpt) -> tuple[str, str]:
        cap = min(INSTRUCTION_TOKENS, self.runtime.window // 8)
        instruction = narrow(self.clues.instruction, excerpt.text, self._count, cap)
        if instruction != self.clues.instruction:
            self.report(
                f"The text is long; the model reads the {cap} tokens that say most about this code."
            )
        context, failure = (
            narrow(text, excerpt.text, self._count, cap // 2)
            for text in (self.clues.context, self.clues.failure)
        )
        return f"{instruction}\n{context}".rstrip("\n"), failure


class _Sifter:
    """Turns the search's candidates into attempts, through the sieve."""

    def __init__(self, excerpt: Excerpt, sieve: Sieve, pairs: bool) -> None:
        self._excerpt, self._sieve, self._makes_pairs = excerpt, sieve, pairs
        self._best: list[Candidate] = []
        self._pairs: Queue[Candidate] = Queue()

    def __call__(self, candidates: Iterable[Candidate | None]) -> Attempts:
        for candidate in candidates:
            attempt = candidate and self._attempt(candidate)
            yield attempt
            if candidate and attempt and self._makes_pairs:
                self._pair(candidate)
                while self._pairs.best >= candidate.score:
                    yield self._attempt(self._pairs.pop())

    def _attempt(self, candidate: Candidate) -> Attempt | None:
        path, file = self._excerpt.path, self._sieve.passes(candidate.changes)
        if file is None:
            return None
        text = self._excerpt.text_after(candidate.changes)
        return Attempt(candidate.score, {path: text}, {path: file})

    def _pair(self, candidate: Candidate) -> None:
        """Two bugs in one function fail every single edit, so the best are also tried in pairs."""
        if len(self._best) < _PAIRED or candidate.score > self._best[_PAIRED - 1].score:
            for other in self._best[:_PAIRED]:
                if not other.changes.keys() & candidate.changes.keys():
                    score = min(other.score, candidate.score) - _PAIR_COST
                    changes = {**other.changes, **candidate.changes}
                    self._pairs.push(score, Candidate(score, changes))
            self._best = sorted([*self._best, candidate], key=lambda each: -each.score)
