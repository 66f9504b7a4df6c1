"""`daft-agent serve acp`: a prompt becomes a diff, which is applied if the user allows it."""

import asyncio
import re
import uuid
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote, urlsplit

import acp
from acp import schema

import daft_agent
from daft_agent.adapters.editors.wire import take_wire
from daft_agent.adapters.editors.workshop import Job, Workshop, as_file, as_text, verdict_on_tests
from daft_agent.diff import Files
from daft_agent.errors import DaftError
from daft_agent.locate.clues import Focus
from daft_agent.proposal import Proposal
from daft_agent.repo.git import Repo
from daft_agent.repo.worktree import path_in, read_files

_MAX_MESSAGE_BYTES = 50 * 2**20
_CHOICES = [
    schema.PermissionOption(option_id="apply", name="Apply", kind="allow_once"),
    schema.PermissionOption(option_id="reject", name="Reject", kind="reject_once"),
]


class _Agent:
    """The methods of `acp.Agent` that we have. The SDK refuses the others."""

    def __init__(self) -> None:
        self._workshop = Workshop()
        self._repos: dict[str, Repo] = {}
        self._turns: dict[str, asyncio.Task[None]] = {}
        self._files = schema.FileSystemCapabilities()

    def on_connect(self, conn: acp.Client) -> None:
        self._client = conn

    async def initialize(
        self,
        protocol_version: int,
        client_capabilities: schema.ClientCapabilities | None = None,
        **_: Any,
    ) -> schema.InitializeResponse:
        self._files = (client_capabilities and client_capabilities.fs) or self._files
        prompts = schema.PromptCapabilities(embedded_context=True)
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=schema.AgentCapabilities(prompt_capabilities=prompts),
            agent_info=schema.Implementation(name="daft-agent", version=version("daft-agent")),
        )

    async def new_session(self, cwd: str, **_: Any) -> schema.NewSessionResponse:
        try:
            self._repos[session := str(uuid.uuid4())] = Repo.open(Path(cwd))
        except (DaftError, ValueError) as error:
            raise acp.RequestError(acp.RequestError.invalid_params().code, str(error)) from None
        return schema.NewSessionResponse(session_id=session)

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        if session_id not in self._repos:
            raise acp.RequestError.session_not_found(session_id)
        await self.cancel(session_id)
        turn = _Turn(self._client, self._files, session_id, self._repos[session_id])
        task = self._turns[session_id] = asyncio.create_task(turn.run(self._workshop, prompt))
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
        if task.cancelled():
            return schema.PromptResponse(stop_reason="cancelled")
        task.result()
        return schema.PromptResponse(stop_reason="end_turn")

    async def cancel(self, session_id: str, **_: Any) -> None:
        if task := self._turns.pop(session_id, None):
            task.cancel()


@dataclass
class _Turn:
    client: acp.Client
    files: schema.FileSystemCapabilities
    session: str
    repo: Repo
    call: str = field(default_factory=lambda: str(uuid.uuid4()))

    async def run(self, workshop: Workshop, prompt: list[Any]) -> None:
        await self._send(
            schema.ToolCallStart(
                tool_call_id=self.call, title="Find a fix", kind="edit", status="in_progress"
            )
        )
        try:
            proposal = await workshop.propose(await self._job(prompt), self._think)
            is_applied = await self._offer(proposal)
        except (DaftError, OSError, acp.RequestError) as error:
            is_applied = False
            await self._say(str(error))
        status: schema.ToolCallStatus = "completed" if is_applied else "failed"
        await self._send(schema.ToolCallProgress(tool_call_id=self.call, status=status))

    async def _job(self, prompt: list[Any]) -> Job:
        """Mentioned files narrow the search, and a mentioned selection is the focus."""
        texts, paths, focus = [], [], None
        for block in prompt:
            resource = getattr(block, "resource", block)
            address = urlsplit(getattr(resource, "uri", None) or "")
            if address.scheme == "file":
                paths.append(path_in(self.repo.root, Path(unquote(address.path))))
                if lines := re.fullmatch(r"L(\d{1,7})(?:[:-]L?(\d{1,7}))?", address.fragment):
                    focus = Focus(paths[-1], range(int(lines[1]) - 1, int(lines[2] or lines[1])))
            else:
                texts.append(getattr(resource, "text", ""))
        return Job(
            self.repo, " ".join(texts).strip(), tuple(paths), await self._unsaved(paths), focus
        )

    async def _unsaved(self, paths: list[str]) -> Files:
        """The editor's text of those files that it has changed."""
        saved, unsaved = read_files(self.repo.root, [each for each in paths if each != "."]), {}
        for path in saved if self.files.read_text_file else ():
            target = str(self.repo.root / path)
            read = await self.client.read_text_file(session_id=self.session, path=target)
            # Editors may give "\n" whatever the file has.
            if read.content.splitlines() != as_text(saved[path]).splitlines():
                unsaved[path] = as_file(self.repo, path, read.content)
        return unsaved

    async def _offer(self, proposal: Proposal) -> bool:
        paths = proposal.patch.paths
        diffs: list[Any] = [
            schema.FileEditToolCallContent(
                path=str(self.repo.root / path),
                old_text=as_text(proposal.before[path]) if path in proposal.before else None,
                new_text=as_text(proposal.after[path]),
            )
            for path in paths
        ]
        edit: dict[str, Any] = {
            "tool_call_id": self.call,
            "title": f"Edit {', '.join(paths)}",
            "content": diffs,
        }
        await self._send(schema.ToolCallProgress(status="pending", **edit))
        await self._say(f"{verdict_on_tests(proposal)}\n\n")
        answer = await self.client.request_permission(
            session_id=self.session,
            tool_call=schema.ToolCallUpdate(kind="edit", **edit),
            options=_CHOICES,
        )
        if not isinstance(answer.outcome, schema.AllowedOutcome):
            raise asyncio.CancelledError
        if answer.outcome.option_id != "apply":
            await asyncio.to_thread(daft_agent.reject, self.repo, proposal)
            return False
        await asyncio.shield(self._apply(proposal))
        await self._say("Applied. `daft-agent undo` takes it back.")
        return True

    async def _apply(self, proposal: Proposal) -> None:
        """On disk, all or nothing; through the editor only where it holds unsaved text."""
        paths = proposal.patch.paths
        if not (unsaved := await self._unsaved(paths)):
            await asyncio.to_thread(daft_agent.accept, self.repo, proposal)
            return
        if read_files(self.repo.root, paths) | dict(unsaved) != proposal.before:
            raise DaftError(f"{', '.join(unsaved)} has unsaved text. Save it, and ask again.")
        if not self.files.write_text_file:
            raise DaftError("The editor takes no edits to unsaved text. Save, and ask again.")
        for path in paths:
            target, text = str(self.repo.root / path), as_text(proposal.after[path])
            await self.client.write_text_file(session_id=self.session, path=target, content=text)
        await asyncio.to_thread(daft_agent.record, self.repo, proposal)

    async def _say(self, text: str) -> None:
        await self._send(schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)))

    async def _think(self, text: str) -> None:
        await self._send(
            schema.AgentThoughtChunk(content=schema.TextContentBlock(text=f"{text}\n\n"))
        )

    async def _send(self, update: Any) -> None:
        await self.client.session_update(session_id=self.session, update=update)


async def _serve() -> None:
    streams = await acp.stdio_streams(_MAX_MESSAGE_BYTES)
    take_wire()  # the SDK has made its own copies
    await acp.run_agent(cast(acp.Agent, _Agent()), *streams[::-1])


def serve() -> None:
    asyncio.run(_serve())
