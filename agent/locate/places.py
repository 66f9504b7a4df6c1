"""The places of a file: its functions, and the stretches between them."""

from collections.abc import Iterator
from dataclasses import dataclass

from daft_agent.diff import File
from daft_agent.syntax import Symbol, symbols

_WINDOW_LINES = 30
NEAR = 3.0
"""A place that scores this far below the best is not what the request is about."""


@dataclass(frozen=True)
class Place:
    path: str
    file: File
    lines: range
    symbol: Symbol | None = None
    owner: str = ""
    """The class around it."""
    score: float = 0.0

    @property
    def name(self) -> str:
        return self.symbol.name if self.symbol else ""

    @property
    def text(self) -> str:
        return "".join(self.file.lines[self.lines.start : self.lines.stop])

    @property
    def code(self) -> str:
        """The text without its docstring."""
        docstring = self.symbol.docstring if self.symbol else range(0)
        return "".join(self.file.lines[n] for n in self.lines if n not in docstring)


def split_file(path: str, file: File) -> Iterator[Place]:
    found = symbols(path, file.data)
    classes = [symbol for symbol in found if not symbol.is_function]

    def place(lines: range, symbol: Symbol | None = None) -> Place:
        owners = [each.name for each in classes if lines.start in each.lines]
        return Place(path, file, lines, symbol, owners[-1] if owners else "")

    def between(start: int, stop: int) -> Iterator[Place]:
        for first in range(start, stop, _WINDOW_LINES):
            filled = [
                n for n in range(first, min(first + _WINDOW_LINES, stop)) if file.lines[n].strip()
            ]
            if filled:
                yield place(range(filled[0], filled[-1] + 1))

    position = 0
    for symbol in found:
        if symbol.is_function and symbol.lines.start >= position:
            yield from between(position, symbol.lines.start)
            yield place(symbol.lines, symbol)
            position = symbol.lines.stop
    yield from between(position, len(file.lines))
