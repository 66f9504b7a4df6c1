"""Choose what the model reads, under hard caps: on a CPU, reading is most of the time."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from daft_agent.guard.intent import Intent
from daft_agent.locate.clues import Clues
from daft_agent.locate.places import Place
from daft_agent.propose.excerpt import Excerpt, Line
from daft_agent.syntax import symbols
from daft_agent.words import identifiers, terms

CODE_TOKENS = 640
INSTRUCTION_TOKENS = 320
_DOCSTRING_TOKENS = 200
_SUMMARY_TOKENS = 50
"""Enough of a docstring when the request itself says what the code should do."""
_COMPANY_TOKENS = 360
"""Further places join an excerpt only while it stays below this."""
_COMPANY_MARGIN = 0.8
_MAX_IMPORTS = 4
_SIDE_LINE_WEIGHT = -4.0
_FRAME_WEIGHT = 1.0
_COVERAGE_WEIGHT = 2.5

Count = Callable[[str], int]


def frame(
    places: list[Place], clues: Clues, intent: Intent, count: Count, cap: int
) -> Iterator[Excerpt]:
    """Excerpts of at most `cap` tokens, best first. Places of one file and like rank share one."""
    left = list(places)
    prose = _DOCSTRING_TOKENS if clues.failure or intent.fault else _SUMMARY_TOKENS
    while left:
        first = left.pop(0)
        group, numbers = [first], _numbers(first, intent, count, prose)
        if _size(first, numbers, count) > cap:
            for window in _windows(first, numbers, clues, intent, count, cap):
                yield _excerpt(group, window, _line_weights(group, clues), intent)
            continue
        for other in [place for place in left if place.path == first.path]:
            if other.score >= first.score - _COMPANY_MARGIN:
                joined = numbers | _numbers(other, intent, count, prose)
                if _size(first, joined, count) <= min(_COMPANY_TOKENS, cap):
                    group, numbers = [*group, other], joined
                    left.remove(other)
        with_context = numbers | _context(group)
        fits = _size(first, with_context, count) <= cap
        yield _excerpt(
            group, with_context if fits else numbers, _line_weights(group, clues), intent
        )


def frame_lines(
    places: list[Place], needed: set[int], intent: Intent, count: Count, cap: int
) -> Excerpt | None:
    """The places of one file as `frame` shows them, less the lines farthest from `needed`.

    None if the needed lines alone are over the cap.
    """
    first = places[0]
    numbers = needed.union(*(_numbers(place, intent, count) for place in places))
    if _size(first, numbers | _context(places), count) <= cap:
        numbers |= _context(places)
    elif _size(first, numbers, count) > cap:
        nearest = sorted(numbers, key=lambda n: min(abs(n - other) for other in needed))
        sizes = accumulate(count(first.file.lines[n]) for n in nearest[:cap])
        numbers = {n for n, size in zip(nearest, sizes, strict=False) if size <= cap}
    return _excerpt(places, numbers, {}, intent) if needed <= numbers else None


def narrow(text: str, about: str, count: Count, cap: int) -> str:
    """`text` within `cap` tokens: its first line, and the lines that say most about the code."""
    if count(text) <= cap:
        return text
    lines = [part for line in text.splitlines() for part in textwrap.wrap(line, cap)]
    wanted = set(terms(about))
    order = sorted(
        range(len(lines)), key=lambda n: (n > 0, -len(wanted.intersection(terms(lines[n]))))
    )
    sizes = accumulate(count(lines[n]) + 1 for n in order[:cap])
    return "\n".join(
        lines[n] for n in sorted(n for n, size in zip(order, sizes, strict=False) if size <= cap)
    )


def _size(place: Place, numbers: Iterable[int], count: Count) -> int:
    return count("".join(place.file.lines[n] for n in sorted(numbers)))


def _numbers(place: Place, intent: Intent, count: Count, cap: int = _DOCSTRING_TOKENS) -> set[int]:
    """The place's lines, with only the start and the last line of a long docstring."""
    docstring = _docstring(place, intent)[:-1]
    sizes = accumulate(count(place.file.lines[n].strip()) + 1 for n in docstring)
    too_long = [n for n, size in zip(docstring, sizes, strict=True) if size > cap]
    return set(place.lines) - set(too_long) | set(docstring[:1])


