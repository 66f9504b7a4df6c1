"""Turn evidence into scores: log odds, by weights that were fitted on issues and commits."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

Features = dict[str, float]
SHIPPED = Path(__file__).resolve().parent.parent / "data" / "locate.json"


class Ranking(NamedTuple):
    files: Mapping[str, float]
    places: Mapping[str, float]


# Histories hold no test runs, no accepted edits, and few requests that say just where to look.
BY_HAND = Ranking(
    files={
        "asked for": 5.0, "generated": -4.0, "like past edits": 1.0, "opened by test": 1.0,
        "suspect": 2.0,
    },
    places={
        "asked for": 2.5, "owner asked for": 1.0, "spelled by test": 1.5, "suspect": 0.0,
        "never run": 0.0,
    },
)  # fmt: skip
# Where there is coverage it says more than words do. Fitted on 47 injected bugs, but for "asked".
WITH_COVERAGE = {
    "without coverage": 0.36, "suspect": 9.0, "never run": -1.2, "size": -1.5, "in traceback": 0.6,
    "asked for": 2.0, "owner asked for": 0.5,
}  # fmt: skip


@cache
def shipped() -> Ranking:
    return with_hand_weights(Ranking(**json.loads(SHIPPED.read_bytes())))


def with_hand_weights(fitted: Ranking) -> Ranking:
    return Ranking({**fitted.files, **BY_HAND.files}, {**fitted.places, **BY_HAND.places})


def score(weights: Mapping[str, float], features: Features) -> float:
    return sum(weights.get(name, 0.0) * value for name, value in features.items())
