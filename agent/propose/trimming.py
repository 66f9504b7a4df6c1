"""Take out of a model's edit what a short request gives no ground for."""

import re
from itertools import groupby

from daft_agent.propose.credibility import ABOUT_SIGNATURES, may_define
from daft_agent.propose.excerpt import Excerpt
from daft_agent.refactor.headers import KEYWORDS, without_sequel
from daft_agent.refactor.lines import Changes, bare
from daft_agent.refactor.request import LITERAL, Request
from daft_agent.words import identifiers, name_terms

_HEADER = re.compile(rf"\s*{KEYWORDS} ")
_RETURN_TYPE = re.compile(r"\) *->.*:$")


def trimmed(
    changes: Changes, excerpt: Excerpt, request: Request | None, promised: tuple[str, ...]
) -> Changes:
    for name in promised:
        changes = {number: _without_definition(name, lines) for number, lines in changes.items()}
    if not (request and request.text):
        return changes
    cut = stays_inside(request) and without_sequel(excerpt.text, excerpt.text_after(changes))
    if cut:
        shown = {line.number for line in excerpt.lines}
        changes = {n: each for n, each in changes.items() if n not in shown} | {
            **(excerpt.changes(cut) or {})
        }
    if request.parameter:
        changes = _runs_that_name(request.parameter, changes)
    if request.parameter and request.says(r"\b(?:required|mandatory)\b"):
        changes = _without_default(request.parameter, changes)
    if request.new_value:
        changes = _lines_spoken_of(request, changes)
    if not (request.says(ABOUT_SIGNATURES) or may_define(request)):
        changes = {
            number: lines
            for number, lines in changes.items()
            if len(lines) != 1 or not _HEADER.match(excerpt.file.lines[number])
        }
    may_retype = request.says(r"\btyp|annotat|hint")
    return {
        number: lines
        for number, lines in changes.items()
        if not _is_as_before(bare(excerpt.file.lines[number]), lines, may_retype)
    }


def _without_definition(name: str, lines: tuple[str, ...]) -> tuple[str, ...]:
    """The model's own definition of a new constant would be in the wrong place."""
    defines = re.compile(rf"\s*(?:const )?{name}(?:: \w+)? = ")
    if not any(map(defines.match, lines)):
        return lines
    return tuple(line for line in lines if line.strip() and not defines.match(line))


def stays_inside(request: Request | None) -> bool:
    """Whether nothing that follows the last function can be part of the answer."""
    return bool(request and request.text and not may_define(request))


def _without_default(name: str, changes: Changes) -> Changes:
    """The first line that gives the name a value is the signature."""
    default = re.compile(rf"\b({name}(?:: [^=,]+?)?) ?= ?(?:{LITERAL}|None)(?=[,)])")
    for number, lines in sorted(changes.items()):
        if any(map(default.search, lines)):
            return {**changes, number: tuple(default.sub(r"\1", line) for line in lines)}
    return changes


def _runs_that_name(name: str, changes: Changes) -> Changes:
    """A lone changed line that does not use a new parameter is a slip made while copying."""
    neighbours = groupby(enumerate(sorted(changes)), key=lambda each: each[1] - each[0])
    runs = [[number for _, number in run] for _, run in neighbours]
    slips = {
        run[0]
        for run in runs
        if len(run) == len(changes[run[0]]) == 1 and name not in identifiers(changes[run[0]][0])
    }
    return {number: lines for number, lines in changes.items() if number not in slips}


def _lines_spoken_of(request: Request, changes: Changes) -> Changes:
    """Asked to change one value, a model may change its neighbours too."""
    spoken = {name for name in identifiers(request.text) if len(name_terms(name)) > 1}
    named = {n: lines for n, lines in changes.items() if spoken & {*identifiers(" ".join(lines))}}
    return named if named and all(len(lines) == 1 for lines in changes.values()) else changes


def _is_as_before(old: str, lines: tuple[str, ...], may_retype: bool) -> bool:
    if len(lines) != 1 or may_retype or _RETURN_TYPE.search(old):
        return lines == (old,)
    return old in (lines[0], _RETURN_TYPE.sub("):", lines[0]))
