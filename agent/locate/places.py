"""Rank the functions, and the stretches between them, by how well they fit the clues."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from daft_agent import paths as kinds
from daft_agent.diff import File
from daft_agent.locate.clues import Clues, Focus
from daft_agent.locate.index import rank_files, rank_texts
from daft_agent.repo.git import Repo
from daft_agent.repo.worktree import list_files, read_files
from daft_agent.syntax import Symbol, language, symbols
from daft_agent.words import identifiers, names_path

_FILES_OPENED = 20
_WINDOW_LINES = 30
_CALLERS_FOLLOWED = 3
_CALLEE_SHARE = 0.6


@dataclass(frozen=True)
class Place:
    path: str
    file: File
    lines: range
    symbol: Symbol | None = None
    owner: str = ""
    """The class around it."""
    score: float = 0.0

    @property
    def name(self) -> str:
        return self.symbol.name if self.symbol else ""

    @property
    def text(self) -> str:
        return "".join(self.file.lines[self.lines.start : self.lines.stop])


def find_places(repo: Repo, clues: Clues) -> list[Place]:
    """The places in the likeliest files, best first."""
    query = f"{clues.instruction}\n{clues.failure}\n{clues.context}"
    by_words = rank_files(repo, list_files(repo), query)
    by_words |= {path: by_words.get(path, 0.0) for path in clues.unsaved}
    priors = {path: words + _file_evidence(path, clues) for path, words in by_words.items()}
    best = sorted(filter(clues.allows, priors), key=lambda path: (-priors[path], path))
    opened = read_files(repo.root, best[:_FILES_OPENED])
    opened |= {path: file for path, file in clues.unsaved.items() if path in best[:_FILES_OPENED]}
    places = [place for path, file in opened.items() for place in split_file(path, file)]
    matches = rank_texts([(f"{place.owner} {place.name}", place.text) for place in places], query)
    tested = set(identifiers(clues.failure)) | _names_in_failing_tests(repo, by_words, clues)
    namesakes = Counter(place.name for place in places)
    places = [
        replace(
            place,
            score=priors[place.path]
            + match
            + _evidence(place, clues, tested, namesakes[place.name]),
        )
        for place, match in zip(places, matches, strict=True)
    ]
    places = _follow_calls(places)
    return [place for place in places if _is_in_focus(place, clues.focus)] or places


def _is_in_focus(place: Place, focus: Focus | None) -> bool:
    if focus is None or focus.path != place.path:
        return False
    return focus.lines.start < place.lines.stop and place.lines.start < focus.lines.stop


def _file_evidence(path: str, clues: Clues) -> float:
    named = path in clues.paths or names_path(clues.instruction, path)
    score = 2.0 * named + 1.0 * bool(clues.lines_in(path)) + 1.0 * (path in clues.files_read)
    if kinds.is_test(path) or kinds.is_generated(path):
        return score - (2.0 if named else 4.0)
    return score - (0.0 if named or (language(path) and not kinds.is_docs(path)) else 1.0)


def _evidence(place: Place, clues: Clues, tested: set[str], namesakes: int) -> float:
    in_frame = any(line in place.lines for line in clues.lines_in(place.path))
    score = 1.5 * in_frame + 0.7 * clues.names.get(place.owner, 0.0)
    if place.symbol:
        return (
            score
            + 0.5
            + 2.5 * clues.names.get(place.name, 0.0)
            + 1.2 * (place.name in tested) / namesakes
        )
    assigned = re.findall(
        r"^\s*(?:export |const |let |var )*(\w+)[^=\n(]*=", place.text, re.MULTILINE
    )
    return score + 2.5 * max((clues.names.get(name, 0.0) for name in assigned), default=0.0)


def _names_in_failing_tests(repo: Repo, paths: dict[str, float], clues: Clues) -> set[str]:
    """The identifiers on the lines that lead up to each failure in a test file."""
    tests = [path for path in paths if kinds.is_test(path) and clues.lines_in(path)]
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
    ranked = sorted(places, key=lambda place: -place.score)
    floors: dict[tuple[str, str], float] = {}
    for caller in ranked[:_CALLERS_FOLLOWED]:
        for name in re.findall(r"\b(\w+)\(", caller.text):
            floors.setdefault((caller.path, name), caller.score)
            floors.setdefault(("", name), caller.score * _CALLEE_SHARE)

    def raised(place: Place) -> Place:
        floor = floors.get((place.path, place.name)) or floors.get(("", place.name), 0.0)
        return replace(
            place, score=place.score + _CALLEE_SHARE * max(floor - place.score, 0.0) * bool(floor)
        )

    return sorted(map(raised, ranked), key=lambda place: -place.score)


def split_file(path: str, file: File) -> Iterator[Place]:
    """The file's functions, and the stretches between them."""
    found = symbols(path, file.data)
    classes = [symbol for symbol in found if not symbol.is_function]

    def place(lines: range, symbol: Symbol | None = None) -> Place:
        owners = [each.name for each in classes if lines.start in each.lines]
        return Place(path, file, lines, symbol, owners[-1] if owners else "")

    def between(start: int, stop: int) -> Iterator[Place]:
        for first in range(start, stop, _WINDOW_LINES):
            filled = [
                n for n in range(first, min(first + _WINDOW_LINES, stop)) if file.lines[n].strip()
            ]
            if filled:
                yield place(range(filled[0], filled[-1] + 1))

    position = 0
    for symbol in found:
        if symbol.is_function and symbol.lines.start >= position:
            yield from between(position, symbol.lines.start)
            yield place(symbol.lines, symbol)
            position = symbol.lines.stop
    yield from between(position, len(file.lines))
