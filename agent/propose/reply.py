"""Read a server's reply into changes to the excerpts that it was shown."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher

from daft_agent.paths import is_spelled
from daft_agent.propose.excerpt import Excerpt
from daft_agent.refactor.lines import Changes
from daft_agent.words import identifiers

_FENCE = re.compile(r" {0,3}(`{3,})([^`]*)")
_PATH = re.compile(r"(?:^|[\s`*:'\"])((?:[\w.-]+/)*[\w.-]+\.[A-Za-z]\w*)[`*:'\"\s]*$")
_LEAST_LIKENESS = 0.4


def blocks(reply: str) -> list[tuple[str, str]]:
    """Each closed block of code, with the words that introduce it."""
    lines = reply.rpartition("</think>")[2].replace("\r\n", "\n").split("\n")
    found, label, opened, ticks = [], "", 0, ""
    for number, line in enumerate(lines):
        fence = _FENCE.fullmatch(line)
        if not ticks and fence:
            opened, ticks = number, fence[1]
            label = fence[2] if "." in fence[2] else label
        elif not ticks:
            label = line.strip() or label
        elif fence and len(fence[1]) >= len(ticks) and not fence[2].strip():
            found.append((label, "\n".join(lines[opened + 1 : number])))
            label = ticks = ""
    return [] if ticks else found


def read_reply(reply: str, shown: Mapping[str, Excerpt]) -> dict[str, Changes]:
    """By path. Nothing at all if one part of the reply cannot be placed."""
    changes: dict[str, Changes] = {}
    for label, code in blocks(reply):
        named = _PATH.search(label)
        paths = [path for path in shown if not named or is_spelled(path, named[1])]
        if not paths:
            return {}
        likeness, path = max((_likeness(shown[path].text, code), path) for path in paths)
        if likeness < _LEAST_LIKENESS and not named:
            continue  # an example of how to call it
        own = _changes(shown[path], code)
        if own is None or (own and path in changes):
            return {}
        changes |= {path: own} if own else {}
    return changes


def _likeness(old: str, new: str) -> float:
    return SequenceMatcher(None, identifiers(old), identifiers(new), autojunk=False).ratio()


def _changes(excerpt: Excerpt, code: str) -> Changes | None:
    """A reply may leave out the docstrings and the context, and does not mean to delete them."""
    first, _, rest = code.partition("\n")
    if excerpt.path.rpartition("/")[2] in first and first not in excerpt.shown:
        code = rest
    described = [
        text.strip()
        for line, text in zip(excerpt.lines, excerpt.shown, strict=True)
        if line.number in excerpt.docstrings
    ]
    if described and described[0][:3] not in code:
        excerpt = excerpt.without_docstrings()
    changes = excerpt.changes(code.strip("\n"))
    return changes and {n: lines for n, lines in changes.items() if lines or n in excerpt.span}
