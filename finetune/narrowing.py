"""Narrow a triple to the excerpts that `fix` would show. Context goes; changed lines never do."""

from typing import NamedTuple

from daft_agent import paths as kinds
from daft_agent.diff import SYMLINK, File, FilePatch, canonical
from daft_agent.errors import PatchError
from daft_agent.guard.intent import Intent
from daft_agent.locate.places import Place, split_file
from daft_agent.propose.excerpt import Excerpt
from daft_agent.propose.framing import Count, frame_lines
from daft_agent.refactor.lines import bare
from daft_agent.triple import Triple

MAX_FILES = 3
_CONTEXT = 2


class UnusableError(Exception):
    """The triple makes no lesson. The message is the reason, which is counted."""


class Target(NamedTuple):
    excerpt: Excerpt
    text: str
    """What it reads after the edit."""


def narrow_triple(triple: Triple, count: Count, cap: int) -> list[Target]:
    """At most `cap` tokens in all. Tests and prose that came along with code are left out."""
    changes = [change for change in triple.patch.files if _is_code(change)] or triple.patch.files
    if len(changes) > MAX_FILES:
        raise UnusableError("too_long")
    try:
        patch = canonical(type(triple.patch)(tuple(changes)), triple.before)
    except PatchError as error:
        raise UnusableError("does_not_apply") from error
    if not patch or any(each.old_path != each.new_path or not each.hunks for each in patch.files):
        raise UnusableError("not_an_edit")
    intent, share = Intent(triple.instruction), cap // len(patch.files)
    return [_target(each, triple.before[each.path], intent, count, share) for each in patch.files]


def _is_code(change: FilePatch) -> bool:
    return not (kinds.is_test(change.path) or kinds.is_docs(change.path))


def _target(change: FilePatch, file: File, intent: Intent, count: Count, cap: int) -> Target:
    if file.mode == SYMLINK or not file.lines or b"\0" in file.data:
        raise UnusableError("not_an_edit")
    changes: dict[int, tuple[str, ...]] = {}
    for block in (block for hunk in change.hunks for block in hunk.blocks()):
        added = tuple(map(bare, block.added))
        if block.removed:
            changes |= dict.fromkeys(range(block.offset, block.offset + len(block.removed)), ())
            changes[block.offset] = added
        elif block.offset:
            changes[block.offset - 1] = (bare(file.lines[block.offset - 1]), *added)
        else:
            changes[0] = (*added, bare(file.lines[0]))
    everywhere = list(split_file(change.path, file))
    places = [place for place in everywhere if any(n in place.lines for n in changes)]
    places += [
        Place(
            change.path, file, range(max(n - _CONTEXT, 0), min(n + _CONTEXT + 1, len(file.lines)))
        )
        for n in changes
        if not any(n in place.lines for place in places)
    ]
    if any(place.symbol and n in place.symbol.docstring for place in places for n in changes):
        intent = Intent(intent.text)
        intent.prose = True
    excerpt = frame_lines(places, set(changes), intent, count, cap)
    if excerpt is None:
        raise UnusableError("too_long")
    text = excerpt.text_after(changes)
    if text == excerpt.text:
        raise UnusableError("not_an_edit")
    return Target(excerpt, text)
