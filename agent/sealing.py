"""Keep a patch for `undo` without its text: lines that can be found again are stored as hashes."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import replace

from daft_agent.diff import File, Patch, to_bytes
from daft_agent.errors import PatchError

_MARK = "\x1asealed "


def seal(patch: Patch, edited: Iterable[File], committed: Iterable[File]) -> Patch:
    """A removed line that was never committed stays as it is, or `undo` would lose it."""
    new, old = ({line for file in files for line in file.lines} for files in (edited, committed))

    def sealed(marker: str, line: str) -> str:
        return _hash(line) if line in (old if marker == "-" else new) else line

    return _rewritten(patch, sealed)


def unseal(patch: Patch, files: Callable[[], Iterable[File]]) -> Patch:
    """`files` gives the current and the committed files."""
    if _MARK not in str(patch):
        return patch
    known = {_hash(line): line for file in files() for line in file.lines}

    def opened(_: str, line: str) -> str:
        if line.startswith(_MARK) and line not in known:
            raise PatchError(f"{', '.join(patch.paths)} no longer has the lines of the edit")
        return known.get(line, line)

    return _rewritten(patch, opened)


def _hash(line: str) -> str:
    return f"{_MARK}{hashlib.sha256(to_bytes(line)).hexdigest()}\n"


def _rewritten(patch: Patch, change: Callable[[str, str], str]) -> Patch:
    files = (
        replace(
            each,
            hunks=tuple(
                replace(
                    hunk, lines=tuple(line[0] + change(line[0], line[1:]) for line in hunk.lines)
                )
                for hunk in each.hunks
            ),
        )
        for each in patch.files
    )
    return Patch(tuple(files))
