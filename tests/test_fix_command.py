"""`daft-agent fix` as users run it, on the smallest real model."""

import json
import os
import signal
import subprocess

import pexpect
import psutil
import pytest
from conftest import SMALL_MODEL, assert_one_line_error

from daft_agent.store import open_store

BUGGY = 'def add(a, b):\n    """Return the sum of a and b."""\n    return a - b\n'
FIXED = BUGGY.replace("a - b", "a + b")
WARM = "daft_agent.adapters.runtimes.warm"
CHECK = "python check.py"
FIX = ["fix", "add returns the wrong result", "--model", SMALL_MODEL]


@pytest.fixture
def buggy(project, small_model):
    project.commit(
        {"lib/calc.py": BUGGY, "check.py": "from lib.calc import add\nassert add(2, 3) == 5\n"}
    )
    return project


def converse(project, *options, **env):
    return pexpect.spawn(
        "daft-agent", [*FIX, *options], cwd=project.root, env=os.environ | env, timeout=120
    )


def stored(project, state):
    with open_store(project.repo) as store:
        return store.edits(state)


def test_yes_applies_a_tested_fix_and_undo_takes_it_back(buggy):
    start = buggy.snapshot()
    result = json.loads(buggy.daft(*FIX, "--test", CHECK, "--yes", "--json", cwd="lib").stdout)
    assert (result["tests_pass"], result["applied"]) == (True, True)
    assert buggy.read("lib/calc.py").decode() == FIXED
    assert [str(edit.patch) for edit in stored(buggy, "accepted")] == [result["patch"]]
    buggy.daft("undo")
    assert buggy.snapshot() == start


def test_a_dry_run_prints_only_a_patch_that_git_applies(buggy):
    start = buggy.snapshot()
    done = buggy.daft(
        "fix",
        "-",
        "--model",
        SMALL_MODEL,
        "lib/calc.py",
        "--test",
        CHECK,
        "--dry-run",
        stdin=b"\xef\xbb\xbfadd is wrong\r\n",
    )
    assert b"Passes these tests" in done.stderr
    assert buggy.snapshot() == start
    buggy.git("apply", stdin=done.stdout)
    assert buggy.read("lib/calc.py").decode() == FIXED


