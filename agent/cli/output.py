"""Write for people. File names, code and test output stay text: no escape reaches the terminal."""

import re
import sys

from daft_agent.diff import Patch, split_lines

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line, with control characters and undecodable bytes spelled out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1].replace("\\udc", "\\x"), text)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show_patch(patch: Patch, *, aside: bool = False) -> None:
    """Coloured on a terminal; anywhere else, the exact bytes. `aside`: on standard error."""
    if not (aside or sys.stdout.isatty()):
        sys.stdout.flush()
        sys.stdout.buffer.write(bytes(patch))
        sys.stdout.buffer.flush()
        return
    from rich.console import Console

    console = Console(stderr=aside, highlight=False, markup=False, emoji=False, soft_wrap=True)
    styles = {"+": "green", "-": "red", "@": "cyan"}
    for change in patch.files:
        style: str | None = "bold"
        for line in split_lines(str(change)):
            if style != "bold" or line.startswith("@@"):
                style = styles.get(line[0])
            console.print(printable(line.removesuffix("\n").removesuffix("\r")), style=style)
