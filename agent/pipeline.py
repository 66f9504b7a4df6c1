"""locate → propose → guard → verify. Review, apply and record are the caller's next steps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from threading import Event
from typing import NamedTuple

from daft_agent.budget import Budget
from daft_agent.config import Settings
from daft_agent.diff import Files
from daft_agent.edits import recover
from daft_agent.errors import DaftError
from daft_agent.extensions import approved, blaming, gather_context
from daft_agent.guard.cheats import TestFiles
from daft_agent.guard.intent import Intent
from daft_agent.guard.judge import Guard
from daft_agent.guard.screen import guarded
from daft_agent.locate.clues import Clues, Focus
from daft_agent.locate.places import Place, find_places
from daft_agent.loras import Loras
from daft_agent.plugins import installed
from daft_agent.priority import repairing
from daft_agent.proposal import Proposal
from daft_agent.repo.git import Repo
from daft_agent.runtime import OpenRuntime, Report
from daft_agent.verify.failure import summarise
from daft_agent.verify.sandbox import require_sandbox
from daft_agent.verify.scratch import open_scratch
from daft_agent.verify.verifier import Verifier

_LOADING_SECONDS = 3.0
_PLACES_SEARCHED = 12


class Editing(NamedTuple):
    """What an editor adds to a repair. A runtime from its own `open_runtime` is left open."""

    unsaved: Files
    """Buffers, which stand in for their files."""
    focus: Focus | None
    stop: Event
    """Setting it, from another thread, ends the repair."""


@dataclass(frozen=True)
class Repair:
    """A search in progress. It does no work until the next proposal is asked for."""

    proposals: Iterator[Proposal]
    places: list[Place]
    budget: Budget
    verifier: Verifier | None

    @property
    def tested(self) -> int:
        return self.verifier.tried if self.verifier else 0


@contextmanager
def repair(
    repo: Repo,
    instruction: str,
    paths: tuple[str, ...] = (),
    settings: Settings = Settings(),  # noqa: B008 (it is frozen)
    *,
    report: Report = lambda _: None,
    may_run_unconfined: Callable[[], bool] = lambda: False,
    open_runtime: OpenRuntime | None = None,
    editing: Editing | None = None,
) -> Iterator[Repair]:
    """Search for edits that do what `instruction` says. The work tree is only read."""
    unsaved, focus, stop = editing or Editing({}, None, Event())
    budget, intent = Budget(settings.budget, stop), Intent(instruction)
    clues = Clues(instruction, paths, unsaved=unsaved, focus=focus)
    recover(repo)
    guard, verifier, tests = Guard.of(repo), None, None
    with ExitStack() as stack:
        clues = replace(clues, context=gather_context(repo, instruction))
        if settings.test:
            with budget.paused():
                sandbox = require_sandbox(may_run_unconfined)
            report("Running the test as things stand")
            scratch = stack.enter_context(open_scratch(repo, sandbox, settings.test_memory))
            scratch.unsaved, scratch.stop = unsaved, stop
            verifier = Verifier(scratch, settings.test, budget, report)
            clues = _with_failure(clues, verifier)
            tests = TestFiles(settings.test, paths, verifier.files_read)
        report("Looking for the place")
        places = _editable(find_places(repo, clues), tests, verifier, report)
        report("Loading the model")
        with budget.paused(after=_LOADING_SECONDS):
            runtime = (open_runtime or installed().open_runtime)(settings.model, report)
        if editing is None or open_runtime is None:
            stack.enter_context(closing(runtime))
        stack.enter_context(repairing())  # not sooner: a sleeping run may be converting our model
        lora = Loras(repo).active(runtime.name, settings.lora)
        from daft_agent.propose.stream import Proposer  # needs the tier that the runtime brought

        proposer = Proposer(runtime, lora, clues, intent, budget, report, tested=bool(verifier))
        proposals = guarded(blaming(runtime, proposer.proposals(places)), guard, intent, tests)
        if verifier:
            proposals = verifier.passing(proposals)
        yield Repair(approved(repo, proposals), places, budget, verifier)


def _with_failure(clues: Clues, verifier: Verifier) -> Clues:
    run = verifier.baseline
    failure = "It never ends." if run.status is None else summarise(run.output)
    return replace(clues, output=run.output, failure=failure, files_read=verifier.files_read)


def _editable(
    places: list[Place], tests: TestFiles | None, verifier: Verifier | None, report: Report
) -> list[Place]:
    """The best places that are no tests, in files that the tests really use."""
    places = [place for place in places if not (tests and tests.holds_only_tests(place.path))]
    if not places:
        raise DaftError("found no text file to edit" + (", apart from tests" if tests else ""))
    places = places[:_PLACES_SEARCHED]
    if verifier is None:
        return places
    reached = verifier.reached([place.path for place in places])
    if not reached:
        raise DaftError(
            f"the test does not use {places[0].path} from this work tree; "
            "it may use an installed copy, or stop before that. It ends with: "
            + summarise(verifier.baseline.output).rpartition("\n")[2]
        )
    if places[0].path not in reached:
        report(f"The test does not use {places[0].path} from this work tree, so it is skipped.")
    return [place for place in places if place.path in reached]
