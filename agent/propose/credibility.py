"""With no test to choose for us: does an edit do what the request plainly says, and no more?"""

import re
from collections import Counter

from daft_agent.refactor.request import Request
from daft_agent.words import identifiers

_SIGNATURE = re.compile(
    r"(?m)^[ \t]*(?:async )?def (\w+)\(((?:[^()]|\([^()]*\))*)\)(?: *->[^:\n]+)?"
)
ABOUT_SIGNATURES = (
    r"param|arg|default|signature|option|flag|accept|take|pass|type|annotat|export|async"
)
_ABOUT_DEFINITIONS = (
    r"\b(?:helper|extract|split|(?:an?|new|own) (?:\w+ )?(?:function|method|class))"
)
_ADDING = r"\b(?:add|write|implement|handle|return|raise|accept|check)\b"
_RESHAPING = r"remov|delet|drop|renam|inlin|merg"


def is_credible(request: Request, old: str, new: str) -> bool:
    """For a long issue the request is empty, and only what no issue would ask for is refused."""
    words, old_lines, new_lines = identifiers(new), set(old.split("\n")), set(new.split("\n"))
    raised = re.findall(r"\b(?:[Rr]aise|[Tt]hrow) (?:an? )?`?([A-Z]\w+)", request.text)
    if not all(name in words for name in raised):
        return False
    if request.says(_RESHAPING):
        return True
    had, has = _SIGNATURE.findall(old), _SIGNATURE.findall(new)
    before, after = (Counter(name for name, _ in each) for each in (had, has))
    only_imports = all(re.match(r"import |from |$", line) for line in old_lines ^ new_lines)
    if before - after or (
        only_imports
        and old_lines != new_lines
        and not request.says("import|export|defined|NameError")
    ):
        return False
    if "return" in identifiers(old) and not {"return", "yield"}.intersection(words):
        return False
    if not request.text:
        return True
    if (new_lines < old_lines and request.says(_ADDING)) or (
        after - before and not may_define(request)
    ):
        return False
    if _only_dresses_signatures(old, new) and not request.says(ABOUT_SIGNATURES):
        return False
    lost, gained = (
        {*_parameters(had)} - {*_parameters(has)},
        {*_parameters(has)} - {*_parameters(had)},
    )
    if (name := request.parameter) and name not in identifiers(old):
        is_declared = not has or name in {each for _, each in gained}
        return is_declared and not lost and words.count(name) > 1
    return not lost and (not gained or request.says(ABOUT_SIGNATURES) or may_define(request))


def may_define(request: Request) -> bool:
    return bool(request.definition) or request.says(_ABOUT_DEFINITIONS)


def _only_dresses_signatures(old: str, new: str) -> bool:
    """Whether it only changes annotations and adds defaults, which no call would notice."""
    had, has = _SIGNATURE.findall(old), _SIGNATURE.findall(new)
    before, after = (
        {value for _, listed in each for value in re.findall(r"= *([^,]+)", listed)}
        for each in (had, has)
    )
    return (
        bool(had)
        and _SIGNATURE.sub("", old) == _SIGNATURE.sub("", new)
        and _parameters(had) == _parameters(has)
        and before <= after
    )


def _parameters(signatures: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return [
        (function, name)
        for function, listed in signatures
        for name in re.findall(r"(?:^|,)\s*\**(\w+)\s*(?=[:=,]|$)", re.sub(r"\[[^]]*]", "", listed))
    ]
