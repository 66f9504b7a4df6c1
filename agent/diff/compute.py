"""The canonical diff: a function of the files before and after, and of nothing else."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import takewhile

from daft_agent.diff.apply import apply
from daft_agent.diff.patch import SYMLINK, File, FilePatch, Files, Hunk, Patch

CONTEXT = 3
RENAME_SIMILARITY = 0.5

_Change = tuple[int, int, list[str]]


def canonical(patch: Patch, before: Files) -> Patch:
    """The one serialisation of the edit that `patch` makes to `before`."""
    return compare(before, apply(patch, before))


def compare(before: Files, after: Files) -> Patch:
    """The patch from `before` to `after`, sorted by file, then line."""
    origins = _renames(before, after)
    files: list[FilePatch] = []
    for path in sorted({*before, *after} - {*origins.values()}):
        old_path = origins.get(path, path)
        old, new = before.get(old_path), after.get(path)
        if old and new and (old.mode == SYMLINK) != (new.mode == SYMLINK):
            files += [_file_patch(path, old, path, None), _file_patch(path, None, path, new)]
        elif old != new or old_path != path:
            files.append(_file_patch(old_path, old, path, new))
    return Patch(tuple(files))


def _renames(before: Files, after: Files) -> dict[str, str]:
    """The old path of each new file that resembles a deleted one."""
    pairs = sorted(
        (-SequenceMatcher(None, before[old].lines, after[new].lines).ratio(), old, new)
        for old in before.keys() - after.keys()
        for new in after.keys() - before.keys()
        if before[old].data and SYMLINK not in (before[old].mode, after[new].mode)
    )
    origins: dict[str, str] = {}
    for similarity, old, new in pairs:
        if -similarity >= RENAME_SIMILARITY and new not in origins and old not in origins.values():
            origins[new] = old
    return origins


def _file_patch(old_path: str, old: File | None, new_path: str, new: File | None) -> FilePatch:
    old_mode, new_mode = (old.mode if old else None), (new.mode if new else None)
    if old_mode == new_mode:
        old_mode = new_mode = None
    hunks = tuple(_hunks(old.lines if old else [], new.lines if new else []))
    return FilePatch(
        old_path if old else None, new_path if new else None, hunks, old_mode, new_mode
    )


def _hunks(old: list[str], new: list[str]) -> Iterator[Hunk]:
    groups: list[list[_Change]] = []
    for change in changed_runs(old, new):
        if groups and change[0] - groups[-1][-1][1] <= 2 * CONTEXT:
            groups[-1].append(change)
        else:
            groups.append([change])
    for group in groups:
        offset = position = max(group[0][0] - CONTEXT, 0)
        lines: list[str] = []
        for start, end, added in group:
            lines += [" " + line for line in old[position:start]]
            lines += ["-" + line for line in old[start:end]] + ["+" + line for line in added]
            position = end
        yield Hunk(offset, (*lines, *(" " + line for line in old[position : position + CONTEXT])))


def changed_runs(old: list[str], new: list[str]) -> Iterator[_Change]:
    """Each run of old lines that changes, as its start and end, and the lines in its place."""
    # difflib is quadratic at worst, so it sees only the part that differs.
    head = _shared_length(old, new)
    tail = _shared_length(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            yield head + start, head + end, new[new_start:new_end]


def _shared_length(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, old, new)))
