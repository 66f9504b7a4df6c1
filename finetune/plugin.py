"""What learning adds to daft-agent."""

from __future__ import annotations

from typing import TYPE_CHECKING

from daft_agent.plugins import Command, hookimpl

if TYPE_CHECKING:
    from daft_agent.repo.git import Repo

_SUMMARIES = {
    "eval": "score weights on triples, answer SWE-bench, or run the method's experiment",
    "lora": "list the LoRAs, use one, or roll back",
    "mine": "turn history into triples",
    "refit": "refit the guard on this repository's history",
    "status": "show the triples, the training runs and the LoRAs",
    "train": "train a LoRA, and activate it if it is better",
    "triples": "list, show, export, import or forget triples",
}


@hookimpl
def daft_agent_commands() -> list[Command]:
    return [
        Command(name, summary, f"daft_agent.finetune.{name}_command")
        for name, summary in _SUMMARIES.items()
    ]


@hookimpl
def daft_agent_accepted(repo: Repo) -> None:
    from daft_agent.finetune.kept import catch_up
    from daft_agent.finetune.schedule import start_if_due
    from daft_agent.finetune.triples import open_triples

    with open_triples(repo) as triples:
        catch_up(triples)
        start_if_due(triples)


@hookimpl
def daft_agent_rejected(repo: Repo) -> None:
    daft_agent_accepted(repo)  # which also erases a secret in the rejected proposal
