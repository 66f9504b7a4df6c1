"""`daft-agent mine`."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing import Pool
from pathlib import Path
from signal import SIG_IGN, SIGINT, SIGTERM, signal

from daft_agent.cli import review
from daft_agent.cli.arguments import add_json, add_no_sandbox, count
from daft_agent.cli.output import counted, note, printable
from daft_agent.config import load_settings, positive
from daft_agent.finetune.mined import TestRule, export, update
from daft_agent.repo.git import Repo
from daft_agent.verify.sandbox import require_sandbox

_RULES = (
    "merge",
    "bot",
    "revert",
    "shallow",
    "short",
    "large",
    "empty",
    "generated",
    "binary",
    "duplicate",
    "forgotten",
    "secret",
    "tests_fail",
)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "repos", metavar="REPO", nargs="*", type=Path, default=[], help="default: this repository"
    )
    parser.add_argument(
        "--pull-requests", action="store_true", help="take each merged pull request as one triple"
    )
    parser.add_argument("--test", metavar="CMD", help="keep only commits after which this passes")
    parser.add_argument(
        "--budget",
        metavar="SECONDS",
        type=positive,
        default=300.0,
        help="for each test run (default 300)",
    )
    parser.add_argument(
        "--export", metavar="FOLDER", type=Path, help="write all mined triples there as JSON Lines"
    )
    parser.add_argument(
        "--shard-size",
        metavar="N",
        type=count,
        default=1000,
        help="triples in each file (default 1000)",
    )
    parser.add_argument(
        "--jobs",
        metavar="N",
        type=count,
        default=os.cpu_count() or 1,
        help="repositories at a time",
    )
    add_no_sandbox(parser)
    add_json(parser)


def run(args: Namespace) -> int:
    repos = list(dict.fromkeys(Repo.open(folder, bare_ok=True) for folder in args.repos or [None]))
    test = None
    if args.test:
        sandbox = require_sandbox(lambda: review.agrees_to_no_sandbox(args.no_sandbox))
        test = TestRule(args.test, sandbox, args.budget, load_settings(repos[0]).test_memory)
    note(f"Mining {repos[0].root}" + f" and {len(repos) - 1} more" * (len(repos) > 1))
    reports, seen = [], set[bytes]()
    for repo, counts in zip(
        repos,
        _in_parallel(
            partial(update, pull_requests=args.pull_requests, test=test), repos, args.jobs
        ),
        strict=True,
    ):
        if args.export:
            counts.update(export(repo, args.export, args.shard_size, seen))
        totals = {
            name: counts[name] for name in ("commits", "triples", "stored", "exported", "gone")
        }
        reports.append(
            {
                "path": str(repo.root),
                **totals,
                "dropped": {rule: counts[rule] for rule in _RULES},
                "files_skipped": {
                    kind: counts[f"{kind}_files"] for kind in ("generated", "binary")
                },
            }
        )
        if not args.json:
            print(printable(f"{repo.root}: {_summary(counts, bool(test))}"), flush=True)
    if args.json:
        print(json.dumps({"repositories": reports}))
    return 0


def _in_parallel(
    work: Callable[[Repo], Counter[str]], repos: list[Repo], jobs: int
) -> Iterator[Counter[str]]:
    if min(jobs, len(repos)) == 1:
        yield from map(work, repos)
        return
    with Pool(min(jobs, len(repos)), _start_worker) as pool:
        yield from pool.imap(work, repos)


def _start_worker() -> None:
    """The parent answers Ctrl-C. Its SIGTERM unwinds a worker, which removes its scratch copy."""
    signal(SIGINT, SIG_IGN)
    signal(SIGTERM, lambda *_: sys.exit())


def _summary(counts: Counter[str], tested: bool) -> str:
    def listed(names: tuple[str, ...]) -> str:
        return ", ".join(
            f"{counts[name]} {name.replace('_', ' ')}" for name in names if counts[name]
        )

    parts = [
        f"{counted(counts['triples'], 'tested triple' if tested else 'untested triple')} "
        f"from {counted(counts['commits'], 'new commit')}",
        listed(_RULES) and f"dropped {listed(_RULES)}",
        listed(("generated_files", "binary_files"))
        and f"skipped {listed(('generated_files', 'binary_files'))}",
        listed(("stored", "exported", "gone")),
    ]
    return "; ".join(filter(None, parts))
