"""Arguments that several commands share."""

import os
import sys
from argparse import ArgumentParser, _ActionsContainer
from pathlib import Path

from daft_agent.errors import DaftError
from daft_agent.guard.intent import MAX_CHARACTERS
from daft_agent.repo.git import Repo
from daft_agent.repo.worktree import path_in


def add_json(parser: _ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model", help="a catalogue name, Hugging Face id, folder, GGUF file or openai:URL"
    )


def add_no_sandbox(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--no-sandbox",
        action="store_true",
        help="where no sandbox works, run the tests without one",
    )


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def read_text(argument: str) -> str:
    """The argument, or standard input for `-`."""
    data = (
        sys.stdin.buffer.read(4 * MAX_CHARACTERS + 4) if argument == "-" else os.fsencode(argument)
    )
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").strip()
    if "\0" in text:
        raise DaftError("the text is binary or UTF-16; save it as UTF-8")
    return text


def repository_path(repo: Repo, given: str) -> str:
    """A path from the command line, with links followed, from the top of the work tree."""
    path = path_in(repo.root, Path(given).absolute())
    if not (repo.root / path).exists():
        is_sparse = repo.text("ls-files", "-t", "--", path).startswith("S")
        raise DaftError(
            f"{given} " + ("is outside the sparse checkout" if is_sparse else "does not exist")
        )
    return path
