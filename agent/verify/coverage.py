"""Rank lines by how much more the failing tests run them than the passing ones. Python only."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from daft_agent.paths import is_test

_MAX_BYTES = 2**26


def read_suspects(trace: Path, failed: Collection[str]) -> dict[str, dict[int, float]]:
    """Ochiai's measure, scaled so that the best line has 1. With no `failed`, the whole run did."""
    by_test = _read(trace)
    # pytest reports a test from the working folder, and names it from its root folder.
    names = {test.rpartition("/")[2] for test in failed}
    failing = [
        lines for test, lines in by_test.items() if not failed or test.rpartition("/")[2] in names
    ]
    in_failing = Counter(line for lines in failing for line in lines if not is_test(line[0]))
    in_any = Counter(line for lines in by_test.values() for line in lines)
    scores = {line: count / math.sqrt(in_any[line]) for line, count in in_failing.items()}
    best = max(scores.values(), default=1.0)
    suspects: dict[str, dict[int, float]] = {}
    for (path, number), score in scores.items():
        suspects.setdefault(path, {})[number - 1] = score / best
    return suspects


def _read(trace: Path) -> dict[str, set[tuple[str, int]]]:
    """The tests wrote this file, so it may hold anything."""
    by_test: dict[str, set[tuple[str, int]]] = defaultdict(set)
    if trace.is_file():
        with trace.open("rb") as stream:
            for record in stream.read(_MAX_BYTES).splitlines():
                with suppress(ValueError, TypeError):
                    test, lines = json.loads(record)
                    by_test[str(test)].update((str(path), int(line)) for path, line in lines)
    return by_test
