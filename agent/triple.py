"""A triple: the files before an edit, the instruction, and the diff."""

import hashlib
from typing import NamedTuple

from daft_agent.diff import Files, Patch, to_bytes


class Triple(NamedTuple):
    before: Files
    instruction: str
    patch: Patch
    id: int | None = None
    """None unless the triple is stored."""


def fingerprint(patch: Patch) -> bytes:
    """The same for the same edit on any branch, wherever in the file it lands."""
    parts = (
        part
        for change in patch.files
        for part in (
            f"{change.old_path}\0{change.new_path}\0{change.new_mode}",
            *(line for hunk in change.hunks for line in hunk.lines if line[0] != " "),
        )
    )
    return hashlib.sha256(to_bytes("".join(parts))).digest()
