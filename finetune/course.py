"""What one run learns from, in which order, and what it holds out."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from random import Random
from typing import NamedTuple

from daft_agent.finetune.lessons import Lesson, Teacher
from daft_agent.finetune.starter import injected
from daft_agent.finetune.triples import Triples, require_enough
from daft_agent.triple import Triple

_MIN_HELD_OUT, _MAX_HELD_OUT = 4, 16
_HELD_OUT_SHARE = 1 / 5
_PASSES = 3
_NEW_PER_REPLAYED = 3
_OWN_PER_GROUP, _BUGS_PER_GROUP = 6, 2
_COUNTED = 150
"""With more lessons than this, the time usually runs out first."""


class Course(NamedTuple):
    held_out: list[Triple]
    lessons: Iterable[Lesson]
    size: int | None
    key: str
    """Equal for equal courses, so that a stopped run is resumed only on its own."""


def from_store(triples: Triples, ids: Sequence[int], learned: set[int], teacher: Teacher) -> Course:
    """`ids` are newest first. The newest are held out; those `learned` before are replayed.

    Bugs injected into the repository's own functions are mixed in, to keep up general repair.
    """
    held_out, _ = _hold_out(triples.load(ids), Teacher(teacher.tokenizer), triples.unloadable)
    triples.unloadable.clear()  # they are counted again below
    rest = ids[ids.index(held_out[-1].id or 0) + 1 :]
    old = [each for each in rest if each in learned]
    Random(0).shuffle(old)
    new = [each for each in rest if each not in learned]
    groups = zip_longest(*[iter(new)] * _NEW_PER_REPLAYED, old)
    order = [each for group in groups for each in group if each is not None]
    own = teacher.lessons(triples.load(order))
    first = list(islice(own, _COUNTED))
    if are_few := len(first) < _COUNTED:
        first = [each for n in range(_PASSES) for each in Random(n).sample(first, len(first))]
    bugs = injected([triples.repo], Random(0), _BUGS_PER_GROUP)
    lessons = _mixed(
        chain(first, own), teacher.lessons(_apart(chain.from_iterable(bugs), held_out))
    )
    whole = list(lessons) if are_few else None
    return Course(held_out, whole or lessons, len(whole) if whole else None, _digest(order))


def from_stream(stream: Iterator[Triple], teacher: Teacher, key: object) -> Course:
    """One pass. The first triples are held out."""
    judged = Teacher(teacher.tokenizer)
    held_out, others = _hold_out(stream, judged, teacher.skipped)
    teacher.skipped.update(judged.skipped)
    lessons = teacher.lessons(_apart(chain(others, stream), held_out))
    return Course(held_out, lessons, None, _digest(key))


def _hold_out(
    stream: Iterator[Triple], teacher: Teacher, skipped: Counter[str]
) -> tuple[list[Triple], list[Triple]]:
    """The first usable triples, and the others that were read to tell how many to take."""
    enough = int(_MAX_HELD_OUT / _HELD_OUT_SHARE)
    usable = [each.triple for each in islice(teacher.lessons(stream), enough)]
    require_enough(len(usable), teacher.skipped + skipped)
    count = max(int(len(usable) * _HELD_OUT_SHARE), _MIN_HELD_OUT)
    return usable[:count], usable[count:]


def _mixed(own: Iterator[Lesson], bugs: Iterator[Lesson]) -> Iterator[Lesson]:
    while group := list(islice(own, _OWN_PER_GROUP)):
        yield from chain(group, islice(bugs, _BUGS_PER_GROUP))


def _apart(stream: Iterable[Triple], held_out: list[Triple]) -> Iterator[Triple]:
    """Without the triples that share a line of their diffs with one that is held out."""
    seen = {place for triple in held_out for place in _places(triple)}
    return (each for each in stream if seen.isdisjoint(_places(each)))


def _places(triple: Triple) -> set[tuple[str, str]]:
    lines = (
        (change.path, line)
        for change in triple.patch.files
        for hunk in change.hunks
        for line in hunk.new
    )
    return {(path, line) for path, line in lines if len(line.strip()) > 20}


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()
