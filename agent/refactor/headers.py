"""The first lines of the functions in a piece of code, which no parser would accept alone."""

import re
from typing import NamedTuple

from daft_agent.refactor.lines import indent_of

KEYWORDS = r"(?:export |async |pub )*(?:function|func|fn)"
_HEADER = re.compile(
    rf"(?m)^([ \t]*)((?:{KEYWORDS}|(?:async )?def) [^\n]*?(\w+)\()((?:[^()]|\([^()]*\))*)\)"
)


class Insertion(NamedTuple):
    offset: int
    text: str
    list_offset: int
    """Where the list that it joins starts."""


def without_sequel(old: str, new: str) -> str | None:
    """Up to the end of the last function of `old`, if `new` goes on to examples or other code."""
    headers = _HEADER.findall(old)
    if not headers:
        return None
    indent, opening, *_ = min(reversed(headers), key=lambda each: len(each[0]))
    outside = rf"\n\s*\n[ \t]{{0,{len(indent)}}}[\w#@/]"
    function = re.compile(rf"(?ms)^{indent}{re.escape(opening)}.*?\S(?={outside})")
    found = None if function.search(old) else function.search(new)
    return new[: found.end()] if found else None


def new_parameter(code: str, name: str, spoken: list[str]) -> Insertion | None:
    """What starts the parameter, after the named ones of the function that is spoken of."""
    headers = list(_HEADER.finditer(code))
    header = next((each for each in headers if each[3] in spoken), None) or next(
        iter(headers), None
    )
    if header is None or re.search(rf"\b{name}\b", header[4]):
        return None
    listed = re.split(r"\*\*\w|\.\.\.\w", header[4])[0]
    kept = listed.rstrip(", \t\n")
    is_one_a_line = kept.count("\n") > 1 or re.match(r",\n", listed[len(kept) :])
    gap = "\n" + indent_of(kept.rpartition("\n")[2]) if is_one_a_line else " "
    return Insertion(
        header.start(4) + len(kept), f",{gap}{name}" if kept else name, header.start(4)
    )
