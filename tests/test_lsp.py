import ast
import asyncio
import json
import os
import shutil

import pytest
import pytest_asyncio
from conftest import BIN, SOURCE, triples_of
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.workspace import PositionCodec
from pytest_lsp import ClientServerConfig, client_capabilities

from daft_agent.adapters.editors.lsp_text import Buffer

FIX = "daft-agent.fix"
SAVED = "def area(w, h):\n    return w\n"
UNSAVED = "# 😀\x0c\ndef volume(w):\n    return w\n\n\ndef area(w, h):\n    return w + h  # 😀 é"
FIXED = "def area(w, h):\n    return w * h  # 😀 é"

USING_NEOVIM = """
vim.cmd("filetype on | edit a.py")
vim.api.nvim_buf_set_lines(0, 0, -1, true, vim.fn.readfile("../unsaved"))
assert(vim.wait(20000, function() return #vim.lsp.get_clients({ bufnr = 0 }) > 0 end))
local function is_fixed() return vim.fn.getline(7):find("w * h", 1, true) ~= nil end
vim.cmd("Daft area should multiply")
assert(vim.wait(20000, is_fixed))
vim.api.nvim_buf_set_lines(0, 6, 7, true, { "    return w - h  # 😀 é" })
vim.lsp.buf.code_action({ apply = true, range = { start = { 7, 4 }, ["end"] = { 7, 9 } } })
assert(vim.wait(20000, is_fixed))
vim.cmd("write")
"""


def span(*numbers):
    return types.Range(types.Position(*numbers[:2]), types.Position(*numbers[2:]))


@pytest_asyncio.fixture
async def connect(project, plug_in):
    clients = []

    async def start(reply=FIXED, encoding="utf-16", applies=True):
        project.commit({"a.py": SAVED})
        command = [str(BIN / "daft-agent"), "serve", "lsp", "--model", f"echo:{reply}"]
        config = ClientServerConfig(command, server_env=os.environ | {"NOISY": "1"})
        clients.append(client := await config.start())
        client.edits, client.uri = [], (project.root / "a.py").as_uri()

        @client.feature(types.WORKSPACE_APPLY_EDIT)
        def apply_edit(params):
            client.edits += params.edit.document_changes
            return types.ApplyWorkspaceEditResult(applies)

        capabilities = client_capabilities("visual-studio-code")
        capabilities.general.position_encodings = [encoding]
        await client.initialize_session(
            types.InitializeParams(capabilities, root_uri=project.root.as_uri())
        )
        item = types.TextDocumentItem(client.uri, "python", 7, UNSAVED)
        client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return client

    yield start
    for client in clients:
        await client.shutdown_session()
        await client.stop()


async def actions(client, where, diagnostics=()):
    document, context = (
        types.TextDocumentIdentifier(client.uri),
        types.CodeActionContext(diagnostics),
    )
    return await client.text_document_code_action_async(
        types.CodeActionParams(document, where, context)
    )


def execute(client, *arguments):
    return client.workspace_execute_command_async(types.ExecuteCommandParams(FIX, list(arguments)))


def change(client, text, version):
    document = types.VersionedTextDocumentIdentifier(version, client.uri)
    whole = types.TextDocumentContentChangeWholeDocument(text)
    client.text_document_did_change(types.DidChangeTextDocumentParams(document, [whole]))


@pytest.mark.asyncio
@pytest.mark.parametrize(("encoding", "end"), [("utf-16", 24), ("utf-8", 27)])
async def test_a_diagnostic_is_fixed_in_the_unsaved_buffer(project, connect, encoding, end):
    client = await connect(encoding=encoding)
    (action,) = await actions(
        client, span(6, 4, 6, 4), [types.Diagnostic(span(6, 4, 6, 9), "wrong")]
    )
    # lsprotocol's client takes an action for a command, and makes a string of the real one.
    assert (await execute(client, *ast.literal_eval(action.command)["arguments"]))["applied"]
    (document,) = client.edits
    assert document.text_document.version == 7
    assert [(each.range, each.new_text) for each in document.edits] == [
        (span(6, 0, 6, end), "    return w * h  # 😀 é")
    ]
    assert project.read("a.py") == SAVED.encode()
    (reports,) = client.progress_reports.values()
    assert [reports[0].kind, reports[1].kind, reports[-1].kind] == ["begin", "report", "end"]
    assert "+    return w * h" in triples_of(project)[0]["patch"]
    project.write({"a.py": UNSAVED.replace("+", "*")})
    project.daft("undo")
    assert project.read("a.py") == UNSAVED.encode()


