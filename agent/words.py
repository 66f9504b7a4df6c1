"""Words and identifiers, as locating and the guard compare them."""

import re
from collections import Counter
from functools import lru_cache

from daft_agent.paths import is_spelled

_IDENTIFIER = re.compile(r"[^\W\d]\w*")
_ONLY_WORDS = bytes(n if n > 127 or chr(n).isalnum() or chr(n) == "_" else 32 for n in range(256))
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\dA-Za-z_]+")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|(?<!s)s|e)$")
STOP_WORDS = frozenset(
    """a about add after all also an and any are as at be because been before bug but by can class
    const could def do does elif else err false fix for from func function get has have how i if
    import in instead into is it its let make may more new nil no none not now null of on one only
    or our out return returns self should so some such than that the their them then there these
    they this to true up use used using var was we were what when where which while will with
    would you""".split()  # noqa: SIM905
)


def identifiers(text: str) -> list[str]:
    return _IDENTIFIER.findall(text)


def count_identifiers(data: bytes) -> Counter[str]:
    """For whole files: several times faster than a regular expression."""
    words = Counter(data.translate(_ONLY_WORDS).decode(errors="ignore").split())
    return Counter({word: count for word, count in words.items() if not word[0].isdigit()})


def terms(text: str) -> list[str]:
    """The stemmed parts of each identifier, and each compound identifier whole."""
    return [term for name in identifiers(text) for term in name_terms(name)]


@lru_cache(maxsize=2**17)
def name_terms(name: str) -> tuple[str, ...]:
    parts = [part.lower() for part in _PART.findall(name)]
    stems = [_ENDING.sub("", part) for part in parts if len(part) > 1 and part not in STOP_WORDS]
    return (*stems, "".join(parts)) if len(parts) > 1 else tuple(stems)


def names_path(text: str, path: str) -> bool:
    """Whether `text` spells the file's name, with no folder that the path does not have."""
    name = path.rpartition("/")[2]
    if name not in text:
        return False
    for found in re.finditer(
        rf"((?<![\w./\\-])[\w./\\-]*[/\\]|(?<![\w./\\-])){re.escape(name)}(?!\.?[\w/])", text
    ):
        if is_spelled(path, found[0]):
            return "." in name or "/" in found[0] or not name.islower()
    return False
