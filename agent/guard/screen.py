"""The guard as `fix` uses it, on every proposal from any runtime."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from daft_agent.diff import apply
from daft_agent.guard.cheats import TestFiles
from daft_agent.guard.intent import Intent
from daft_agent.guard.judge import Guard
from daft_agent.guard.tidy import tidy
from daft_agent.proposal import Proposal
from daft_agent.runtime import Report
from daft_agent.syntax import parses


def guarded(
    proposals: Iterable[Proposal],
    guard: Guard,
    intent: Intent,
    tests: TestFiles | None,
    report: Report = lambda _: None,
) -> Iterator[Proposal]:
    """The proposals without their off-target parts. Those with nothing left are dropped."""
    for given in proposals:
        proposal = (
            _whole(given, guard, report) if given.is_whole else _trimmed(given, guard, intent)
        )
        if (
            proposal
            and proposal.patch
            and not (tests and tests.cheat(proposal.patch, proposal.before, intent))
        ):
            yield proposal


def _trimmed(proposal: Proposal, guard: Guard, intent: Intent) -> Proposal | None:
    before = proposal.before
    after = {
        path: tidy(path, before[path], file, intent) if path in before else file
        for path, file in proposal.after.items()
    }
    proposal = replace(proposal, after=after)
    judgement = guard.judge(proposal.patch, intent, before)
    if not judgement.rejected:
        return proposal
    after = apply(judgement.stripped(), before)
    is_sound = all(parses(path, file.data) for path, file in after.items())
    return replace(proposal, after=after) if is_sound else None


def _whole(proposal: Proposal, guard: Guard, report: Report) -> Proposal | None:
    """Code made or checked each hunk, so only the rules apply, and not the odds of relevance."""
    for path, old in proposal.before.items():
        if not parses(path, proposal.after[path].data) and parses(path, old.data):
            return None
    intent = Intent(proposal.instruction)
    intent.wide = intent.comments = True
    rejected = guard.judge(proposal.patch, intent, proposal.before).rejected
    for verdict in sorted(rejected, key=lambda each: each.reason.startswith("needs ")):
        report(f"The guard rejects an edit of {verdict.change.path}: {verdict.reason}.")
        return None
    return proposal
