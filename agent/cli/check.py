"""`daft-agent check`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path

from daft_agent.cli import verdicts
from daft_agent.cli.arguments import add_json, read_text
from daft_agent.cli.output import note, printable, show_patch
from daft_agent.diff import read_patch
from daft_agent.diff.read import MAX_PATCH_BYTES
from daft_agent.errors import DaftError
from daft_agent.guard.check import check, check_commits, check_uncommitted
from daft_agent.guard.judgement import Judgement, Verdict
from daft_agent.paths import is_inside
from daft_agent.repo.changes import staged
from daft_agent.repo.git import Repo
from daft_agent.repo.worktree import read_files


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "patch", metavar="PATCH", nargs="?", help="a patch file; - reads standard input"
    )
    parser.add_argument("--staged", action="store_true", help="the index against HEAD")
    parser.add_argument(
        "--worktree", action="store_true", help="all uncommitted work, new files too"
    )
    parser.add_argument("--range", metavar="A..B", help="each commit, by its own message")
    parser.add_argument(
        "-m",
        "--message",
        metavar="TEXT",
        action="append",
        help="what the change is meant to do; - reads standard input",
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument(
        "--strip", action="store_true", help="print the patch without the rejected hunks"
    )
    output.add_argument("--format", choices=("text", "json", "sarif", "github"), default="text")
    add_json(output)


def run(args: Namespace) -> int:
    if sum((args.patch is not None, args.staged, args.worktree, args.range is not None)) != 1:
        raise DaftError("give one of PATCH, --staged, --worktree and --range")
    if [args.patch, *(args.message or [])].count("-") > 1:
        raise DaftError("standard input can hold the patch or the message, not both")
    message = "\n\n".join(map(read_text, args.message)) if args.message else None
    form = "json" if args.json else args.format
    rejected = _one(args, message, form) if args.range is None else _range(args, message, form)
    if form == "sarif":
        print(json.dumps(verdicts.as_sarif(rejected)))
    elif form == "github":
        print(*map(verdicts.as_annotation, rejected), sep="\n", end="\n" * bool(rejected))
    return 1 if rejected else 0


def _one(args: Namespace, message: str | None, form: str) -> list[Verdict]:
    judgement = (
        _judge_uncommitted(args, message)
        if args.patch is None
        else _judge_patch(args.patch, message)
    )
    if args.strip:
        show_patch(judgement.stripped())
        for line in verdicts.as_text(judgement, everything=False):
            note(line)
    elif form == "json":
        print(json.dumps(verdicts.as_json(judgement)))
    elif form == "text":
        print(*verdicts.as_text(judgement, everything=True), sep="\n")
    return judgement.rejected


def _judge_patch(name: str, message: str | None) -> Judgement:
    repo = Repo.find()

    def length_of(path: str) -> int | None:
        file = read_files(repo.root, [path]).get(path) if repo and is_inside(path) else None
        return len(file.lines) if file else None

    with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as stream:
        patch = read_patch(stream.read(MAX_PATCH_BYTES + 1), length_of=length_of)
    return check(repo, patch, _instruction(message or patch.message))


def _judge_uncommitted(args: Namespace, message: str | None) -> Judgement:
    repo = Repo.open()
    if args.worktree:
        return check_uncommitted(repo, _instruction(message), binary=args.strip)
    change = staged(repo, repo.commit_id("HEAD"), binary=args.strip)
    return check(repo, change, _instruction(message))


def _instruction(message: str | None) -> str:
    if not message:
        note("With no message (-m), only damage is judged.")
    return message or ""


def _range(args: Namespace, message: str | None, form: str) -> list[Verdict]:
    if args.strip:
        raise DaftError("--strip prints one patch, so it does not go with --range")
    if ".." not in args.range or args.range.startswith("-"):
        raise DaftError(f"{args.range} is not a range such as main..HEAD")
    # As in `git diff`, A...B means what B added, not both sides.
    judged = list(
        check_commits(Repo.open(bare_ok=True), args.range.replace("...", ".."), instruction=message)
    )
    if form == "json":
        print(
            json.dumps(
                {
                    "commits": [
                        {"commit": commit.id, **verdicts.as_json(each)} for commit, each in judged
                    ]
                }
            )
        )
    elif form == "text":
        for commit, each in judged:
            print(printable(commit.title), *verdicts.as_text(each, everything=False), sep="\n  ")
    return [verdict for _, each in judged for verdict in each.rejected]
