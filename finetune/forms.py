"""The form that an edit has taken in later files, apart from the other work in them."""

from collections.abc import Iterable
from dataclasses import replace

from daft_agent.diff import File, Files, Hunk, Patch, apply, compare
from daft_agent.triple import Triple


def split_off(triple: Triple, files: Files) -> tuple[Patch, Patch]:
    """The changes from the triple's files to `files`: those at the edit's lines, and the others."""
    before, proposed = triple.before, {each.path: each for each in triple.patch.files}
    after = {
        path: _like(before.get(path), files[path]) for path in triple.patch.paths if path in files
    }
    near, far = [], []
    for change in compare(before, after).files:
        own = proposed.get(change.path)
        if not own or (own.old_path, own.new_path) != (change.old_path, change.new_path):
            continue
        if change.old_path != change.new_path:
            near.append(change)
            continue
        blocks = [block for hunk in change.hunks for block in hunk.blocks()]
        close = [block for block in blocks if _touches(block, own.hunks)]
        near += [replace(change, hunks=tuple(close))] * bool(close)
        far.append(replace(change, hunks=tuple(each for each in blocks if each not in close)))
    return compare(before, apply(Patch(tuple(near)), before)), Patch(tuple(far))


def contains(patch: Patch, part: Patch) -> bool:
    """Whether `patch` changes every line that `part` does."""
    return _changed_lines(part) <= _changed_lines(patch)


def _changed_lines(patch: Patch) -> set[tuple[str, str]]:
    lines = (
        (each.path, line) for each in patch.files for hunk in each.hunks for line in hunk.lines
    )
    return {(path, line) for path, line in lines if line[0] != " "}


def _like(old: File | None, file: File) -> File:
    """With the old mode and line endings: under core.autocrlf, git holds LF for CRLF."""
    if old and b"\r\n" in old.data and b"\r" not in file.data:
        return File(file.data.replace(b"\n", b"\r\n"), old.mode)
    return File(file.data, (old or file).mode)


def _touches(block: Hunk, hunks: Iterable[Hunk]) -> bool:
    end = block.offset + len(block.old)
    return any(block.offset <= each.offset + len(each.old) and each.offset <= end for each in hunks)
