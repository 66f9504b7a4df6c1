"""Imported when one of these is first needed."""

import re

from daft_agent import Proposal, Repo
from daft_agent.diff import FilePatch, Hunk


def no_eval(change: FilePatch, hunk: Hunk | None, instruction: str) -> str | None:
    if hunk and any(re.search(r"\beval\(", line) for line in hunk.added):
        return "we do not call eval"
    return None


def has_short_lines(repo: Repo, proposal: Proposal) -> bool:
    hunks = (hunk for change in proposal.patch.files for hunk in change.hunks)
    return all(len(line) <= 101 for hunk in hunks for line in hunk.added)


def ticket_text(repo: Repo, instruction: str) -> str:
    """The text of tickets/12.md, for a request that mentions #12."""
    numbers = re.findall(r"#(\d+)", instruction)
    tickets = (repo.root / "tickets" / f"{number}.md" for number in numbers)
    return "\n".join(ticket.read_text() for ticket in tickets if ticket.is_file())
