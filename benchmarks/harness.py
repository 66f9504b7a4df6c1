"""What the repair benchmarks share: running the command or aider, and going on after a stop."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def arguments(description: str | None, budget: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, required=True, help="a stopped run goes on from it")
    parser.add_argument("--every", type=int, default=1, help="take every Nth task")
    parser.add_argument("--budget", default=str(budget))
    parser.add_argument("--model", default="smollm2-1.7b")
    return parser


def fix_command(args: argparse.Namespace, text: str, test: str = "") -> list[str]:
    program = str(Path(sys.executable).with_name("daft-agent"))
    options = ["--test", test, "--yes", "--json", "--budget", args.budget, "--model", args.model]
    return [program, "fix", text, *options]


def git(folder: Path, *args: str, stdin: bytes = b"") -> bool:
    command = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com", *args]
    return not subprocess.run(command, cwd=folder, input=stdin, capture_output=True).returncode


@contextmanager
def checked_out(clone: Path, commit: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        subprocess.run(["git", "clone", "-qn", "--shared", clone, name], check=True)
        if not git(Path(name), "checkout", "--detach", commit):
            raise SystemExit(f"{clone} lacks {commit}")
        yield Path(name)


def succeeds(command: str, folder: Path, seconds: int) -> bool:
    limited = f"ulimit -d 2000000; PYTHONDONTWRITEBYTECODE=1 timeout {seconds} env {command}"
    return not subprocess.run(limited, shell=True, cwd=folder, capture_output=True).returncode


def timed(command: list[str], folder: Path) -> Row:
    started = time.monotonic()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.monotonic() - started
        output.seek(0)
        printed = output.read(2**20)
    reply = json.loads(printed) if printed.startswith(b'{"patch"') else {}
    peak = usage.ru_maxrss >> 10
    return {"status": process.returncode, "seconds": seconds, "peak_mib": peak, **reply}


def run_all(tasks: Mapping[str, Row], attempt: Callable[[Row], Row], out: Path) -> None:
    out.touch()
    done = {row["task"]: row for row in map(json.loads, out.read_text().splitlines())}
    for name, task in tasks.items():
        if name not in done:
            done[name] = {"task": name, **attempt(task)}
            with out.open("a") as stream:
                print(json.dumps(done[name]), file=stream)
    print(json.dumps(summary([done[name] for name in tasks])))


def summary(rows: list[Row]) -> Row:
    passed = [row["seconds"] for row in rows if row["passed"]]
    return {
        "tasks": len(rows),
        "passed": len(passed),
        "no_proposal": sum(row["status"] == 1 for row in rows),
        "could_not_run": sum(row["status"] == 2 for row in rows),
        "median_seconds": round(statistics.median(row["seconds"] for row in rows), 1),
        "median_seconds_to_pass": round(statistics.median(passed), 1) if passed else None,
        "total_seconds": round(sum(row["seconds"] for row in rows)),
        "inexact_patches": sum(row.get("exact") is False for row in rows),
        "peak_mib": max(row["peak_mib"] for row in rows),
    }