@pytest.mark.asyncio
async def test_a_selection_and_a_todo_are_offered(connect):
    client = await connect()
    change(client, "x = 1\n# TODO: handle zero\n", 8)
    assert not await actions(client, span(0, 0, 0, 0))
    titles = [action.title for action in await actions(client, span(0, 0, 1, 3))]
    assert titles == ["daft-agent: do handle zero", "daft-agent: fix the selection"]


@pytest.mark.asyncio
async def test_free_text_that_the_editor_declines_is_no_triple(project, connect):
    client = await connect(applies=False)
    result = await execute(client, "area should multiply")
    assert ("w * h" in result["patch"], result["applied"], triples_of(project)) == (True, False, [])


@pytest.mark.asyncio
async def test_typing_during_the_search_keeps_the_newer_text(connect):
    client = await connect()
    fixing = asyncio.ensure_future(execute(client, "area should multiply"))
    await client.wait_for_notification(types.PROGRESS)
    change(client, "x = 1\n", 8)
    with pytest.raises(JsonRpcException, match="changed during the search"):
        await fixing
    assert not client.edits


@pytest.mark.asyncio
@pytest.mark.parametrize("way", ["request", "progress"])
async def test_a_fix_can_be_cancelled(project, connect, way):
    client = await connect("slow")
    params = types.ExecuteCommandParams(FIX, ["area should multiply"])
    fixing = asyncio.wrap_future(
        client.protocol.send_request(types.WORKSPACE_EXECUTE_COMMAND, params, msg_id="one")
    )
    await client.wait_for_notification(types.PROGRESS)
    if way == "request":
        client.cancel_request(types.CancelParams("one"))
    else:
        (token,) = client.progress_reports
        client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
    with pytest.raises(JsonRpcException) as raised:
        await fixing
    assert (raised.value.code, client.edits) == (-32800, [])


@pytest.mark.asyncio
async def test_damage_is_a_diagnostic(connect):
    client = await connect()
    change(client, "def area(w, h):\n    breakpoint()\n    return w\n", 8)
    await client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    (found,) = client.diagnostics[client.uri]
    assert (found.source, found.range) == ("daft-agent", span(1, 4, 1, 16))


@pytest.mark.asyncio
async def test_bad_arguments_are_errors(connect):
    client = await connect()
    for argument, cause in (
        ({}, "takes a text"),
        (" ", "empty"),
        ({"text": "x", "uri": "untitled:1"}, "not a file"),
    ):
        with pytest.raises(JsonRpcException, match=cause):
            await execute(client, argument)


def test_malformed_messages_get_errors_and_the_server_lives(project):
    start = {"jsonrpc": "2.0", "id": 3, "method": "initialize", "params": {"capabilities": {}}}
    bodies = ["{", "[]", json.dumps({**start, "id": 2, "params": 5}), json.dumps(start)]
    sent = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    parts = project.daft("serve", "lsp", stdin=sent.encode()).stdout.split(b"Content-Length")[1:]
    replies = [json.loads(part.partition(b"\r\n\r\n")[2]) for part in parts]
    codes = [(each["id"], each.get("error", {}).get("code")) for each in replies]
    assert codes == [(None, -32700), (None, -32600), (2, -32602), (3, None)]


def test_a_lone_carriage_return_ends_a_line_for_the_editor_only():
    buffer = Buffer("a\rb\r\nc\r\n", 1, PositionCodec())
    assert buffer.git_lines(span(2, 0, 3, 0)) == range(1, 2)
    assert buffer.edits("a\rb\r\nd\r\n") == [types.TextEdit(span(2, 0, 3, 0), "d\r\n")]


@pytest.mark.skipif(not shutil.which("nvim"), reason="needs Neovim 0.11 or later")
def test_the_set_up_for_neovim(project, plug_in, tmp_path):
    project.commit({"a.py": SAVED})
    manual = (SOURCE / "docs/editors.md").read_text()
    project.write({"../unsaved": UNSAVED})
    script = manual.split("```lua\n")[1].split("```")[0] + USING_NEOVIM
    (tmp_path / "test.lua").write_text(script)
    done = project.run(
        "nvim", "--clean", "--headless", "-l", tmp_path / "test.lua",
        DAFT_AGENT_MODEL=f"echo:{FIXED}", XDG_STATE_HOME=str(tmp_path),
    )  # fmt: skip
    assert not done.returncode, done.stderr
    assert project.read("a.py") == f"{UNSAVED.replace('+', '*')}\n".encode()
    assert triples_of(project)


@pytest.mark.asyncio
async def test_a_new_file_is_created_and_then_filled(connect):
    client = await connect("x = 1")
    await client.workspace_execute_command_async(types.ExecuteCommandParams(FIX, ["Create b.py"]))
    creation, filling = client.edits
    assert (creation.kind, filling.edits[0].new_text) == ("create", "x = 1\n")
