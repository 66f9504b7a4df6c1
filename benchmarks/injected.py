"""Bugs injected into real packages. `fix` gets the failing tests; the whole suite judges it."""

import random
import shlex
import subprocess
import tomllib
from functools import cache
from pathlib import Path

from harness import Row, arguments, checked_out, fix_command, git, run_all, timed

from daft_agent import Repo
from daft_agent import paths as kinds
from daft_agent.finetune.injection import inject
from daft_agent.locate.places import split_file
from daft_agent.repo.worktree import list_files, read_files
from daft_agent.verify.failure import failed_tests

PACKAGES = {
    "pytoolz/toolz": "toolz/",
    "marshmallow-code/marshmallow": "src/",
    "tkem/cachetools": "src/",
    "pallets/click": "src/",
    "mahmoud/boltons": "boltons/",
}
COMMITS = tomllib.loads(Path(__file__).with_name("everyday.toml").read_text())["commits"]
TESTS_GIVEN, SUITE_SECONDS = 10, 20


def failures(folder: Path, pytest: str) -> set[str] | None:
    """None if the suite hangs, or cannot be collected."""
    command = (
        f"ulimit -d 2000000; timeout {SUITE_SECONDS} env PYTHONDONTWRITEBYTECODE=1 {pytest} --tb=no"
    )
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    return set(failed_tests(done.stdout)) if done.returncode in (0, 1) else None


@cache
def failing_anyway(clone: Path, commit: str, pytest: str) -> set[str]:
    with checked_out(clone, commit) as folder:
        failed = failures(folder, pytest)
    assert failed is not None, f"the tests of {clone} do not run here"
    return failed


def add_bug(
    folder: Path, source: str, chance: random.Random, failed: set[str], pytest: str
) -> set[str]:
    """Break one function so that more tests fail than `failed`. Gives those."""
    paths = [path for path in list_files(Repo.open(folder)) if path.startswith(source)]
    files = read_files(folder, [p for p in paths if p.endswith(".py") and not kinds.is_test(p)])
    places = [each for item in files.items() for each in split_file(*item) if each.symbol]
    while True:
        place = chance.choice(places)
        for triple in inject(place, chance, 1):
            (folder / place.path).write_bytes(triple.before[place.path].data)
            if new := (failures(folder, pytest) or set()) - failed:
                return new
            (folder / place.path).write_bytes(place.file.data)


def main() -> None:
    parser = arguments(__doc__, budget=120)
    parser.add_argument("clones", type=Path, help="holds each package as OWNER/NAME")
    parser.add_argument("--bugs", type=int, default=100)
    parser.add_argument("--seed", default="0")
    parser.add_argument("--python", required=True, help="has pytest and the packages' dependencies")
    args = parser.parse_args()
    pytest = f"PYTHONPATH=src {shlex.quote(args.python)} -m pytest -q"

    def attempt(task: Row) -> Row:
        name, source = list(PACKAGES.items())[task["number"] % len(PACKAGES)]
        known = failing_anyway(args.clones / name, COMMITS[name], pytest)
        chance, failed, given = random.Random(f"{args.seed} {task['number']}"), set(known), []
        with checked_out(args.clones / name, COMMITS[name]) as folder:
            for _ in range(bugs := 1 + (task["number"] % 4 == 3)):
                new = add_bug(folder, source, chance, failed, pytest)
                failed, given = failed | new, given + sorted(new)[: TESTS_GIVEN // bugs]
            injected = Repo.open(folder).text("diff", "-U0")
            # With no history, so that none points at the bug.
            git(folder, "checkout", "--orphan", "injected")
            git(folder, "commit", "-am", "Import the package")
            test = f"{pytest} {shlex.join(given)}"
            row = timed(fix_command(args, "Fix the failing tests", test), folder)
            left = failures(folder, pytest) if row["status"] == 0 else None
        return {
            "passed": left is not None and left <= known,
            "bugs": bugs,
            "injected": injected,
            **row,
        }

    run_all({str(n): {"number": n} for n in range(0, args.bugs, args.every)}, attempt, args.out)


if __name__ == "__main__":
    main()
