"""Decide by the user's test command which proposals pass."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from daft_agent.diff import File, Files, Patch, apply
from daft_agent.errors import DaftError, PatchError
from daft_agent.locate.clues import Clues
from daft_agent.paths import is_test
from daft_agent.proposal import Proposal
from daft_agent.repo.worktree import read_files
from daft_agent.verify.coverage import read_suspects
from daft_agent.verify.failure import failed_tests, only_tests, summarise
from daft_agent.verify.process import Run
from daft_agent.verify.runner import Runner

_RETRY_SHARE = 1 / 5
_PROBED_FILES = 2
_MAX_PARTS = 6
_SCREENED = 3
_TRACE_SHARE = 1 / 20
_PROGRESS_SHARE = 1 / 6
_GRACE = 12
"""Candidates that may still beat a partial fix, before a round starts from it."""
_UNPARSABLE = b"\n)]} daft-agent checks that the tests read this file\n"


class Verifier:
    """For a command that fails as the files stand."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._run, self._scratch = runner, runner.run, runner.scratch
        self._command, self._budget, self._report = runner.command, runner.budget, runner.report
        self.baseline, self.last_output = runner.baseline, ""
        self.files_read = frozenset(runner.scratch.files_read())
        self._screen, self._screened, self._failing = self._command, list[str](), self.baseline
        self._base: Files = {}
        self._whole = self.baseline
        """The run of the whole command on `_base`."""
        self._progress: tuple[Proposal, Run] | None = None
        self._progress_seconds = 0.0
        self._neighbours: tuple[str, Run] | None = None
        """Where the command names single tests: the one for their whole files, and its run."""
        self.held_back: list[Proposal] = []
        """Those that pass the command, and break one of those neighbours."""
        if self.baseline.status is None:
            self._report(
                f"The test was stopped after {self.baseline.seconds:.0f} s and counts as a hang. "
                "If it is only slow, raise --budget."
            )
            self._limit = 1 + self._budget.seconds / 120
        else:
            self._choose_screen()

    def _choose_screen(self) -> None:
        """A few of the failing tests, far apart, stand for the whole command."""
        failed = failed_tests(self._whole.output)
        tests = [*self._screened, *failed[:: max(len(failed) // _SCREENED, 1)][:_SCREENED]]
        tests = list(dict.fromkeys(tests))
        if (screen := only_tests(self._command, tests)) != self._command:
            alone = self._run(screen, self._base, self._budget.left)
            # A test that fails only after others is of no use alone.
            if alone.status == 1:
                self._screen, self._screened, self._failing = screen, tests, alone
        self._limit = 0.5 + 3 * self._failing.seconds

    def with_failure(self, clues: Clues) -> Clues:
        run = self._whole
        return replace(
            clues,
            output=run.output,
            failure="It never ends."
            if run.status is None
            else summarise(run.output, self._failed_source(run)) or "It fails.",
            files_read=self.files_read,
            suspects=self._suspects() if run.status is not None else {},
        )

    def _failed_source(self, run: Run) -> str:
        printed = Clues("output", output=run.output)
        tests = [
            path for path in sorted(self.files_read) if printed.lines_in(path) and is_test(path)
        ]
        for path, file in read_files(self._scratch.root, tests[:1]).items():
            return "".join(file.lines[printed.lines_in(path)[0] :])
        return ""

    def _suspects(self) -> dict[str, dict[int, float]]:
        """Traces the failing tests, and for contrast as many of their neighbours as time allows."""
        if not any(path.endswith(".py") for path in self.files_read):
            return {}
        self._scratch.trace.unlink(missing_ok=True)
        self._scratch.show(self._base)
        seconds, failed = self._budget.seconds * _TRACE_SHARE, failed_tests(self._whole.output)
        run = self._scratch.run(
            self._screen, min(self._limit + seconds, self._budget.left), traced=True
        )
        if run.status is None:
            return {}
        if self._screened:
            files = sorted({test.partition("::")[0] for test in self._screened})
            command = only_tests(self._command, files)
            run = self._scratch.run(command, seconds, traced=True)
            failed += failed_tests(run.output)
            if run.status == 1 and "::" in self._command:
                self._neighbours = self._neighbours or (command, run)
        return read_suspects(self._scratch.trace, failed)

    def build_on_progress(self) -> Proposal | None:
        """The last round's best partial fix. From now on, progress is measured from it."""
        if self._progress is None or not self._budget.left:
            return None
        (proposal, self._whole), self._progress = self._progress, None
        self._base = proposal.after
        self._report("A candidate mends some of the failures; building on it.")
        self._choose_screen()
        return proposal

    def reached(self, paths: list[str]) -> set[str]:
        """Those of `paths` whose copy the tests use, and not one installed elsewhere."""
        probed = [
            path
            for path in list(dict.fromkeys(paths))[:_PROBED_FILES]
            if path not in self.files_read
        ]
        return {*self.files_read.intersection(paths), *filter(self._notices_damage, probed)}

    def _notices_damage(self, path: str) -> bool:
        broken = self._run(self._screen, {path: File(_UNPARSABLE)}, self._limit)
        return _outcome(broken) != _outcome(self._failing)

    def passing(self, proposals: Iterable[Proposal]) -> Iterator[Proposal]:
        """Those that pass the whole command. Ends early if there is a partial fix to build on."""
        slow: deque[tuple[Proposal, float]] = deque()
        retried, grace = 0.0, _GRACE
        for proposal in proposals:
            self._runner.tried += 1
            yield from self._try(proposal, self._limit, slow)
            if (grace := grace - bool(self._progress)) < 0:
                return
            # Most runs that hit the limit loop for ever, but a fix may let a long suite go on.
            if slow and retried + slow[0][1] <= self._budget.spent * _RETRY_SHARE:
                retried += slow[0][1]
                yield from self._try(*slow.popleft(), slow)
        while slow and self._budget.left:
            yield from self._try(*slow.popleft(), slow)

    def _try(
        self, proposal: Proposal, limit: float, slow: deque[tuple[Proposal, float]]
    ) -> Iterator[Proposal]:
        run = self._run(self._screen, proposal.after, min(limit, self._budget.left))
        if run.status is None and run.seconds >= limit:
            slow.append((proposal, 4 * limit))
        self.last_output = run.output
        if run.status == 1 and self._mends_more(run, self._failing):
            self._note_progress(proposal, run if self._screen == self._command else None)
        if run.passed:
            smallest = self._smallest(proposal, limit)
            forms = [proposal] if smallest is proposal else [smallest, proposal]
            for passed in islice(filter(self._confirms, forms), 1):
                if self._breaks_neighbour(passed):
                    self.held_back.append(replace(passed, tests_pass=True))
                else:
                    yield replace(passed, tests_pass=True)

    def _breaks_neighbour(self, proposal: Proposal) -> bool:
        if self._neighbours is None:
            return False
        command, before = self._neighbours
        after = self._run(command, proposal.after, 1 + 3 * before.seconds)
        return not set(failed_tests(after.output)) <= set(failed_tests(before.output))

    @staticmethod
    def _mends_more(run: Run, than: Run) -> bool:
        return set() < set(failed_tests(run.output)) < set(failed_tests(than.output))

    def _note_progress(self, proposal: Proposal, whole: Run | None) -> None:
        if whole is None:
            if self._progress_seconds > self._budget.seconds * _PROGRESS_SHARE:
                return
            seconds = min(1 + 3 * self._whole.seconds, self._budget.left)
            whole = self._run(self._command, proposal.after, seconds)
            self._progress_seconds += whole.seconds
        is_better = self._mends_more(whole, self._progress[1] if self._progress else self._whole)
        if whole.status == 1 and (is_better or self._was_hidden(whole)):
            self._progress = proposal, whole

    def _was_hidden(self, whole: Run) -> bool:
        """With `-x`: whether the test that fails now is another, which failed before as well."""
        now, before = failed_tests(whole.output), failed_tests(self._whole.output)
        if self._progress or not (
            len(now) == len(before) == 1 and now != before and self._screened
        ):
            return False
        return self._run(only_tests(self._command, now), self._base, self._limit).status == 1

    def _smallest(self, proposal: Proposal, limit: float) -> Proposal:
        """The proposal without each run of changed lines that the failing test can do without."""
        patch = proposal.patch
        parts = [
            (change, block)
            for change in patch.files
            for hunk in change.hunks
            for block in hunk.blocks()
        ]
        if (
            proposal.is_whole
            or len(parts) > _MAX_PARTS
            or any(change.old_path != change.new_path for change in patch.files)
        ):
            return proposal
        for part in parts[::-1]:
            others = [each for each in parts if each is not part]
            files = (
                replace(change, hunks=tuple(block for owner, block in others if owner is change))
                for change in patch.files
            )
            with suppress(PatchError):
                after = apply(Patch(tuple(files)), proposal.before)
                if others and self._run(self._screen, after, min(limit, self._budget.left)).passed:
                    parts, proposal = others, replace(proposal, after=after)
        return proposal

    def _confirms(self, proposal: Proposal) -> bool:
        if self._screen != self._command:
            self._report("Running the whole test command")
            whole = self._run(self._command, proposal.after, self._budget.left)
            if not (whole.passed or self._budget.left):
                self._report(
                    "A candidate passed the failing test, but the rest needs more --budget."
                )
            if not whole.passed:
                self.last_output = whole.output
                self._note_progress(proposal, whole)
                return False
        if self._failing.status is not None and self._run(self._screen, {}, self._limit).passed:
            raise DaftError("the test passed on a second run with no change, so it proves nothing")
        return True


def _outcome(run: Run) -> tuple[int | None, str]:
    return run.status, re.sub(r"0x[0-9a-f]+|[\d.]+", "", run.output)
