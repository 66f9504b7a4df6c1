"""What one run learns from, in which order, and what it holds out."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from random import Random
from typing import NamedTuple

from daft_agent.finetune.lessons import Lesson, Teacher
from daft_agent.finetune.triples import Triples, require_enough
from daft_agent.triple import Triple

_MIN_HELD_OUT, _MAX_HELD_OUT = 4, 16
_HELD_OUT_SHARE = 1 / 5
_PASSES = 3
_NEW_PER_REPLAYED = 3
_COUNTED = 150
"""With more lessons than this, the time usually runs out first."""


class Course(NamedTuple):
    held_out: list[Triple]
    lessons: Iterable[Lesson]
    size: int | None
    key: str
    """Equal for equal courses, so that a stopped run is resumed only on its own."""


def from_store(triples: Triples, ids: Sequence[int], learned: set[int], teacher: Teacher) -> Course:
    """`ids` are newest first. The newest are held out; those `learned` before are replayed."""
    judged = Teacher(teacher.tokenizer)
    enough = int(_MAX_HELD_OUT / _HELD_OUT_SHARE)
    usable = [each.triple for each in islice(judged.lessons(triples.load(ids)), enough)]
    require_enough(len(usable), judged.skipped + triples.unloadable)
    held_out = usable[: _held_out_count(len(usable))]
    rest = ids[ids.index(held_out[-1].id or 0) + 1 :]
    old = [each for each in rest if each in learned]
    Random(0).shuffle(old)
    new = [each for each in rest if each not in learned]
    groups = zip_longest(*[iter(new)] * _NEW_PER_REPLAYED, old)
    order = [each for group in groups for each in group if each is not None]
    lessons = teacher.lessons(triples.load(order))
    first = list(islice(lessons, _COUNTED))
    if len(first) == _COUNTED:
        return Course(held_out, chain(first, lessons), None, _digest(order))
    passes = [each for n in range(_PASSES) for each in Random(n).sample(first, len(first))]
    return Course(held_out, passes, len(passes), _digest(order))


def from_stream(stream: Iterator[Triple], teacher: Teacher, key: object) -> Course:
    """One pass. The first triples are held out, with no later one that changes the same lines."""
    judged = Teacher(teacher.tokenizer)
    enough = int(_MAX_HELD_OUT / _HELD_OUT_SHARE)
    usable = [each.triple for each in islice(judged.lessons(stream), enough)]
    require_enough(len(usable), judged.skipped + teacher.skipped)
    teacher.skipped.update(judged.skipped)
    count = _held_out_count(len(usable))
    seen = {place for triple in usable[:count] for place in _places(triple)}
    rest = (each for each in chain(usable[count:], stream) if seen.isdisjoint(_places(each)))
    return Course(usable[:count], teacher.lessons(rest), None, _digest(key))


def _places(triple: Triple) -> set[tuple[str, str]]:
    lines = (
        (change.path, line)
        for change in triple.patch.files
        for hunk in change.hunks
        for line in hunk.new
    )
    return {(path, line) for path, line in lines if len(line.strip()) > 20}


def _held_out_count(usable: int) -> int:
    return max(int(usable * _HELD_OUT_SHARE), _MIN_HELD_OUT)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()
