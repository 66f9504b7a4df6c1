"""Run what plug-ins add to a repair. A context source that fails is skipped; a verifier refuses."""

from collections.abc import Iterable, Iterator

from daft_agent.errors import PluginError, call_extension
from daft_agent.plugins import installed
from daft_agent.proposal import Proposal
from daft_agent.repo.git import Repo

_MAX_CONTEXT_CHARACTERS = 20_000


def gather_context(repo: Repo, instruction: str) -> str:
    texts = []
    for name, function in installed().given("context_sources"):
        try:
            text = call_extension(f"the context source {name}", function, repo, instruction)
            texts.append(str(text or "")[:_MAX_CONTEXT_CHARACTERS])
        except PluginError as error:
            error.warn()
    return "\n".join(filter(None, texts))


def approved(repo: Repo, proposals: Iterable[Proposal]) -> Iterator[Proposal]:
    """Those that every verifier passes. The plug-ins are told of each."""
    for proposal in proposals:
        try:
            answers = (
                call_extension(f"the verifier {name}", function, repo, proposal)
                for name, function in installed().given("verifiers")
            )
            if not all(answer is True for answer in answers):
                continue
        except PluginError as error:
            error.warn()
            continue
        installed().tell("proposed", repo=repo, proposal=proposal)
        yield proposal
