"""The manual's commands work as they are written."""

import re
import shlex
import shutil

import pytest
from conftest import SMALL_MODEL, SOURCE

from daft_agent.cli import top_parser
from daft_agent.plugins import installed

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]
# These take minutes, or need a server, other repositories or an earlier run. Other tests run them.
ONLY_PARSED = re.compile(r"daft-agent (?:train(?! --auto)|eval|lora rollback)|openai:|~/src|^gh ")


def commands(page):
    blocks = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text()))
    lines = (re.sub(r"\s+# .*", "", line) for line in blocks.splitlines())
    return [line for line in lines if re.search(r"(?:^|[|&(] ?)daft-agent |^git config", line)]


@pytest.mark.parametrize("page", [*filter(commands, PAGES)], ids=lambda page: page.name)
def test_commands(project, small_model, tmp_path, page):
    shutil.copytree(SOURCE / "examples/invoice", project.root, dirs_exist_ok=True)
    project.commit({".gitignore": "*.patch\n"})
    project.git("switch", "-c", "work")
    project.daft("fix", "Rename format_cents to show_cents", "--yes")
    project.git("add", ".")
    project.write({"change.patch": project.git("diff", "HEAD"), "invoice/__init__.py": "x = 1\n"})
    env = {"DAFT_AGENT_MODEL": SMALL_MODEL, "DAFT_AGENT_BUDGET": "3", "HOME": str(tmp_path)}
    env |= {"DAFT_AGENT_CACHE": str(small_model.parent.parent)}
    for line in commands(page):
        if ONLY_PARSED.search(line):
            for words in re.findall(r"daft-agent ([^&>]*)", line):
                name, *arguments = shlex.split(words)
                (command,) = (each for each in installed().commands() if each.name == name)
                installed().load_command(command).configure(parser := top_parser()[1][name])
                parser.parse_intermixed_args(arguments)
        else:
            done = project.run("bash", "-c", line, **env)
            assert done.returncode in (0, 1), (line, done.stderr.decode())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
        assert anchor in [
            re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
        ]
