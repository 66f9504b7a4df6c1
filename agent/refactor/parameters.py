"""Make a parameter of a literal in a Python function."""

import ast
import re

from daft_agent.diff import File, to_bytes
from daft_agent.locate.places import Place
from daft_agent.refactor.headers import new_parameter
from daft_agent.refactor.imports import stays_sound
from daft_agent.refactor.lines import offset_of, spliced
from daft_agent.refactor.request import Request
from daft_agent.refactor.values import spot_of
from daft_agent.syntax import language, parse_python, parses
from daft_agent.words import identifiers

_REPLACING = r"instead of|in place of|rather than|hard.?coded|replac|configurable|can be changed"
_MORE = (
    r"\b(?:None|if|when|unless|only|raise|also|then)\b|default\w* (?:to|is) (?!true|false)[a-z_]"
)
"""The request wants another default, or logic too."""
_COMMON = re.compile(r"-?[012](?:\.0)?|['\"]\s*['\"]|True|False")
"""A function may hold one of these for any other reason."""


def literal_as_parameter(request: Request, place: Place) -> File | None:
    """None unless the request gives one value, and the function's body holds it once."""
    name, values = request.parameter, {each[0] for each in request.literals}
    if not name or len(values) != 1 or request.says(_MORE) or not _can_take(request, place, name):
        return None
    spot = spot_of(request, place)
    if spot is None:
        return None
    value = spot.found[0]
    if _COMMON.fullmatch(value) and spot.label != name and not request.says(_REPLACING):
        return None
    new = _declared(spot.replaced(name), place, name, value, not request.says(r"\brequired\b"))
    return new if new and stays_sound(place.path, place.file, new) else None


def _can_take(request: Request, place: Place, name: str) -> bool:
    spoken = place.owner if place.name == "__init__" else place.name
    if not (language(place.path) == "python" and spoken in identifiers(request.text)):
        return False
    if not parses(place.path, place.file.data):
        return False
    variables = {
        node.id
        for node in ast.walk(parse_python(place.file.data))
        if isinstance(node, ast.Name) and node.lineno - 1 in place.lines
    }
    # A function that calls itself would have to pass the parameter on.
    return name not in variables and place.code.count(f"{place.name}(") == 1


def _declared(file: File, place: Place, name: str, value: str, has_default: bool) -> File | None:
    code = "".join(file.lines[place.lines.start : place.lines.stop])
    added = new_parameter(code, name, [place.name])
    if added is None:
        return None
    text, rest = added.text, code[added.offset :]
    if is_typed := ":" in code[added.list_offset : added.offset] or re.match(r"\) *->", rest):
        text += f": {type(ast.literal_eval(value)).__name__}"
    if has_default:
        text += f" = {value}" if is_typed else f"={value}"
    offset = offset_of(file, place.lines.start) + len(to_bytes(code[: added.offset]))
    return spliced(file, {(offset, offset): to_bytes(text + ", " * rest.startswith("*"))})
