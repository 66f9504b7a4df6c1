import asyncio
import json
import os
import subprocess
from contextlib import asynccontextmanager

import acp
import pytest
from acp import schema
from conftest import BIN, triples_of

pytestmark = pytest.mark.asyncio


class Editor:
    def __init__(self, choice="apply", buffer=None):
        self.choice, self.buffer, self.updates = choice, buffer, []
        self.is_working = asyncio.Event()

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)
        self.is_working.set()

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked = tool_call
        chosen = schema.AllowedOutcome(option_id=self.choice, outcome="selected")
        return schema.RequestPermissionResponse(outcome=chosen)

    async def read_text_file(self, **_):
        return schema.ReadTextFileResponse(content=self.buffer)

    async def write_text_file(self, content, **_):
        self.buffer = content

    @property
    def said(self):
        return "".join(
            u.content.text for u in self.updates if u.session_update == "agent_message_chunk"
        )


@asynccontextmanager
async def talking(project, editor, reply="LIMIT = 2", text="Double LIMIT"):
    project.commit({"a.py": "LIMIT = 1\n"})
    command = str(BIN / "daft-agent"), "serve", "acp", "--model", f"echo:{reply}"
    async with acp.spawn_agent_process(editor, *command, env=os.environ | {"NOISY": "1"}) as (
        agent,
        _,
    ):
        has_files = editor.buffer is not None
        files = schema.FileSystemCapabilities(read_text_file=has_files, write_text_file=has_files)
        await agent.initialize(acp.PROTOCOL_VERSION, schema.ClientCapabilities(fs=files))
        session = (await agent.new_session(cwd=str(project.root))).session_id

        async def ask(*links):
            blocks = [schema.ResourceContentBlock(name="file", uri=link) for link in links]
            prompt = [schema.TextContentBlock(text=text), *blocks]
            return (await agent.prompt(session_id=session, prompt=prompt)).stop_reason

        yield ask, lambda: agent.cancel(session_id=session)


@pytest.mark.parametrize(("choice", "kept"), [("apply", 1), ("reject", 0)])
async def test_the_diff_is_applied_only_if_allowed(project, plug_in, choice, kept):
    async with talking(project, editor := Editor(choice)) as (ask, _):
        assert await ask() == "end_turn"
    (diff,) = editor.asked.content
    assert (diff.old_text, diff.new_text) == ("LIMIT = 1\n", "LIMIT = 2\n")
    assert "agent_thought_chunk" in [each.session_update for each in editor.updates]
    assert (project.read("a.py"), len(triples_of(project))) == (b"LIMIT = %d\n" % (1 + kept), kept)


async def test_unsaved_text_is_edited_through_the_editor_and_never_lost(project, plug_in):
    async with talking(project, editor := Editor(buffer="LIMIT = 7\n")) as (ask, _):
        await ask()
        assert ("unsaved text" in editor.said, editor.buffer) == (True, "LIMIT = 7\n")
        await ask((project.root / "a.py").as_uri() + "#L1:1")
    assert (editor.buffer, project.read("a.py")) == ("LIMIT = 2\n", b"LIMIT = 1\n")
    assert "-LIMIT = 7" in triples_of(project)[0]["patch"]


async def test_a_turn_can_be_cancelled_and_the_next_is_answered(project, plug_in, tmp_path):
    async with talking(project, editor := Editor(), "slow") as (ask, cancel):
        turn = asyncio.create_task(ask())
        await editor.is_working.wait()
        await cancel()
        assert await turn == "cancelled"
        assert await ask((tmp_path / "elsewhere.py").as_uri()) == "end_turn"
    assert "outside the repository" in editor.said


async def test_malformed_messages_get_errors_and_the_server_lives(project):
    start = {"jsonrpc": "2.0", "id": 2, "method": "initialize", "params": {"protocolVersion": 1}}
    wrong = {**start, "id": 1, "method": "session/prompt"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([BIN / "daft-agent", "serve", "acp"], **pipes, bufsize=0) as server:
        codes = []
        for line in ("{", json.dumps(wrong), json.dumps(start)):
            server.stdin.write(f"{line}\n".encode())
            codes.append(json.loads(server.stdout.readline()).get("error", {}).get("code"))
    assert codes == [-32700, -32602, None]


async def test_a_new_file_is_offered_and_written(project, plug_in):
    async with talking(project, editor := Editor(), "x = 1", "Create b.py") as (ask, _):
        await ask()
    assert (editor.asked.content[0].old_text, project.read("b.py")) == (None, b"x = 1\n")