def _docstring(place: Place, intent: Intent) -> range:
    return place.symbol.docstring if place.symbol and not intent.prose else range(0)


def _context(group: list[Place]) -> set[int]:
    """The imports that the places use, and the first lines of their classes."""
    lines = group[0].file.lines
    used = set(identifiers("".join(place.text for place in group))) - {"import", "from", "as"}
    imports = [
        number
        for number, line in enumerate(lines[: min(place.lines.start for place in group)])
        if re.match(r"(?:import|from) [^(\\{]*$", line)
        and used & set(identifiers(line.partition("import")[2]))
    ]
    owners = [
        next((n for n in owner.lines if owner.name in lines[n]), owner.lines.start)
        for owner in symbols(group[0].path, group[0].file.data)
        if any(place.owner == owner.name and place.lines.start in owner.lines for place in group)
    ]
    return {*imports[:_MAX_IMPORTS], *owners}


def _windows(
    place: Place, numbers: set[int], clues: Clues, intent: Intent, count: Count, cap: int
) -> list[set[int]]:
    """Parts of a place that is too long, those that the clues point at first."""
    windows: list[set[int]] = [set()]
    room = cap
    for number in sorted(numbers):
        size = count(place.file.lines[number])
        if size > room:
            windows.append(set())
            room = cap
        if size <= room:
            windows[-1].add(number)
            room -= size

    def fit(window: set[int]) -> tuple[float, bool, int]:
        run = clues.suspects.get(place.path, {})
        words = terms("".join(place.file.lines[n] for n in window))
        return (
            max(run.get(n, 0.0) for n in window),
            not window.isdisjoint(clues.lines_in(place.path)),
            len(intent.terms.intersection(words)),
        )

    return sorted(filter(None, windows), key=fit, reverse=True)


def _line_weights(group: list[Place], clues: Clues) -> dict[int, float]:
    """For lines in a traceback, and against those that the failing tests hardly run."""
    run, framed = clues.suspects.get(group[0].path, {}), set(clues.lines_in(group[0].path))
    numbers = [n for place in group for n in place.lines]
    weights = {n: _FRAME_WEIGHT * (n in framed) for n in numbers}
    best = max((run[n] for n in numbers if n in run), default=0.0)
    for n in numbers if best else ():
        # What is missing goes next to a line that ran.
        near = max(run.get(each, 0.0) for each in (n - 1, n, n + 1))
        weights[n] += _COVERAGE_WEIGHT * (near / best - 1)
    return weights


def _excerpt(
    group: list[Place], numbers: set[int], extra: dict[int, float], intent: Intent
) -> Excerpt:
    first = group[0]
    docstrings = frozenset(n for place in group for n in _docstring(place, intent))
    weights = {n: place.score - first.score for place in group for n in place.lines}
    lines: list[Line] = []
    previous: int | None = None
    for number in sorted(numbers):
        gap = range(number if previous is None else previous + 1, number)
        if gap and not any(first.file.lines[n].strip() for n in gap):
            lines += [Line(n) for n in gap[:2]]
        elif gap and number not in docstrings:
            lines.append(Line(None))
        weight = weights.get(number, _SIDE_LINE_WEIGHT) + extra.get(number, 0.0)
        lines.append(Line(number, weight))
        previous = number
    names = ", ".join(place.name for place in group if place.name)
    title = f"{first.path}: {names or f'line {min(numbers) + 1}'}"
    span = range(min(weights), max(weights) + 1)
    return Excerpt(first.path, first.file, tuple(lines), span, docstrings, first.score, title)
