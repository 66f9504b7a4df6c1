"""Repair HumanEvalFix through the installed command, or through aider on the same weights."""

import ast
import json
import re
import shlex
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from aider_peer import aider_command, serve
from harness import Row, arguments, fix_command, git, run_all, succeeds, timed

TESTS = {
    "Python": shlex.join([sys.executable, "test_solution.py"]),
    "JavaScript": "node solution.test.js",
    "Go": "go test -vet=off .",
}
# The tests use testify, which would need the network.
GO_ASSERT = """
type checker struct{ t *testing.T }
type checkers struct{}
var assert checkers
func (checkers) New(t *testing.T) checker { return checker{t} }
func (c checker) Equal(want, got any, _ ...any) {
    if !reflect.DeepEqual(want, got) { c.t.Helper(); c.t.Fatalf("expected %v, got %v", want, got) }
}
"""


def first_assertions(test: str, count: int) -> str:
    """`test` with only the first `count` statements of `check` that assert something."""
    tree = ast.parse(test)
    check = next(node for node in tree.body if getattr(node, "name", "") == "check")
    asserting = [
        node for node in check.body if any(isinstance(each, ast.Assert) for each in ast.walk(node))
    ]
    check.body = [node for node in check.body if node not in asserting[count:]]
    return ast.unparse(tree)


def go_file(code: str) -> str:
    code = re.sub(r"import \([^)]*\)|package main", "", code)
    packages = "math math/rand crypto/md5 fmt reflect regexp sort strconv strings testing time"
    used = [each for each in packages.split() if re.search(rf"\b{Path(each).name}\.[A-Z]", code)]
    imports = "".join(f'import "{each}"\n' for each in used)
    return f"package main\n\n{imports}\n{code.lstrip()}"


def js_files(code: str, test: str) -> tuple[dict[str, str], dict[str, str]]:
    """The tasks export nothing, and console.assert only prints."""
    names = ", ".join(re.findall(r"(?m)^(?:const|function) (\w+)", code))
    head = f"const assert = require('assert')\nconst {{ {names} }} = require('./solution')\n\n"
    return (
        {"solution.js": f"{code}module.exports = {{ {names} }}\n"},
        {"solution.test.js": head + test.replace("console.assert", "assert")},
    )


def task_files(task: Row, test: str) -> tuple[dict[str, str], dict[str, str]]:
    """The buggy program, and its test."""
    code = task["prompt"] + task["buggy_solution"]
    return {
        "Python": (
            {"solution.py": code},
            {"test_solution.py": f"from solution import *\n{test}\n"},
        ),
        "JavaScript": js_files(code, test),
        "Go": (
            {"solution.go": go_file(code), "go.mod": "module solution\n\ngo 1.21\n"},
            {"solution_test.go": go_file(test + GO_ASSERT)},
        ),
    }[language_of(task)]


def language_of(task: Row) -> str:
    return task["task_id"].partition("/")[0]


def write(folder: Path, files: dict[str, str]) -> None:
    for path, text in files.items():
        (folder / path).write_text(text)


def attempt(task: Row, assertions: int | None, command: Callable[[str, str], list[str]]) -> Row:
    with tempfile.TemporaryDirectory() as name:
        folder, test = Path(name), TESTS[language_of(task)]
        given = first_assertions(task["test"], assertions) if assertions else task["test"]
        for files in task_files(task, given):
            write(folder, files)
        for args in (["init"], ["add", "."], ["commit", "-m", "Add the task"]):
            git(folder, *args)
        row = timed(command(f"Fix the bug in {task['entry_point']}", test), folder)
        if patch := row.get("patch"):
            # The printed patch must be all that changed: git applies it to the index, and compares.
            row["exact"] = git(folder, "apply", "--cached", stdin=patch.encode()) and git(
                folder, "diff", "--quiet"
            )
        write(folder, task_files(task, task["test"])[1])
        return {"passed": succeeds(test, folder, 60), **row}


def main() -> None:
    parser = arguments(__doc__, budget=60)
    parser.add_argument("tasks", type=Path, help="humanevalfix-python.jsonl, or -js or -go")
    parser.add_argument("--assertions", type=int, help="give only the first N; score on all")
    parser.add_argument("--no-test", action="store_true", help="score the first proposal")
    parser.add_argument("--aider", help="the path of aider, to run it instead")
    args = parser.parse_args()
    tasks = [json.loads(line) for line in args.tasks.read_text().splitlines()][:: args.every]
    with ExitStack() as stack:
        server = stack.enter_context(serve(args.model)) if args.aider else None

        def command(text: str, test: str) -> list[str]:
            if server:
                options = ["--edit-format", "whole", "--map-tokens", "0", "--auto-test"]
                options += ["--test-cmd", f"timeout 10 {test}", "solution.py"]
                return aider_command(args.aider, server, text, *options)
            return fix_command(args, text, "" if args.no_test else test)

        named = {task["task_id"]: task for task in tasks}
        run_all(named, lambda task: attempt(task, args.assertions, command), args.out)


if __name__ == "__main__":
    main()
