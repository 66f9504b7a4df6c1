"""locate → propose → guard → verify. Review, apply and record are the caller's next steps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from threading import Event
from typing import NamedTuple

from daft_agent.budget import Budget
from daft_agent.config import Settings
from daft_agent.diff import Files
from daft_agent.edits import recover
from daft_agent.errors import DaftError, UselessTestError
from daft_agent.extensions import approved, gather_context
from daft_agent.guard.cheats import TestFiles
from daft_agent.guard.intent import Intent
from daft_agent.guard.judge import Guard
from daft_agent.guard.omega import expected_files
from daft_agent.guard.screen import guarded
from daft_agent.locate.clues import Clues, Focus
from daft_agent.locate.finder import find_places
from daft_agent.locate.places import Place
from daft_agent.loras import Loras
from daft_agent.plugins import installed
from daft_agent.priority import repairing
from daft_agent.proposal import Proposal
from daft_agent.propose.chat import ChatModel
from daft_agent.propose.plan import Model, Plan
from daft_agent.refactor.project import Project
from daft_agent.refactor.request import Request
from daft_agent.repo.git import Repo
from daft_agent.runtime import AnyRuntime, ChatRuntime, OpenRuntime, Report
from daft_agent.verify.failure import summarise
from daft_agent.verify.rounds import in_rounds
from daft_agent.verify.runner import Runner
from daft_agent.verify.sandbox import require_sandbox
from daft_agent.verify.scratch import open_scratch
from daft_agent.verify.verifier import Verifier

_LOADING_SECONDS = 3.0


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
    runner: Runner | None

    @property
    def tested(self) -> int:
        return self.runner.tried if self.runner else 0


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
    guard, runner, verifier, tests = Guard.of(repo), None, None, None
    files = expected_files(guard.weights.files, intent)
    with ExitStack() as stack:
        clues = replace(clues, context=gather_context(repo, instruction))
        if settings.test:
            with budget.paused():
                sandbox = require_sandbox(may_run_unconfined)
            report("Running the test as things stand")
            scratch = stack.enter_context(open_scratch(repo, sandbox, settings.test_memory))
            scratch.unsaved, scratch.stop = unsaved, stop
            runner = Runner(scratch, settings.test, budget, report)
            if verifier := _verifier(runner, settings.test_may_pass):
                clues = verifier.with_failure(clues)
                tests = TestFiles(settings.test, paths, verifier.files_read)
        report("Looking for the place")
        places = _editable(repo, clues, tests, verifier, report)

        @cache
        def open_model() -> Model:
            report("Loading the model")
            with budget.paused(after=_LOADING_SECONDS):
                runtime = (open_runtime or installed().open_runtime)(settings.model, report)
            if editing is None or open_runtime is None:
                stack.enter_context(closing(runtime))
            stack.enter_context(repairing())  # not sooner: a sleeping run may be converting it
            return _model(repo, runtime, settings, budget, report, files, verifier)

        screen = partial(guarded, guard=guard, intent=intent, tests=tests, report=report)

        def propose(clues: Clues, places: list[Place] | None = None) -> Iterator[Proposal]:
            plan = Plan(Project(repo, clues.unsaved), clues, open_model, screen, report)
            return plan.proposals(_editable(repo, clues, tests) if places is None else places)

        proposals = propose(clues, places)
        if verifier:
            proposals = in_rounds(verifier, proposals, clues, propose, report)
        elif runner:
            proposals = runner.with_results(proposals)
        yield Repair(approved(repo, proposals), places, budget, runner)


def _verifier(runner: Runner, may_pass: bool) -> Verifier | None:
    if not runner.baseline.passed:
        return Verifier(runner)
    passes = f"`{runner.command}` already passes, so it cannot show that a fix works"
    if not may_pass:
        raise UselessTestError(passes)
    runner.report(f"{passes}, only whether an edit breaks it.")
    return None


def _model(
    repo: Repo,
    runtime: AnyRuntime,
    settings: Settings,
    budget: Budget,
    report: Report,
    files: int,
    verifier: Verifier | None,
) -> Model:
    if isinstance(runtime, ChatRuntime):
        return ChatModel(
            runtime,
            budget,
            report,
            files,
            lambda: summarise(verifier.last_output if verifier else ""),
        )
    from daft_agent.propose.stream import LocalModel  # needs the tier that the runtime brought

    return LocalModel(runtime, Loras(repo).active(runtime.name, settings.lora), budget, report)


def _editable(
    repo: Repo,
    clues: Clues,
    tests: TestFiles | None,
    verifier: Verifier | None = None,
    report: Report = lambda _: None,
) -> list[Place]:
    """The places that are no tests, in files that the tests really use."""
    places = find_places(repo, clues)
    places = [place for place in places if not (tests and tests.holds_only_tests(place.path))]
    if Request(clues.request).new_paths:
        return places
    if not places:
        raise DaftError("found no text file to edit" + (", apart from tests" if tests else ""))
    if verifier is None:
        return places
    reached = verifier.reached([place.path for place in places])
    if not reached:
        raise UselessTestError(
            f"the test does not use {places[0].path} from this work tree; "
            "it may use an installed copy, or stop before that. It ends with: "
            + summarise(verifier.baseline.output).rpartition("\n")[2]
        )
    if places[0].path not in reached:
        report(f"The test does not use {places[0].path} from this work tree, so it is skipped.")
    return [place for place in places if place.path in reached]
