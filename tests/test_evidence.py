"""What `fix` takes from the issue's own example, and from the runs of the tests."""

import json
import os

import pexpect
import pytest
from conftest import assert_one_line_error, reply_of
from scripted import Replies, propose

BUGGY = "def double(n):\n    return n * n\n"
MODEL = ["--model", "echo:def double(n):\n    return n * 2"]
CRASH = 'Traceback (most recent call last):\n  File "/home/me/app/main.py", line 2, in <module>\n'


@pytest.fixture
def buggy(project, plug_in):
    project.commit(
        {"lib.py": BUGGY, "main.py": "import lib\n[0] * 7 and ([0] * 7)[lib.double(3)]\n"}
    )
    return project


@pytest.mark.parametrize(
    "example",
    [
        ">>> double(3)\n6",
        "```\r\n>>> from lib import double\r\n>>> double(3)  # expected: 6\r\n9\r\n```",
        "```python\nprint(double(3))\n```\nExpected output:\n```\n6\n```",
        '```python\nassert double(3) == 6, "it\'s $(wrong)"\n```',
        f"{CRASH}IndexError: list index out of range",
    ],
)
def test_the_example_becomes_the_test(buggy, example):
    text = f"double is wrong\n\n{example}"
    assert reply_of(buggy.daft("fix", text, *MODEL, "--run-example", "--json"))["tests_pass"]


def test_an_example_runs_only_once_the_user_agrees(buggy):
    text = "double is wrong\n>>> double(3)\n6"
    done = buggy.daft("fix", text, *MODEL, "--yes", "--json")
    assert reply_of(done)["tests_pass"] is None
    assert b"--run-example" in done.stderr
    buggy.daft("undo")
    terminal = pexpect.spawn("daft-agent", ["fix", text, *MODEL], cwd=buggy.root, env=os.environ)
    terminal.expect_exact("# must print: 6")
    terminal.sendline("y")
    terminal.expect_exact("Passes these tests: the example in the text")
    terminal.close(force=True)


def test_an_example_of_the_wrong_output_is_no_test(buggy):
    done = buggy.daft("fix", "double is wrong\n>>> double(3)\n9", *MODEL, "--run-example", "--json")
    assert reply_of(done)["tests_pass"] is None
    assert b"does not show the fault" in done.stderr


STEPS = "".join(f"def step{n}(x):\n    return x + {n}\n\n\n" for n in range(20))
DEEP = {
    "steps.py": STEPS.replace("x + 13", "x - 13"),
    "runner.py": "import steps\n\n\ndef run(n):\n    return getattr(steps, f'step{n}')(0)\n",
    "test_runner.py": "import pytest\nfrom runner import run\n\n\n"
    "@pytest.mark.parametrize('n', range(20))\ndef test_run(n):\n    assert run(n) == n\n",
}


def test_coverage_finds_a_function_that_nothing_names(project):
    project.commit(DEEP)
    said = []
    runtime = Replies(("", "def step13(x):\n    return x + 13\n```"))
    test = "PYTHONPATH=. pytest 'test_runner.py::test_run[13]'"
    assert propose(project, "Fix it", runtime, first=True, test=test, report=said.append)
    assert next(line for line in said if line.startswith("Reading")) == "Reading steps.py: step13"


@pytest.mark.parametrize("test", ["pytest", "pytest -x"])
def test_a_partial_fix_is_built_on(project, test):
    code = {name: f"def {name}():\n    return 0\n" for name in ("one", "two")}
    checks = "from a import one\nfrom b import two\n\n\ndef test_1():\n    assert one() == 1\n\n\n"
    checks += "def test_2():\n    assert two() == 2\n"
    project.commit({"a.py": code["one"], "b.py": code["two"], "test_all.py": checks})
    replies = [
        (f"def {name}", text.replace("0", n) + "```")
        for n, (name, text) in zip("12", code.items(), strict=True)
    ]
    (proposal,) = propose(project, "Fix the tests", Replies(*replies), first=True, test=test)
    assert (proposal.patch.paths, proposal.tests_pass) == (["a.py", "b.py"], True)


def test_swe_bench_predictions(buggy, tmp_path):
    base = buggy.git("rev-parse", "HEAD").decode().strip()
    buggy.commit({"lib.py": "later = 1\n"})
    task = {
        "instance_id": "a-1",
        "repo": "project",
        "base_commit": base,
        "problem_statement": "double is wrong",
    }
    (tmp_path / "tasks.json").write_text(json.dumps([task], indent=1), "utf-8-sig")
    command = [
        "eval",
        "--swe-bench",
        "tasks.json",
        "--clones",
        ".",
        *MODEL,
        "--json",
        "--predictions",
    ]
    for _ in range(2):
        assert reply_of(buggy.daft(*command, "out.jsonl", cwd="..")) == {"tasks": 1, "patches": 1}
    prediction = json.loads((tmp_path / "out.jsonl").read_text())
    assert prediction.keys() == {"instance_id", "model_name_or_path", "model_patch"}
    assert "+    return n * 2" in prediction["model_patch"]
    assert_one_line_error(buggy.daft(*command, "tasks.json", cwd=".."), "no file of predictions")


def test_an_edit_that_breaks_a_neighbouring_test_comes_last(project):
    checks = "from lib import double\n\n\ndef test_3():\n    assert double(3) == 6\n\n\n"
    project.commit(
        {"lib.py": BUGGY, "test_lib.py": f"{checks}def test_2():\n    assert double(2) == 4\n"}
    )
    said, reply = [], "def double(n):\n    return 6\n```"
    test = "pytest test_lib.py::test_3"
    assert propose(project, "Fix double", reply, first=True, test=test, report=said.append)
    assert "breaks another" in said[-1]
