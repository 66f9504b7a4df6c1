"""`daft-agent serve`."""

import os
from argparse import ArgumentParser, Namespace
from pkgutil import resolve_name

from daft_agent.cli.arguments import add_model
from daft_agent.errors import DaftError, blamed_on
from daft_agent.plugins import installed


def configure(parser: ArgumentParser) -> None:
    names = [each.name for each in installed().given("editors")]
    parser.add_argument("protocol", choices=names, help="spoken on standard input and output")
    add_model(parser)
    parser.add_argument("--stdio", action="store_true", help="the default; some editors pass it")


def run(args: Namespace) -> int:
    if args.model:
        os.environ["DAFT_AGENT_MODEL"] = args.model
    (editor,) = (each for each in installed().given("editors") if each.name == args.protocol)
    with blamed_on(f"the editor {editor.name}", apart_from=(DaftError, OSError, SystemExit)):
        resolve_name(editor.function)()
    return 0
