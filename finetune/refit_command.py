"""`daft-agent refit`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from daft_agent.cli.arguments import add_json, count
from daft_agent.cli.output import note, printable
from daft_agent.errors import DaftError, needing_tier
from daft_agent.finetune.guard_examples import commit_tasks, issue_tasks, make_examples, term_rarity
from daft_agent.guard.weights import REFITTED_NAME, load_weights
from daft_agent.repo.git import Repo

DEFAULT_COMMITS = 500
_MIN_COMMITS = 100
_HELD_OUT_SHARE = 0.25


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--commits",
        metavar="N",
        type=count,
        default=DEFAULT_COMMITS,
        help=f"newest commits to learn from (default {DEFAULT_COMMITS})",
    )
    parser.add_argument("--reset", action="store_true", help="go back to the shipped guard")
    scratch = parser.add_argument_group("fitting from nothing, as for the shipped guard")
    scratch.add_argument("repos", metavar="REPO", nargs="*", type=Path, default=[])
    scratch.add_argument(
        "--issues", metavar="FILE", type=Path, help="JSON Lines of issues and their fixes"
    )
    scratch.add_argument("--output", metavar="FILE", type=Path, help="where the weights go")
    add_json(parser)


def run(args: Namespace) -> int:
    if args.repos or args.issues or args.output:
        return _from_nothing(args)
    repo = Repo.open()
    target = repo.state_file(REFITTED_NAME)
    if args.reset:
        target.unlink(missing_ok=True)
        print(json.dumps({"active": False}) if args.json else "The shipped guard is in use.")
        return 0
    with needing_tier("train"):
        from daft_agent.finetune.guard_fitting import fit, loss
    note("Reading history")
    tasks = commit_tasks(repo, args.commits) if repo.commit_id("HEAD") else []
    if len(tasks) < _MIN_COMMITS:
        raise DaftError(
            f"refitting needs {_MIN_COMMITS} commits with a telling message; found {len(tasks)}"
        )
    note(f"Fitting on {len(tasks)} commits")
    shipped, cut = load_weights(), int(len(tasks) * _HELD_OUT_SHARE)
    newest, older = (
        list(make_examples(part, shipped.rarity)) for part in (tasks[:cut], tasks[cut:])
    )
    if not (newest and older):
        raise DaftError("these commits are too much alike to learn from")
    refitted = fit(shipped, tasks[cut:], older)
    before, after = loss(shipped, newest), loss(refitted, newest)
    if after < before:
        refitted.save(target)
    outcome = (
        "The refitted guard is now in use."
        if after < before
        else "That is no better, so nothing changes."
    )
    result = {"active": after < before, "loss_before": before, "loss_after": after}
    print(
        json.dumps(result)
        if args.json
        else f"Held-out loss: {before:.3f} shipped, {after:.3f} refitted. {outcome}"
    )
    return 0


def _from_nothing(args: Namespace) -> int:
    if not (args.repos and args.output):
        raise DaftError("fitting from nothing needs REPO and --output")
    with needing_tier("train"):
        from daft_agent.finetune.guard_fitting import fit, untrained
    corpus = []
    for folder in args.repos:
        note(f"Reading {folder}")
        repo = Repo.open(folder, bare_ok=True)
        corpus.append(
            commit_tasks(repo, args.commits)
            + (issue_tasks(repo, args.issues) if args.issues else [])
        )
    rarity = term_rarity(corpus)
    examples = [example for tasks in corpus for example in make_examples(tasks, rarity)]
    if len(examples) < _MIN_COMMITS:
        raise DaftError("these repositories have too little history to learn from")
    note(f"Fitting on {len(examples)} examples")
    fit(untrained(rarity), [task for tasks in corpus for task in tasks], examples).save(args.output)
    print(
        json.dumps({"examples": len(examples)}) if args.json else printable(f"Wrote {args.output}")
    )
    return 0
