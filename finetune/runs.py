"""What is known of a repository's training runs: the one under way, and the last."""

import fcntl
import hashlib
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from daft_agent.errors import DaftError
from daft_agent.locking import locked
from daft_agent.repo.git import Repo
from daft_agent.versioned import read_json, write_json

_FORMAT = 1


class BusyError(DaftError):
    """Another run holds the lock."""


class Runs:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._unfinished = repo.state_dir / "unfinished"
        self._last = repo.state_dir / "last-run.json"
        self.candidate = self._unfinished / "candidate"
        self.log = repo.state_dir / "train.log"

    @contextmanager
    def exclusive(self, patience: float = 0.3) -> Iterator[None]:
        """Waits a moment, because `is_running` too takes the lock."""
        with ExitStack() as held:
            for pause in (0.0, patience):
                time.sleep(pause)
                with suppress(BlockingIOError):
                    lock = self._repo.state_file("train.lock")
                    held.enter_context(locked(lock, fcntl.LOCK_EX | fcntl.LOCK_NB))
                    break
            else:
                raise BusyError("a training run is under way in this repository")
            yield

    @property
    def is_running(self) -> bool:
        with suppress(BusyError), self.exclusive(patience=0):
            return False
        return True

    @property
    def is_unfinished(self) -> bool:
        return any(self._unfinished.glob("*.safetensors"))

    def checkpoint(self, key: str) -> Path:
        self._unfinished.mkdir(exist_ok=True)
        return self._unfinished / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.safetensors"

    def pinned(self, ids: list[int]) -> list[int]:
        """The triples that a stopped run began with, if all are still there. Else `ids`."""
        listing = self._unfinished / "triples.json"
        if self.is_unfinished and listing.exists():
            earlier: list[int] = read_json(listing, _FORMAT)["ids"]
            if set(earlier) <= set(ids):
                return earlier
        self._unfinished.mkdir(exist_ok=True)
        write_json(listing, _FORMAT, {"ids": ids})
        return ids

    def discard_unfinished(self) -> None:
        shutil.rmtree(self._unfinished, ignore_errors=True)

    def last(self) -> dict[str, Any] | None:
        return read_json(self._last, _FORMAT) if self._last.exists() else None

    def record(self, outcome: str, newest_triple: int) -> None:
        ended = datetime.now(UTC).isoformat(timespec="seconds")
        fields = {"ended": ended, "outcome": outcome, "newest_triple": newest_triple}
        write_json(self._last, _FORMAT, fields)
