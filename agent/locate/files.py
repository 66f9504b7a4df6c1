"""The files that an instruction is about, each with its likeliest place."""

from typing import NamedTuple

from daft_agent.locate.clues import Clues
from daft_agent.locate.places import find_places
from daft_agent.repo.git import Repo


class Found(NamedTuple):
    path: str
    score: float
    line: int
    name: str
    """The function that starts on that line, if any."""


def find_files(repo: Repo, instruction: str) -> list[Found]:
    """Best first."""
    best: dict[str, Found] = {}
    for place in find_places(repo, Clues(instruction)):
        found = Found(place.path, round(place.score, 3), place.lines.start + 1, place.name)
        best.setdefault(place.path, found)
    return list(best.values())
