"""An example plug-in. This module is imported by every command, so it holds only names."""

from __future__ import annotations

from typing import TYPE_CHECKING

from daft_agent.plugins import Extension, hookimpl

if TYPE_CHECKING:
    from daft_agent import Proposal, Repo


@hookimpl
def daft_agent_guard_rules() -> list[Extension]:
    return [Extension("no-eval", f"{__name__}.checks:no_eval")]


@hookimpl
def daft_agent_verifiers() -> list[Extension]:
    return [Extension("short-lines", f"{__name__}.checks:has_short_lines")]


@hookimpl
def daft_agent_context_sources() -> list[Extension]:
    return [Extension("tickets", f"{__name__}.checks:ticket_text")]


@hookimpl
def daft_agent_accepted(repo: Repo, proposal: Proposal) -> None:
    with (repo.git_dir / "accepted.log").open("a") as log:
        print(*proposal.patch.paths, file=log)
