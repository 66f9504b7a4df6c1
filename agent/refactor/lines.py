"""Change whole lines of a file, and keep every other byte."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise

from daft_agent.diff import File, to_bytes

_BOM = "\ufeff"

Changes = Mapping[int, tuple[str, ...]]
"""The lines, without endings, that take the place of each changed line of the file."""


def bare(line: str) -> str:
    return line.removeprefix(_BOM).removesuffix("\n").removesuffix("\r")


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def indented_like(file: File, lines: list[str]) -> list[str]:
    """`lines`, with the steps of indentation below the first line made as the file makes them."""
    own, usual, base = _step(lines), _step(file.lines), indent_of(lines[0])
    if not (own and usual):
        return lines
    return [
        base + indent_of(line)[len(base) :].replace(own, usual) + line.lstrip()
        if line.strip()
        else ""
        for line in lines
    ]


def _step(lines: list[str]) -> str:
    indents = [indent_of(line) for line in lines if line.strip() and line.lstrip()[0] != "*"]
    steps = Counter(
        b[len(a) :] for a, b in pairwise(indents) if len(b) > len(a) and b.startswith(a)
    )
    return max(steps, key=steps.__getitem__, default="")


def edited(file: File, changes: Changes) -> File:
    """New lines end as their neighbours do."""
    lines = list(file.lines)
    for number, texts in changes.items():
        ended = [line for line in file.lines[max(number - 1, 0) : number + 1] if line[-1] == "\n"]
        ending = "\r\n" if ended and ended[-1].endswith("\r\n") else "\n"
        lines[number] = "".join(text + ending for text in texts)
    text = "".join(lines)
    if not file.data.endswith(b"\n") and len(lines) - 1 in changes:
        text = text.removesuffix("\n").removesuffix("\r")
    if 0 in changes and file.lines[0].startswith(_BOM):
        text = _BOM + text
    return File(to_bytes(text), file.mode)


def inserted(file: File, number: int, texts: Iterable[str]) -> File:
    """With `texts` above the line `number`, which may be one past the last."""
    if not file.lines:
        return File(to_bytes("".join(f"{text}\n" for text in texts)), file.mode)
    if number:
        return edited(file, {number - 1: (bare(file.lines[number - 1]), *texts)})
    return edited(file, {0: (*texts, bare(file.lines[0]))})


def offset_of(file: File, number: int) -> int:
    """The byte at which a line starts."""
    return len(to_bytes("".join(file.lines[:number])))


def spliced(file: File, spans: Mapping[tuple[int, int], bytes]) -> File:
    """With new bytes from each start to each end."""
    parts, position = [], 0
    for (start, end), data in sorted(spans.items()):
        parts += [file.data[position:start], data]
        position = end
    return File(b"".join([*parts, file.data[position:]]), file.mode)
