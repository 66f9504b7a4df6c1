"""Measure the ranking of files, each repository by weights that never saw it; or fit the weights.

The evidence for each task is kept in --cache, so a stopped run goes on where it was.
"""

import argparse
import json
import pickle
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from daft_agent import paths as kinds
from daft_agent.diff import File, Patch, read_patch
from daft_agent.locate.clues import Clues
from daft_agent.locate.finder import FILES_OPENED, Survey, by_file, ranked, survey
from daft_agent.locate.ranking import BY_HAND, SHIPPED, Ranking, score, shipped, with_hand_weights
from daft_agent.repo.changes import commits
from daft_agent.repo.git import Repo
from daft_agent.syntax import language

COMMIT_REPOSITORIES = (
    "pallets/click", "pallets/werkzeug", "mahmoud/boltons", "python-attrs/attrs",
    "marshmallow-code/marshmallow", "more-itertools/more-itertools", "colinhacks/zod",
    "spf13/cobra",
)  # fmt: skip
NEVER_FITTED = "pylint-dev/pylint"  # GPL
COMMITS_EACH = 40
# More than `locate` opens, so that the choice hardly depends on the weights in use.
SURVEYED = 24
DECAY = 0.05


class Task(NamedTuple):
    repo: str
    is_lite: bool
    lines: dict[str, set[int]]
    """The lines that the real edit changed, by file."""
    found: Survey


def changed_lines(patch: Patch) -> dict[str, set[int]]:
    """Of the code, or where no code changes, of the settings and pages."""
    edits = [each for each in patch.files if each.old_path and not kinds.is_test(each.path)]
    edits = [each for each in edits if not kinds.is_changelog(each.path)]
    return {
        change.path: {
            line
            for hunk in change.hunks
            for block in hunk.blocks()
            for line in range(block.offset - (not block.removed), block.offset + len(block.removed))
        }
        for change in [each for each in edits if language(each.path)] or edits
    }


def questions(name: str, repo: Repo, issues: list[dict]) -> Iterator[tuple[str, str, dict, list]]:
    """The base commit, the text, the changed lines, and the SWE-bench sets if it is an issue."""
    for issue in issues:
        if issue["repo"] == name:
            lines = changed_lines(read_patch(issue["patch"].encode()))
            yield issue["base_commit"], issue["instruction"], lines, issue["sets"]
    if name in COMMIT_REPOSITORIES:
        told = (
            (f"{each.id}^", title, changed_lines(each.change.patch), [])
            for each in commits(repo, "--no-merges", "HEAD")
            if len((title := each.message.partition("\n")[0]).split()) >= 4
        )
        yield from islice((each for each in told if 0 < len(each[2]) < 3), COMMITS_EACH)


def gather(name: str, clones: Path, issues: list[dict]) -> Iterator[Task]:
    source = Repo.open(clones / name, bare_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "-q", "--shared", clones / name, folder], check=True)
        repo = Repo.open(Path(folder))
        # In order of time, so that the index has little to read again.
        asked = sorted(
            questions(name, source, issues),
            key=lambda each: repo.text("show", "-s", "--format=%ct", each[0]),
        )
        for base, text, lines, sets in asked:
            repo.run("checkout", "-qf", "--detach", base)
            found = survey(repo, Clues(text), shipped(), SURVEYED)
            places = [replace(place, file=File(b"")) for place in found.places]
            yield Task(name, "lite" in sets, lines, found._replace(places=places))


def narrowed(task: Task, ranking: Ranking) -> Survey:
    """As if only the files that `ranking` likes best had been opened."""
    files, places, evidence = task.found
    best = sorted(files, key=lambda path: -score(ranking.files, files[path]))[:FILES_OPENED]
    kept = [n for n, place in enumerate(places) if place.path in best]
    return Survey(files, [places[n] for n in kept], [evidence[n] for n in kept])


def fit_weights(lists: list[tuple[list[dict], list[bool]]], by_hand: dict) -> dict[str, float]:
    """The weights under which the right rows of each list get the most probability."""
    names = sorted(lists[0][0][0].keys() - by_hand.keys())
    tables = [
        (np.array([[row[name] for name in names] for row in rows], float), np.array(right))
        for rows, right in lists
        if any(right)
    ]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, slope = DECAY * weights @ weights, 2 * DECAY * weights
        for table, right in tables:
            for sign, rows in ((1, table), (-1, table[right])):
                scores = rows @ weights
                mass = np.logaddexp.reduce(scores)
                total, slope = total + sign * mass, slope + sign * np.exp(scores - mass) @ rows
        return total, slope

    best = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", tol=1e-5).x
    return dict(zip(names, best.round(2).tolist(), strict=True))


def fit(tasks: list[Task]) -> Ranking:
    tasks = [task for task in tasks if task.repo != NEVER_FITTED]
    lists = [
        ([*t.found.files.values()], [path in t.lines for path in t.found.files]) for t in tasks
    ]
    ranking = Ranking(fit_weights(lists, BY_HAND.files), {})
    lists = []
    for task in tasks:
        files, places, evidence = narrowed(task, ranking)
        priors = {path: score(ranking.files, each) for path, each in files.items()}
        rows = [{**row, "file": priors[p.path]} for p, row in zip(places, evidence, strict=True)]
        lists.append((rows, [is_changed(place, task) for place in places]))
        lists.append((rows, [place.path in task.lines for place in places]))
    return ranking._replace(places=fit_weights(lists, BY_HAND.places))


def is_changed(place, task: Task) -> bool:
    return not task.lines.get(place.path, set()).isdisjoint(place.lines)


def measure(task: Task, ranking: Ranking) -> dict[str, bool]:
    places = ranked(narrowed(task, ranking), ranking)
    files = [found.path in task.lines for found in by_file(places)]
    return {
        "file first": files[0],
        "file in five": any(files[:5]),
        "place first": is_changed(places[0], task),
        "place in five": any(is_changed(place, task) for place in places[:5]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("issues", type=Path, help="swebench-tasks.jsonl")
    parser.add_argument("clones", type=Path, help="holds each repository as OWNER/NAME")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--ship", action="store_true", help=f"write {SHIPPED.name}")
    args = parser.parse_args()
    issues = [json.loads(line) for line in args.issues.read_text().splitlines()]
    with_issues = sorted({issue["repo"] for issue in issues})
    args.cache.mkdir(exist_ok=True)
    tasks: list[Task] = []
    for name in (*with_issues, *COMMIT_REPOSITORIES):
        file = args.cache / name.replace("/", "--")
        if not file.exists():
            file.write_bytes(pickle.dumps(list(gather(name, args.clones, issues))))
        tasks += pickle.loads(file.read_bytes())
    if args.ship:
        SHIPPED.write_text(json.dumps(fit(tasks)._asdict(), indent=1) + "\n")
        return
    results = []
    for name in with_issues:
        ranking = with_hand_weights(fit([task for task in tasks if task.repo != name]))
        results += [(task, measure(task, ranking)) for task in tasks if task.repo == name]
    for title, is_lite in (("lite", True), ("other issues", False)):
        rows = [row for task, row in results if task.is_lite == is_lite]
        print(title, len(rows), {name: sum(row[name] for row in rows) for name in rows[0]})


if __name__ == "__main__":
    main()
