"""The command line: finds the subcommand among the plug-ins, and turns failures into one line."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from daft_agent.cli.output import note
from daft_agent.errors import DaftError, blamed_on

if TYPE_CHECKING:
    from argparse import ArgumentParser

COULD_NOT_RUN = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        note("daft-agent: interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except DaftError as error:
        note(f"daft-agent: {error}")
    except OSError as error:
        note(
            f"daft-agent: {error.strerror or error}"
            + (f": {error.filename}" if error.filename else "")
        )
    except Exception:
        # Python would exit with 1, which here means "no fix" or "hunks rejected".
        sys.excepthook(*sys.exc_info())
    return COULD_NOT_RUN


def _dispatch(argv: list[str]) -> int:
    # Git hooks import this package for its output alone, and must start fast.
    from argparse import ArgumentParser

    from daft_agent.plugins import installed, is_ours

    commands = {command.name: command for command in installed().commands()}
    if argv and argv[0] in commands:
        command = commands[argv[0]]
        parser = ArgumentParser(f"daft-agent {command.name}", description=command.summary)
        module = installed().load_command(command)
        module.configure(parser)
        args = parser.parse_intermixed_args(argv[1:])
        if is_ours(command.module):
            return module.run(args)
        with blamed_on(f"the command {command.name}", apart_from=(DaftError, OSError, SystemExit)):
            return module.run(args)
    parser, _ = top_parser()
    parser.parse_args(argv)
    parser.print_help(sys.stderr)
    return COULD_NOT_RUN


def top_parser() -> tuple[ArgumentParser, dict[str, ArgumentParser]]:
    """And a parser for each command, with no arguments yet."""
    from argparse import ArgumentParser
    from importlib.metadata import version

    from daft_agent.plugins import installed

    parser = ArgumentParser(
        "daft-agent",
        description="Minimal repairs from a local model, and a guard against off-target hunks.",
    )
    parser.add_argument(
        "--version", action="version", version=f"daft-agent {version('daft-agent')}"
    )
    listing = parser.add_subparsers(title="commands", metavar="COMMAND")
    commands = sorted(installed().commands())
    return parser, {
        each.name: listing.add_parser(each.name, help=each.summary) for each in commands
    }
