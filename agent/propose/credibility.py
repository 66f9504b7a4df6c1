"""With no test to choose for us: does an edit do what the request plainly says?"""

import re

from daft_agent.refactor.request import Request
from daft_agent.words import identifiers

_SIGNATURE = re.compile(r"(?m)^\s*(?:async )?def (\w+)\(((?:[^()]|\([^()]*\))*)\)")
_ABOUT_SIGNATURES = r"param|arg|default|signature|option|flag|accept|take|pass|renam|type|annotat"


def is_credible(request: Request, old: str, new: str, needs: tuple[str, ...] = ()) -> bool:
    """`needs` are names that the new code has to use."""
    words, before = identifiers(new), identifiers(old)
    raised = re.findall(r"\b(?:[Rr]aise|[Tt]hrow) (?:an? )?`?([A-Z]\w+)", request.text)
    if not all(name in words for name in (*needs, *raised)):
        return False
    name = request.parameter
    if name and name not in before and _SIGNATURE.search(old):
        is_declared = any(name in identifiers(listed) for _, listed in _SIGNATURE.findall(new))
        if not is_declared or words.count(name) < 2:
            return False
    if not request.says(r"remov|delet|drop|renam|replac|inlin|merg|split"):
        kept, had = (_parameters(text) for text in (new, old))
        may_change = request.says(_ABOUT_SIGNATURES)
        return all(
            function in kept
            and (names <= kept[function] if may_change else names == kept[function])
            for function, names in had.items()
        )
    return True


def _parameters(text: str) -> dict[str, set[str]]:
    return {
        name: set(re.findall(r"(?:^|,)\s*\**(\w+)\s*(?=[:=,]|$)", listed))
        for name, listed in _SIGNATURE.findall(text)
    }
