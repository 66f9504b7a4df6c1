"""A proposed edit, tied to the files that it was made for."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType

from daft_agent.diff import File, Files, Patch, compare


def digest(file: File | None) -> str | None:
    return hashlib.sha256(b"%o " % file.mode + file.data).hexdigest() if file else None


@dataclass(frozen=True)
class Proposal:
    instruction: str
    before: Files
    after: Files
    score: float = 0.0
    """Higher is likelier. Scores compare only within one run."""
    model: str = ""
    tests_pass: bool | None = None
    """None when no test ran."""
    lora: str | None = None
    is_whole: bool = False
    """Its hunks need each other, as in a rename. The guard keeps all of them or none."""

    def __post_init__(self) -> None:
        # What the guard has passed must be what is applied, whoever sees it in between.
        object.__setattr__(self, "before", MappingProxyType(dict(self.before)))
        object.__setattr__(self, "after", MappingProxyType(dict(self.after)))

    @cached_property
    def patch(self) -> Patch:
        return compare(self.before, self.after)

    @cached_property
    def hashes(self) -> Mapping[str, str | None]:
        """What each path must hold for the proposal to apply. None: it must not exist."""
        return {path: digest(self.before.get(path)) for path in self.patch.paths}
