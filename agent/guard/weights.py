"""The guard's learned parts: shipped with the package, or refitted on one repository."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import NamedTuple

from daft_agent.errors import DaftError
from daft_agent.guard.trees import Tree
from daft_agent.versioned import read_json, write_json

FORMAT = 1
SHIPPED = Path(__file__).resolve().parent.parent / "data" / "guard.json"
REFITTED_NAME = "guard.json"


class Weights(NamedTuple):
    rarity: dict[str, float]
    """From 0 to 1 for common terms. Any other term counts 1."""
    files: list[Tree]
    """k_x, from the instruction."""
    alone: list[Tree]
    """Whether a hunk is foreign, by its own tie to the instruction."""
    apart: list[Tree]
    """Whether two hunks belong to different changes."""
    foreign: list[Tree]
    """Whether a hunk is foreign, all things considered."""

    def save(self, path: Path) -> None:
        write_json(path, FORMAT, self._asdict(), compact=True)


def load_weights(state_dir: Path | None = None) -> Weights:
    if state_dir and (state_dir / REFITTED_NAME).exists():
        return read_weights(state_dir / REFITTED_NAME)
    return _shipped()


@cache
def _shipped() -> Weights:
    return read_weights(SHIPPED)


def read_weights(path: Path) -> Weights:
    try:
        return Weights(**read_json(path, FORMAT))
    except (DaftError, TypeError) as error:
        cause = error if isinstance(error, DaftError) else f"{path} is damaged"
        raise DaftError(f"{cause}; `daft-agent refit --reset` removes it") from error
