"""Score the predictions of `daft-agent eval --swe-bench` without the harness's containers.

A task counts only if, under --python, the maintainers' patch makes a failing test pass.
"""

import argparse
import json
import os
import re
import subprocess
from pathlib import Path

from harness import Row, checked_out, git


def passing_tests(task: Row, patch: str, args: argparse.Namespace) -> set[str]:
    with checked_out(args.clones / task["repo"], task["base_commit"]) as folder:
        for each in filter(None, (patch, task["test_patch"])):
            if not git(folder, "apply", stdin=each.encode()):
                return set()
        files = re.findall(r"(?m)^\+\+\+ b/(.*test_\w+\.py)$", task["test_patch"])
        command = ["timeout", "300", args.python, "-m", "pytest", "-rp", "--tb=no", *files]
        environment = os.environ | {"PYTHONPATH": f"{folder}/src:{folder}"}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        return set(re.findall(r"(?m)^PASSED (.*)", done.stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("predictions", type=Path)
    parser.add_argument("clones", type=Path, help="holds each repository as OWNER/NAME")
    parser.add_argument("--python", required=True, help="has pytest and the projects' dependencies")
    args = parser.parse_args()
    tasks = {task["id"]: task for task in map(json.loads, args.tasks.read_text().splitlines())}
    for prediction in map(json.loads, args.predictions.read_text().splitlines()):
        task = tasks[prediction["instance_id"]]
        before, real, ours = (
            passing_tests(task, patch, args)
            for patch in ("", task["patch"], prediction["model_patch"])
        )
        verdict = (
            "cannot be set up" if real <= before else "resolved" if real <= ours else "unresolved"
        )
        print(task["id"], verdict, flush=True)


if __name__ == "__main__":
    main()
