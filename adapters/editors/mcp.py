"""`daft-agent serve mcp`: locating, repairs and the guard as tools for other agents.

The repository is the one that the server starts in. No tool takes a command, a model or a folder
outside it: the test command and the model come from the user's own settings.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

import daft_agent
from daft_agent.adapters.editors.workshop import Job, Workshop
from daft_agent.diff import SYMLINK, apply, read_patch
from daft_agent.errors import DaftError
from daft_agent.proposal import Proposal
from daft_agent.repo.git import Repo
from daft_agent.repo.worktree import path_in, read_files

_KEPT_PROPOSALS = 16
_FILES_LISTED = 10
Json = dict[str, Any]


@contextmanager
def _repository() -> Iterator[Repo]:
    """A failure reaches the caller as the tool's error, with its cause."""
    try:
        yield Repo.open(Path.cwd())
    except (DaftError, OSError) as error:
        raise ToolError(str(error)) from None


class _Tools:
    def __init__(self) -> None:
        self._workshop = Workshop()
        self._proposals: dict[str, Proposal] = {}

    def locate(self, text: str) -> Json:
        """Rank the repository's files for an issue or request, best first."""
        with _repository() as repo:
            found = daft_agent.find_files(repo, text)[:_FILES_LISTED]
        return {"files": [each._asdict() for each in found]}

    async def propose(self, text: str, context: Context, paths: list[str] | None = None) -> Json:
        """Search for a minimal patch that does what the text says, optionally only within paths.

        Nothing is written. Give the returned id to `apply`.
        """
        steps = count(1)
        with _repository() as repo:
            job = Job(repo, text, tuple(path_in(repo.root, Path(path)) for path in paths or ()))
            proposal = await self._workshop.propose(
                job, lambda step: context.report_progress(next(steps), message=step)
            )
        self._proposals[name := uuid.uuid4().hex[:12]] = proposal
        for old in list(self._proposals)[:-_KEPT_PROPOSALS]:
            del self._proposals[old]
        return {"id": name, "patch": _printable(proposal), "tests_pass": proposal.tests_pass}

    def check(self, message: str, patch: str | None = None) -> Json:
        """Judge which hunks of a unified diff the message does not account for.

        Without a patch, all uncommitted work is judged.
        """
        from daft_agent.cli.verdicts import as_json
        from daft_agent.guard.check import check_uncommitted

        with _repository() as repo:
            if patch is None:
                return as_json(check_uncommitted(repo, message))
            return as_json(daft_agent.check(repo, read_patch(_encoded(patch)), message))

    def apply(self, id: str | None = None, patch: str | None = None, message: str = "") -> Json:
        """Apply a proposal by its id, or a unified diff with a message that says what it does.

        A diff with a hunk that the guard rejects is refused whole. `daft-agent undo` takes it back.
        """
        with _repository() as repo:
            if (id is None) == (patch is None):
                raise DaftError("give either id or patch")
            proposal = (
                self._proposals.get(id or "") if patch is None else _guarded(repo, patch, message)
            )
            if proposal is None:
                raise DaftError(f"there is no proposal {id}; call propose again")
            daft_agent.accept(repo, proposal)
        self._proposals.pop(id or "", None)
        return {"applied": True, "patch": _printable(proposal)}


def _guarded(repo: Repo, text: str, message: str) -> Proposal:
    from daft_agent.cli.verdicts import describe

    if not message.strip():
        raise DaftError("a patch needs a message that says what it does")
    patch = read_patch(_encoded(text))
    before = read_files(repo.root, patch.paths)
    proposal = Proposal(message, before, apply(patch, before), model="mcp")
    if any(file.mode == SYMLINK for file in (*before.values(), *proposal.after.values())):
        raise DaftError("a patch may not make or change a symbolic link")
    if not proposal.patch:
        raise DaftError("the patch changes nothing")
    if rejected := daft_agent.check(repo, proposal.patch, message).rejected:
        raise DaftError("the guard rejects: " + "; ".join(map(describe, rejected)))
    return proposal


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _printable(proposal: Proposal) -> str:
    return bytes(proposal.patch).decode(errors="replace")


def serve() -> None:
    server, tools = (
        MCPServer("daft-agent", version=version("daft-agent"), log_level="WARNING"),
        _Tools(),
    )
    for tool in (tools.locate, tools.propose, tools.check, tools.apply):
        hints = ToolAnnotations(read_only_hint=tool != tools.apply, open_world_hint=False)
        server.add_tool(tool, annotations=hints)
    server.run()  # the SDK keeps standard output to itself
