"""Repair HumanEvalFix Python through the installed command, or through aider on the same weights.

Results are appended to --out, so a stopped run goes on where it was.
"""

import argparse
import ast
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from aider_peer import aider_command, serve

Row = dict[str, Any]
TEST = shlex.join([sys.executable, "test_solution.py"])


def first_assertions(test: str, count: int) -> str:
    """`test` with only the first `count` statements of `check` that assert something."""
    tree = ast.parse(test)
    check = next(node for node in tree.body if getattr(node, "name", "") == "check")
    asserting = [
        node for node in check.body if any(isinstance(each, ast.Assert) for each in ast.walk(node))
    ]
    check.body = [node for node in check.body if node not in asserting[count:]]
    return ast.unparse(tree)


def write_test(folder: Path, test: str) -> None:
    (folder / "test_solution.py").write_text(f"from solution import *\n{test}\n")


def git(folder: Path, *args: str, stdin: bytes = b"") -> bool:
    command = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com", *args]
    return not subprocess.run(command, cwd=folder, input=stdin, capture_output=True).returncode


def passes(folder: Path) -> bool:
    command = f"rm -rf __pycache__; ulimit -d 2000000; timeout 20 {TEST}"
    return not subprocess.run(command, shell=True, cwd=folder, capture_output=True).returncode


def timed(command: list[str], folder: Path) -> tuple[bytes, Row]:
    started = time.monotonic()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.monotonic() - started
        output.seek(0)
        return output.read(), {
            "status": process.returncode,
            "seconds": seconds,
            "peak_mib": usage.ru_maxrss >> 10,
        }


def attempt(task: Row, assertions: int | None, command: Callable[[str], list[str]]) -> Row:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "solution.py").write_text(task["prompt"] + task["buggy_solution"])
        write_test(
            folder, first_assertions(task["test"], assertions) if assertions else task["test"]
        )
        for args in (["init"], ["add", "."], ["commit", "-m", "Add the task"]):
            git(folder, *args)
        output, row = timed(command(f"Fix the bug in {task['entry_point']}"), folder)
        if output.startswith(b'{"patch"') and (patch := json.loads(output)["patch"]):
            # The printed patch must be all that changed: git applies it to the index, and compares.
            row["patch"] = patch
            row["exact"] = git(folder, "apply", "--cached", stdin=patch.encode()) and git(
                folder, "diff", "--quiet"
            )
        write_test(folder, task["test"])
        return {"task": task["task_id"], "passed": passes(folder), **row}


def summary(rows: list[Row]) -> Row:
    passed = [row["seconds"] for row in rows if row["passed"]]
    return {
        "tasks": len(rows),
        "passed": len(passed),
        "could_not_run": sum(row["status"] == 2 for row in rows),
        "median_seconds_to_pass": round(statistics.median(passed), 1) if passed else None,
        "total_seconds": round(sum(row["seconds"] for row in rows)),
        "inexact_patches": sum(row.get("exact") is False for row in rows),
        "peak_mib": max(row["peak_mib"] for row in rows),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, help="humanevalfix-python.jsonl")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--every", type=int, default=1, help="take every Nth task")
    parser.add_argument("--assertions", type=int, help="give only the first N; score on all")
    parser.add_argument("--no-test", action="store_true", help="score the first proposal")
    parser.add_argument("--budget", default="60")
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--aider", help="the path of aider, to run it instead")
    args = parser.parse_args()
    tasks = [json.loads(line) for line in args.tasks.read_text().splitlines()][:: args.every]
    args.out.touch()
    done = {row["task"]: row for row in map(json.loads, args.out.read_text().splitlines())}
    with ExitStack() as stack:
        server = stack.enter_context(serve(args.model)) if args.aider else None

        def command(text: str) -> list[str]:
            if server:
                return aider_command(args.aider, server, text, TEST)
            program = str(Path(sys.executable).with_name("daft-agent"))
            return [
                program,
                "fix",
                text,
                *([] if args.no_test else ["--test", TEST]),
                "--yes",
                "--json",
                "--budget",
                args.budget,
                "--model",
                args.model,
            ]

        for task in tasks:
            if task["task_id"] not in done:
                done[task["task_id"]] = row = attempt(task, args.assertions, command)
                with args.out.open("a") as out:
                    print(json.dumps(row), file=out)
    print(json.dumps(summary([done[task["task_id"]] for task in tasks])))


if __name__ == "__main__":
    main()