def test_with_no_terminal_and_no_test_it_says_so_and_applies_nothing(buggy):
    start = buggy.snapshot()
    done = buggy.daft(*FIX, "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["tests_pass"], result["applied"]) == (0, None, False)
    assert "lib/calc.py" in result["patch"]
    assert b"Nothing was tested" in done.stderr
    assert b"Nothing was applied" in done.stderr
    assert buggy.snapshot() == start


def test_no_fix_within_the_budget_exits_with_1(buggy):
    done = buggy.daft(*FIX, "--test", f"{CHECK}; false", "--budget", "3", "--yes", "--json")
    assert done.returncode == 1
    assert json.loads(done.stdout)["tests_pass"] is False
    assert b"lib/calc.py:1 add" in done.stderr


def test_next_and_reject_are_recorded(buggy):
    terminal = converse(buggy)
    for answer in ("n", "r"):
        terminal.expect_exact("[n]ext: ")
        terminal.sendline(answer)
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 1
    assert len({edit.patch for edit in stored(buggy, "rejected")}) == 2
    assert buggy.read("lib/calc.py").decode() == BUGGY


def test_an_edited_proposal_is_tested_again_and_stored_as_edited(buggy):
    terminal = converse(
        buggy, "--test", CHECK, EDITOR="perl -pi -e 's/a \\+ b/b + a/'", TERM="xterm"
    )
    terminal.expect_exact("\x1b[32m+    return a + b")
    terminal.sendline("e")
    terminal.expect_exact("b + a")
    terminal.expect_exact("Passes these tests")
    terminal.sendline("a")
    terminal.expect(pexpect.EOF)
    assert b"b + a" in buggy.read("lib/calc.py")
    assert "b + a" in str(stored(buggy, "accepted")[0].patch)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing_behind(buggy, tmp_path, number):
    start, scratch = buggy.snapshot(), tmp_path / "scratch"
    scratch.mkdir()
    command = ["daft-agent", *FIX, "--test", f"{CHECK}; false", "--yes"]
    with subprocess.Popen(
        command, cwd=buggy.root, stderr=subprocess.PIPE, env=os.environ | {"TMPDIR": str(scratch)}
    ) as process:
        next(line for line in process.stderr if line.startswith(b"Reading"))
        process.send_signal(number)
        assert process.stderr.read() == b"daft-agent: interrupted\n"
    assert process.returncode == 130
    assert buggy.snapshot() == start
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([" "], "empty"),
        (["x", "missing.py"], "missing.py does not exist"),
        (["x", "away"], "outside the repository"),
        (["x", "--test", "true"], "already passes"),
        (["x", "--test", "no-such-runner"], "cannot start"),
        (["x", "--test", "python -m no_such_runner"], "cannot start"),
        (["x", "--test", "pytest missing.py"], "cannot start"),
        (["x", "--model", "nonsense"], "smollm2-135m"),
        (["x", "--model", "../broken.gguf"], "not a usable GGUF model"),
        (["x", "--budget", "-1"], "--budget"),
    ],
)
def test_bad_input_gets_one_line(buggy, small_model, arguments, cause):
    (buggy.root / "away").symlink_to(buggy.root.parent)
    with small_model.open("rb") as model:
        buggy.write({"../broken.gguf": model.read(5_000_000)})
    assert_one_line_error(buggy.daft("fix", *arguments), cause)
    assert buggy.read("lib/calc.py").decode() == BUGGY


def test_outside_a_repository(project):
    assert_one_line_error(project.daft("fix", "x", cwd=".."), "not in a git repository")


def test_escapes_in_names_do_not_reach_the_terminal(project):
    assert b"\x1b" not in project.daft("fix", "x", "\x1b[2Jfile").stderr


def test_a_warm_model_serves_the_next_command(buggy, small_model, tmp_path_factory):
    cache = tmp_path_factory.mktemp("c")
    env = {"DAFT_AGENT_KEEP_WARM": "true", "DAFT_AGENT_CACHE": str(cache)}
    command = ["fix", "add is wrong", "--model", small_model, "--test", CHECK, "--dry-run"]

    def keepers():
        ours = [p for p in psutil.process_iter(["cmdline"]) if WARM in (p.info["cmdline"] or [])]
        return [each for each in ours if each.environ().get("DAFT_AGENT_CACHE") == str(cache)]

    try:
        runs = [(buggy.daft(*command, **env).stdout, keepers()) for _ in range(2)]
        assert runs[0] == runs[1]
        assert b"+    return a + b" in runs[0][0]
        (keeper,) = keepers()
        keeper.kill()
        assert buggy.daft(*command, **env).stdout == runs[0][0]
    finally:
        for each in keepers():
            each.kill()


@pytest.mark.parametrize(("value", "passes"), [(5, True), (50, False)])
def test_a_standing_test_that_passes_watches_over_a_request(project, value, passes):
    project.commit({"lib.py": "RETRIES = 3\n", "check.py": "import lib\nassert lib.RETRIES < 9\n"})
    project.git("config", "daft-agent.test", CHECK)
    done = project.daft("fix", f"Set RETRIES to {value}", "--yes", "--json")
    result = json.loads(done.stdout)
    assert f"+RETRIES = {value}\n" in result["patch"]
    assert (result["tests_pass"], result["applied"], not done.returncode) == (passes,) * 3
    assert project.read("lib.py") == b"RETRIES = %d\n" % (value if passes else 3)
    assert_one_line_error(
        project.daft("fix", "Set RETRIES to 4", "--test", CHECK), "already passes"
    )
