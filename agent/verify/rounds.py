"""Build on a candidate that mends some of the failures."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from daft_agent.locate.clues import Clues
from daft_agent.proposal import Proposal
from daft_agent.runtime import Report
from daft_agent.verify.verifier import Verifier


def in_rounds(
    verifier: Verifier,
    first: Iterable[Proposal],
    clues: Clues,
    propose: Callable[[Clues], Iterable[Proposal]],
    report: Report,
) -> Iterator[Proposal]:
    """The proposals that pass. A later round starts from the best edit so far, and its output."""
    yield from verifier.passing(first)
    while base := verifier.build_on_progress():
        later = verifier.with_failure(replace(clues, unsaved={**clues.unsaved, **base.after}))
        yield from verifier.passing(_on_top(base, each) for each in propose(later))
    for proposal in verifier.held_back:
        report("The next edit passes the given tests, but breaks another in their file.")
        yield proposal


def _on_top(base: Proposal, proposal: Proposal) -> Proposal:
    before, after = {**proposal.before, **base.before}, {**base.after, **proposal.after}
    return replace(proposal, before=before, after=after)
