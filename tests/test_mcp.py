import os

import mcp
import pytest
from conftest import BIN, triples_of

pytestmark = pytest.mark.asyncio
CODE = "LIMIT = 1\n"


def client_of(project, **options):
    project.commit({"a.py": CODE, "b.py": "def ship():\n    pass\n"})
    server = mcp.StdioServerParameters(
        command=str(BIN / "daft-agent"),
        args=["serve", "mcp", "--model", "echo:LIMIT = 2"],
        cwd=project.root,
        env=os.environ | {"NOISY": "1"},
    )
    return mcp.Client(server, **options)


def new_file(path, mode="100644"):
    return (
        f"diff --git a/{path} b/{path}\nnew file mode {mode}\n"
        f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+text\n"
    )


@pytest.mark.parametrize("options", [{}, {"mode": "legacy"}])
async def test_locate_propose_check_apply(project, plug_in, options):
    async with client_of(project, **options) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result.content
            return result.structured_content

        assert (await call("locate", text="LIMIT is too low"))["files"][0]["path"] == "a.py"
        proposal = await call("propose", text="Double LIMIT", paths=["a.py"])
        assert project.read("a.py") == CODE.encode()
        judged = await call("check", message="Double LIMIT", patch=proposal["patch"])
        assert [hunk["verdict"] for hunk in judged["hunks"]] == ["keep"]
        await call("apply", id=proposal["id"])
        assert (await call("check", message="Double LIMIT"))["hunks"] == judged["hunks"]
    assert len(triples_of(project)) == 1
    project.daft("undo")
    assert project.read("a.py") == CODE.encode()


async def test_a_caller_stays_inside_and_behind_the_guard(project, plug_in, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (project.root / "link").symlink_to(outside)
    damage = "--- a/a.py\n+++ b/a.py\n@@ -1 +1,2 @@\n LIMIT = 1\n+breakpoint()\n"
    refused = [
        *(
            ("propose", {"text": "x", "paths": [path]})
            for path in ("..", str(outside), "link", ".git")
        ),
        *(
            ("apply", {"patch": patch, "message": "Raise the limit"})
            for patch in (
                *map(new_file, ("../outside/f", "link/f", ".git/hooks/f")),
                new_file("f", "120000"),
                damage,
            )
        ),
        ("apply", {"id": "unknown"}),
        ("check", {"message": "x", "patch": "no patch"}),
        ("locate", {"text": 5}),
    ]
    async with client_of(project) as client:
        before = project.snapshot()
        for tool, arguments in refused:
            assert (await client.call_tool(tool, arguments)).is_error, arguments
        taken = {
            name
            for tool in (await client.list_tools()).tools
            for name in tool.input_schema["properties"]
        }
        assert taken == {"text", "paths", "message", "patch", "id"}
        assert (project.snapshot(), list(outside.iterdir())) == (before, [])
        await client.call_tool(
            "apply", {"patch": new_file("notes.txt"), "message": "Add notes.txt"}
        )
    assert project.read("notes.txt") == b"text\n"
