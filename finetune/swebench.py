"""Answer SWE-bench tasks, and write the predictions that its harness takes."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from daft_agent.atomic import replace_file
from daft_agent.config import Settings
from daft_agent.errors import DaftError
from daft_agent.pipeline import repair
from daft_agent.repo.git import Repo
from daft_agent.runtime import Report

_FIELDS = (("instance_id", "id"), ("problem_statement", "instruction"), ("repo",), ("base_commit",))


class Task(NamedTuple):
    name: str
    text: str
    repo: str
    commit: str


def read_tasks(file: Path) -> list[Task]:
    tasks = []
    for number, record in enumerate(_records(file), 1):
        values = [next(filter(None, map(record.get, names)), None) for names in _FIELDS]
        for names, value in zip(_FIELDS, values, strict=True):
            if not isinstance(value, str):
                raise DaftError(f"task {number} of {file} has no {names[0]}")
        tasks.append(Task(*map(str, values)))
    return tasks


def predict(
    tasks: list[Task], clones: Path, output: Path, settings: Settings, report: Report
) -> dict[str, int]:
    """Tasks that `output` holds already are not done again."""
    done = _records(output) if output.exists() else []
    if not all("model_patch" in each for each in done):
        raise DaftError(f"{output} exists, and is no file of predictions")
    for number, task in enumerate(tasks, 1):
        if all(each.get("instance_id") != task.name for each in done):
            report(f"Solving {task.name}, task {number} of {len(tasks)}")
            with (
                _checked_out(task, clones) as repo,
                repair(repo, task.text, (), settings) as search,
            ):
                first = next(search.proposals, None)
            patch = str(first.patch) if first else ""
            done.append(
                {"instance_id": task.name, "model_name_or_path": "daft-agent", "model_patch": patch}
            )
            replace_file(output, "".join(f"{json.dumps(each)}\n" for each in done).encode())
    return {"tasks": len(done), "patches": sum(bool(each["model_patch"]) for each in done)}


def _records(file: Path) -> list[dict[str, object]]:
    """From a JSON array, or JSON Lines."""
    try:
        text = file.read_text("utf-8-sig").strip()
        lines = (json.loads(line) for line in text.split("\n") if line.strip())
        return [dict(each) for each in (json.loads(text) if text.startswith("[") else lines)]
    except (ValueError, TypeError) as error:
        raise DaftError(f"{file} is neither JSON Lines nor a JSON array: {error}") from error


@contextmanager
def _checked_out(task: Task, clones: Path) -> Iterator[Repo]:
    """Locating reads history from HEAD, so the later commits, which hold the answer, are unseen."""
    source = Repo.open(clones / task.repo, bare_ok=True)
    if (commit := source.commit_id(task.commit)) is None:
        raise DaftError(f"{clones / task.repo} lacks the commit {task.commit}")
    with tempfile.TemporaryDirectory(prefix="daft-agent-") as folder:
        source.run("clone", "--shared", "--no-checkout", "--", str(source.common_dir), folder)
        repo = Repo.open(Path(folder))
        repo.run("checkout", "--force", "--detach", commit)
        yield repo
