"""`daft-agent completion`."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress

import shtab

from daft_agent.cli import top_parser
from daft_agent.errors import DaftError
from daft_agent.plugins import installed

_PATH_METAVARS = ("PATH", "PATCH", "FILE", "FOLDER", "REPO", "TASKS")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=shtab.SUPPORTED_SHELLS)


def run(args: Namespace) -> int:
    parser, subparsers = top_parser()
    for command in installed().commands():
        with suppress(DaftError):  # its tier is not installed
            installed().load_command(command).configure(subparsers[command.name])
        for action in subparsers[command.name]._actions:
            if action.metavar in _PATH_METAVARS:
                vars(action)["complete"] = shtab.FILE
    print(shtab.complete(parser, args.shell))
    return 0
