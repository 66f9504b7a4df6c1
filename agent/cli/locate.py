"""`daft-agent locate`."""

import json
from argparse import ArgumentParser, Namespace

from daft_agent.cli.arguments import add_json, count, read_text
from daft_agent.cli.output import printable
from daft_agent.locate.finder import find_files
from daft_agent.repo.git import Repo


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", help="the issue or request; - reads standard input")
    parser.add_argument("--top", metavar="N", type=count, default=10, help="files (default 10)")
    add_json(parser)


def run(args: Namespace) -> int:
    found = find_files(Repo.open(), read_text(args.text))[: args.top]
    if args.json:
        print(json.dumps({"files": [each._asdict() for each in found]}))
    for each in [] if args.json else found:
        print(printable(f"{each.score:4.0%}  {each.path}:{each.line} {each.name}".rstrip()))
    return 0 if found else 1
