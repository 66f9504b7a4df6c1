"""Take out of a model's edit what a short request gives no ground for."""

import re
from itertools import groupby

from daft_agent.propose.credibility import ABOUT_SIGNATURES, may_define
from daft_agent.propose.excerpt import Excerpt
from daft_agent.refactor.lines import Changes, bare
from daft_agent.refactor.request import Request
from daft_agent.words import identifiers, name_terms

_HEADER = re.compile(r"\s*(?:export |async |pub )*(?:function|func|fn) ")
_RETURN_TYPE = re.compile(r"\) *->.*:$")


def trimmed(
    changes: Changes, excerpt: Excerpt, request: Request | None, promised: tuple[str, ...]
) -> Changes:
    for name in promised:
        changes = {number: _without_definition(name, lines) for number, lines in changes.items()}
    if not (request and request.text):
        return changes
    last = excerpt.span[-1]
    if last in changes and excerpt.shown[-1][:1].isspace() and not may_define(request):
        changes = {**changes, last: _without_sequel(changes[last])}
    if request.parameter:
        changes = _runs_that_name(request.parameter, changes)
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


def _without_sequel(lines: tuple[str, ...]) -> tuple[str, ...]:
    """The end of a function, without the examples and other functions that a model goes on to."""
    for number, line in enumerate(lines[1:], 1):
        if re.match(r"[\w#@]", line) and not lines[number - 1].strip():
            return tuple("\n".join(lines[:number]).rstrip().split("\n"))
    return lines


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
