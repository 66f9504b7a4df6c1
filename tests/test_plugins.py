import json
import sys

import pytest
from conftest import SOURCE, assert_one_line_error, reply_of

HEAD = """
from daft_agent.plugins import Command, Extension, hookimpl

def fail(*_):
    raise RuntimeError("out of order")
"""
GREETER = """
@hookimpl
def daft_agent_commands():
    return [Command("greet", "say hello", __name__)]

def configure(parser):
    parser.add_argument("name")

def run(args):
    print("hello", args.name)
    return 0
"""
LIMIT = {"a.py": "LIMIT = 1  # per user\n"}


def fix(project, *more, reply="LIMIT = 2", text="Double LIMIT", **env):
    return project.daft("fix", text, "--model", f"echo:{reply}", "--json", *more, **env)


def giving(kind, function="fail"):
    return f"""{HEAD}
@hookimpl
def daft_agent_{kind}():
    return [Extension("picky", "extra:{function}")]
"""


def test_a_plug_in_adds_a_command(project, plug_in):
    plug_in("extra", HEAD + GREETER)
    assert project.daft("greet", "you").stdout == b"hello you\n"


def test_a_plug_in_adds_an_editor(project, plug_in):
    plug_in("extra", giving("editors", "serve") + "def serve(): print('serving')")
    assert project.daft("serve", "picky").stdout == b"serving\n"


def test_a_plug_in_adds_a_runtime_whose_reply_is_guarded(project, plug_in):
    project.commit(LIMIT)
    assert "+LIMIT = 2  # per user\n" in reply_of(fix(project))["patch"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import nothing_of_the_kind", "nothing_of_the_kind"),
        ("print('noise'); raise SystemExit(3)", "SystemExit"),
        (HEAD + GREETER.replace("_commands", "_comands"), "daft_agent_comands"),
        (HEAD + GREETER.replace("@hookimpl", ""), "lacks @hookimpl"),
        (HEAD + GREETER.replace('"greet"', '"fix"'), "taken: fix"),
        (HEAD + "@hookimpl\ndef daft_agent_commands(): return [1]", "list of Command"),
        (HEAD + "@hookimpl\ndef daft_agent_accepted(patch): pass", "patch"),
        (HEAD + "@hookimpl\ndef daft_agent_accepted(repo): fail()", "out of order"),
        (giving("context_sources").replace("picky", "extra"), "out of order"),
    ],
)
def test_a_broken_plug_in_is_named_and_the_command_goes_on(project, plug_in, source, cause):
    plug_in("extra", source)
    project.commit(LIMIT)
    done = fix(project, "--yes")
    assert reply_of(done)["applied"]
    assert any(b"extra" in line and cause.encode() in line for line in done.stderr.splitlines())


@pytest.mark.parametrize(
    "source",
    [
        giving("guard_rules"),
        giving("verifiers"),
        giving("guard_rules", "missing"),
        giving("verifiers", "forgets") + "def forgets(repo, proposal): pass",
        HEAD + "@hookimpl\ndef daft_agent_verifiers(): fail()",
        HEAD + "@hookimpl\ndef daft_agent_guard_rules(typo): return []",
    ],
)
def test_a_failing_check_is_no_pass(project, plug_in, source):
    plug_in("extra", source)
    project.commit(LIMIT)
    done = fix(project, "--yes")
    assert (done.returncode, json.loads(done.stdout)["applied"]) == (1, False)


def test_a_listener_cannot_change_what_the_guard_passed(project, plug_in):
    meddler = "@hookimpl\ndef daft_agent_proposed(proposal): proposal.after['a.py'] = None"
    plug_in("extra", HEAD + meddler)
    project.commit(LIMIT)
    assert b"extra" in fix(project, "--yes").stderr
    assert project.read("a.py") == b"LIMIT = 2  # per user\n"


def test_a_command_that_raises_is_named(project, plug_in):
    plug_in("extra", HEAD + GREETER + "run = fail")
    assert_one_line_error(project.daft("greet", "you"), "the command greet failed")


def test_a_runtime_that_raises_is_named(project, plug_in):
    plug_in("extra", HEAD + "import scripted\nscripted.Scripted.read = fail")
    project.commit(LIMIT)
    assert_one_line_error(fix(project), "the runtime scripted failed")


def test_a_rule_added_later_reaches_the_git_hook(project, plug_in):
    plug_in("extra", HEAD)
    project.commit(LIMIT)
    project.daft("hooks", "install")
    project.commit({"a.py": "LIMIT = 2  # per user\n"}, "Raise LIMIT")
    plug_in("extra", giving("guard_rules", "veto") + "def veto(*_): return 'not today'")
    project.write({"a.py": "LIMIT = 3  # per user\n"})
    done = project.run("git", "commit", "-am", "Raise LIMIT again")
    assert done.returncode
    assert b"picky: not today" in done.stderr


def test_the_example_plug_in_works_once_installed(project, plug_in, release, tmp_path):
    install = "-m", "pip", "install", "-q", "--no-deps", "--target", str(tmp_path / "site")
    assert not project.run(sys.executable, *install, release.root / "examples/plugin").returncode
    listed = {each["name"]: each for each in reply_of(project.daft("plugins", "--json"))["plugins"]}
    assert listed["house-rules"]["guard_rules"] == ["no-eval"]
    project.commit({**LIMIT, "b.py": "SPEED = 1\n", "tickets/7.md": "Seen at b.py:1"})
    assert fix(project, "a.py", reply="LIMIT = eval('2')").returncode == 1
    assert b"2" * 99 not in fix(project, "a.py", reply=f"LIMIT = {'2' * 99}").stdout
    assert (
        "+SPEED = 2" in reply_of(fix(project, "--yes", reply="SPEED = 2", text="See #7"))["patch"]
    )
    assert project.read(".git/accepted.log") == b"b.py\n"


def test_the_api_example(project, plug_in):
    project.commit(LIMIT)
    script = str(SOURCE / "examples/api.py")
    project.run(sys.executable, script, "Double LIMIT", DAFT_AGENT_MODEL="echo:LIMIT = 2")
    assert project.read("a.py") == b"LIMIT = 2  # per user\n"
