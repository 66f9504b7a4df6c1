"""Run the user's test command, as the files stand and on edits."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from daft_agent.budget import Budget
from daft_agent.diff import Files
from daft_agent.errors import UselessTestError
from daft_agent.proposal import Proposal
from daft_agent.runtime import Report
from daft_agent.verify.caches import entries
from daft_agent.verify.failure import why_not_started
from daft_agent.verify.process import Run
from daft_agent.verify.scratch import Scratch

_FIRST_RUN_SHARE = 1 / 4
_WARMING_RUNS, _COLD_ENTRIES = 8, 30


class Runner:
    def __init__(self, scratch: Scratch, command: str, budget: Budget, report: Report) -> None:
        self.scratch, self.command, self.budget, self.report = scratch, command, budget, report
        self.tried = 0
        self.baseline = self._first_run()
        if cause := not self.baseline.passed and why_not_started(*self.baseline[:2]):
            raise UselessTestError(f"the test command cannot start: {cause}")

    def _first_run(self) -> Run:
        """Filling a compiler's cache is no hang, and is not charged to the budget."""
        seconds, cache = self.budget.seconds * _FIRST_RUN_SHARE, self.scratch.cache
        for _ in range(_WARMING_RUNS):
            cached, left = entries(cache), self.budget.left
            run = self.run(self.command, {}, seconds)
            if entries(cache) < cached + _COLD_ENTRIES:
                break
            self.budget.refund(left - self.budget.left)
            self.report("Filling the build cache")
        return run

    def run(self, command: str, files: Files, seconds: float) -> Run:
        self.scratch.show(files)
        return self.scratch.run(command, seconds)

    def passes(self, files: Files) -> bool:
        return self.run(self.command, files, self.budget.seconds).passed

    def with_results(self, proposals: Iterable[Proposal]) -> Iterator[Proposal]:
        """All of them, in their order: an edit that does what was asked may outdate a test."""
        for proposal in proposals:
            self.report("Running the test on the edit")
            self.tried += 1
            yield replace(proposal, tests_pass=self.passes(proposal.after))
