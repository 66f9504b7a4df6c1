"""Run what plug-ins add to a repair. A context source that fails is skipped; a verifier refuses."""

from collections.abc import Iterable, Iterator

from daft_agent.errors import DaftError, PluginError, blamed_on, call_extension
from daft_agent.plugins import installed
from daft_agent.proposal import Proposal
from daft_agent.repo.git import Repo
from daft_agent.runtime import AnyRuntime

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


def blaming(runtime: AnyRuntime, proposals: Iterable[Proposal]) -> Iterator[Proposal]:
    """A failure in the search with a plug-in's runtime names that runtime."""
    is_ours = type(runtime).__module__.startswith("daft_agent.")
    with blamed_on(f"the runtime {runtime.name}", (Exception,) if is_ours else (DaftError,)):
        yield from proposals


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
