"""A buffer's lines as LSP counts them: CRLF, LF and a lone CR end one, and nothing else."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from lsprotocol import types
from pygls.workspace import PositionCodec

from daft_agent.diff.compute import changed_runs

_TODO = re.compile(
    r"(?:#|//|/\*|--|<!--|^\s*\*|;)\s*(?:TODO|FIXME)\b(?:\(\w*\))?[:\s-]*(.*?)\s*(?:\*/|-->)?\s*$"
)
_MAX_TODO_LINES, _MAX_TODO_LENGTH = 50, 500


@dataclass(frozen=True)
class Buffer:
    text: str
    version: int | None
    codec: PositionCodec

    @cached_property
    def lines(self) -> list[str]:
        return _split(self.text)

    def git_lines(self, span: types.Range) -> range:
        """The lines that the range touches. A selection of whole lines ends on the next one."""
        last = max(span.end.line - (span.end.character == 0), span.start.line)
        start, end = (
            sum(each[-1] == "\n" for each in self.lines[:n]) for n in (span.start.line, last)
        )
        return range(start, end + 1)

    def span_of(self, git_line: int) -> types.Range:
        """That line, counted from zero, without its indentation and its ending."""
        starts = [0, *(n for n, line in enumerate(self.lines, 1) if line[-1] == "\n")]
        number = min(starts[min(git_line, len(starts) - 1)], max(len(self.lines) - 1, 0))
        line = "".join(self.lines[number : number + 1]).rstrip("\r\n")
        ends = line[: len(line) - len(line.lstrip())], line
        return types.Range(
            *(types.Position(number, self.codec.client_num_units(each)) for each in ends)
        )

    def todos(self, span: types.Range) -> Iterator[tuple[str, types.Range]]:
        for number in range(span.start.line, span.end.line + 1)[:_MAX_TODO_LINES]:
            line = "".join(self.lines[number : number + 1])[:_MAX_TODO_LENGTH]
            if (found := _TODO.search(line)) and found[1]:
                yield (
                    found[1],
                    types.Range(types.Position(number, 0), types.Position(number + 1, 0)),
                )

    def edits(self, new: str) -> list[types.TextEdit]:
        """Whole lines, which turn the buffer into `new`."""
        mark = "\ufeff" * self.text.startswith("\ufeff")
        return [
            types.TextEdit(types.Range(self._start_of(start), self._start_of(end)), "".join(added))
            for start, end, added in changed_runs(self.lines, _split(mark + new))
        ]

    def _start_of(self, number: int) -> types.Position:
        if number and number == len(self.lines) and self.lines[-1][-1] not in "\r\n":
            return types.Position(number - 1, self.codec.client_num_units(self.lines[-1]))
        return types.Position(number, 0)


def _split(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()
