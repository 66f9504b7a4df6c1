"""Replace Python's mutable default arguments with None."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from daft_agent.diff import File, to_bytes
from daft_agent.locate.places import Place
from daft_agent.refactor.lines import indent_of, inserted, offset_of, spliced
from daft_agent.syntax import language, parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_MUTABLE = re.compile(r"[\[{].*|(?:\w+\.)?(?:list|dict|set|deque|defaultdict|Counter)\(.*\)")


def without_mutable_defaults(place: Place) -> File | None:
    if not (place.symbol and language(place.path) == "python"):
        return None
    function = _function(place)
    parameters, body = (function.child_by_field_name(name) for name in ("parameters", "body"))
    assert parameters and body
    statements = [
        each for each in body.named_children if each.start_point[0] not in place.symbol.docstring
    ]
    if not statements or body.start_point[0] == parameters.end_point[0]:
        return None
    indent = indent_of(place.file.lines[statements[0].start_point[0]])
    step = indent.removeprefix(indent_of(place.file.lines[function.start_point[0]]))
    spans, lines = {}, []
    for parameter in parameters.named_children:
        value, kind = (parameter.child_by_field_name(name) for name in ("value", "type"))
        if value and _MUTABLE.fullmatch(text_of(value)):
            name = text_of(parameter.named_child(0))
            lines += [f"{indent}if {name} is None:", f"{indent}{step}{name} = {text_of(value)}"]
            spans[value.byte_range] = b"None"
            if kind and not re.search("None|Optional|Any|[\"']", text_of(kind)):
                spans[kind.byte_range] = to_bytes(_or_none(text_of(kind), place.file))
    if not lines:
        return None
    start = place.symbol.docstring.stop or _end_of_header(function) + 1
    return inserted(spliced(place.file, spans), start, lines)


def _function(place: Place) -> Node:
    start = offset_of(place.file, place.lines.start)
    header = re.compile(rb"\bdef\s").search(place.file.data, start)
    assert header
    keyword = parse(place.path, place.file.data).descendant_for_byte_range(
        header.start(), header.start() + 3
    )
    assert keyword and keyword.parent
    return keyword.parent


def _end_of_header(function: Node) -> int:
    return next(child.start_point[0] for child in function.children if child.type == ":")


def _or_none(annotation: str, file: File) -> str:
    return f"Optional[{annotation}]" if b" Optional[" in file.data else f"{annotation} | None"
