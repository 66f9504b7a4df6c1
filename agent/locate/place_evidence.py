"""What speaks for each place in the files that were opened."""

import math
import re
from collections import Counter

from daft_agent.locate.clues import Clues
from daft_agent.locate.index import rank_texts
from daft_agent.locate.places import Place
from daft_agent.locate.ranking import Features
from daft_agent.words import identifiers, name_terms

_ASSIGNED = re.compile(r"^\s*(?:export |const |let |var )*(\w+)[^=\n(]*=", re.MULTILINE)
_PHRASE_WORDS = 4
_UNTRACED = 0.5
"""Code outside functions runs on import, for every test alike."""
_MAX_QUOTED_WORDS = 4000


def place_evidence(places: list[Place], clues: Clues, tested: set[str]) -> list[Features]:
    """`tested` holds the names that the failing test spells."""
    matches = rank_texts([(f"{p.owner} {p.name}", p.text) for p in places], clues.queries)
    namesakes = Counter(place.name for place in places)
    crowding = Counter(place.path for place in places)
    quotes = _phrases(clues.text, _MAX_QUOTED_WORDS)
    in_title, in_request = (set(identifiers(text)) for text in (clues.title, clues.request))
    title_terms = set(clues.queries["title"])
    rows = []
    for place, match in zip(places, matches, strict=True):
        names = [place.name] if place.symbol else _ASSIGNED.findall(place.text)
        # `name = wrap(name)` matters less than the function itself.
        names = [name for name in names if place.symbol or name not in namesakes]
        sureness = {name: clues.names.get(name, 0.0) for name in names}
        parts = [set(name_terms(name)[:-1] or name_terms(name)) for name in names]
        suspects, pointed = clues.suspects.get(place.path, {}), clues.lines_in(place.path)
        suspicion = [suspects[n] for n in place.lines if n in suspects] if suspects else []
        rows.append(
            match
            | {
                "named": max(sureness.values(), default=0.0) / namesakes[place.name] ** 0.5
                if place.symbol
                else 0.0,
                "value named": 0.0 if place.symbol else max(sureness.values(), default=0.0),
                "named in title": max((sureness[n] for n in in_title & {*names}), default=0.0),
                "name in words": max(
                    (len(each & title_terms) ** 2 / (len(each) + 1) for each in parts), default=0.0
                ),
                "owner named": clues.names.get(place.owner, 0.0),
                "owner in title": place.owner in in_title,
                "in traceback": any(line in place.lines for line in pointed),
                "quoted": math.log1p(len(quotes & _phrases(place.text)))
                if match["words"] > 0.2
                else 0.0,
                "function": bool(place.symbol),
                "size": math.log(len(place.lines)) / 3,
                "crowding": math.log(crowding[place.path]) / 3,
                "asked for": max((sureness[n] for n in in_request & {*names}), default=0.0),
                "owner asked for": clues.names.get(place.owner, 0.0) * (place.owner in in_request),
                "spelled by test": (place.name in tested) / namesakes[place.name],
                "suspect": max(
                    suspicion, default=_UNTRACED * bool(clues.suspects and not place.symbol)
                ),
                "never run": bool(clues.suspects and place.symbol and not suspicion),
            }
        )
    return rows


def _phrases(text: str, limit: int | None = None) -> set[tuple[str, ...]]:
    words = identifiers(text)[:limit]
    return set(zip(*(words[start:] for start in range(_PHRASE_WORDS)), strict=False))
