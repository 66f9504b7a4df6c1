"""Rank files, open the best, and rank the places in them."""

import heapq
import math
import re
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from daft_agent import paths as kinds
from daft_agent.locate.clues import Clues, Focus
from daft_agent.locate.file_evidence import file_evidence
from daft_agent.locate.index import with_index
from daft_agent.locate.place_evidence import place_evidence
from daft_agent.locate.places import Place, split_file
from daft_agent.locate.ranking import WITH_COVERAGE, Features, Ranking, score, shipped
from daft_agent.repo.git import Repo
from daft_agent.repo.worktree import list_files, read_files
from daft_agent.store import past_edits
from daft_agent.words import identifiers

FILES_OPENED = 12
_CALLERS_FOLLOWED = 3
_CALLEE_SHARE = 0.6
_OTHER_FILE_COST = 2.0


class Survey(NamedTuple):
    files: dict[str, Features]
    places: list[Place]
    evidence: list[Features]
    """For each place."""


class Found(NamedTuple):
    path: str
    score: float
    """The chance that the edit belongs in this file."""
    line: int
    name: str
    """The function that starts on that line, if any."""


def survey(repo: Repo, clues: Clues, ranking: Ranking, opened: int = FILES_OPENED) -> Survey:
    paths = list_files(repo)
    files = with_index(repo, paths, partial(file_evidence, clues=clues, past=past_edits(repo)))
    best = heapq.nlargest(opened, sorted(files), key=lambda path: score(ranking.files, files[path]))
    texts = {**read_files(repo.root, best), **clues.unsaved}
    places = [place for path in best if path in texts for place in split_file(path, texts[path])]
    tested = set(identifiers(clues.failure)) | _names_in_failing_tests(repo, paths, clues)
    return Survey(files, places, place_evidence(places, clues, tested))


def ranked(found: Survey, ranking: Ranking) -> list[Place]:
    priors = {path: score(ranking.files, each) for path, each in found.files.items()}
    is_covered = any(each["suspect"] for each in found.evidence)
    places = []
    for place, each in zip(found.places, found.evidence, strict=True):
        odds = score(ranking.places, {**each, "file": priors[place.path]})
        odds = score(WITH_COVERAGE, {**each, "without coverage": odds}) if is_covered else odds
        places.append(replace(place, score=odds))
    return sorted(places, key=lambda place: -place.score)


def find_places(repo: Repo, clues: Clues) -> list[Place]:
    """The places in the likeliest files, best first."""
    places = ranked(survey(repo, clues, shipped()), shipped())
    places = _follow_calls(places) if clues.failure and not clues.suspects else places
    return [place for place in places if _is_in_focus(place, clues.focus)] or places


def by_file(places: list[Place]) -> list[Found]:
    """Best first, each with its likeliest place."""
    chances = [math.exp(place.score - places[0].score) for place in places]
    total, best = sum(chances), dict[str, Found]()
    for place, chance in zip(places, chances, strict=True):
        found = best.get(place.path) or Found(place.path, 0.0, place.lines.start + 1, place.name)
        best[place.path] = found._replace(score=found.score + chance / total)
    return sorted(best.values(), key=lambda found: -found.score)


def find_files(repo: Repo, instruction: str) -> list[Found]:
    """The files that an instruction is about, best first."""
    return by_file(find_places(repo, Clues(instruction)))


def _is_in_focus(place: Place, focus: Focus | None) -> bool:
    if focus is None or focus.path != place.path:
        return False
    return focus.lines.start < place.lines.stop and place.lines.start < focus.lines.stop


def _names_in_failing_tests(repo: Repo, paths: list[str], clues: Clues) -> set[str]:
    """The identifiers on the lines that lead up to each failure in a test file."""
    tests = [path for path in paths if clues.lines_in(path) and kinds.is_test(path)]
    return {
        name
        for path, file in read_files(repo.root, tests).items()
        for place in split_file(path, file)
        for line in clues.lines_in(path)
        if line in place.lines
        for name in identifiers("".join(file.lines[place.lines.start : line + 1]))
    }


def _follow_calls(places: list[Place]) -> list[Place]:
    """The bug is often one call below the function that is blamed."""
    floors: dict[tuple[str, str], float] = {}
    for caller in places[:_CALLERS_FOLLOWED]:
        for name in re.findall(r"\b(\w+)\(", caller.text):
            floors.setdefault((caller.path, name), caller.score)
            floors.setdefault(("", name), caller.score - _OTHER_FILE_COST)

    def raised(place: Place) -> Place:
        floor = floors.get((place.path, place.name), floors.get(("", place.name), place.score))
        return replace(place, score=place.score + _CALLEE_SHARE * max(floor - place.score, 0.0))

    return sorted(map(raised, places), key=lambda place: -place.score)
