"""Locks between processes. A lock ends with the process that holds it, however that ends."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path, kind: int = fcntl.LOCK_EX) -> Iterator[None]:
    """With LOCK_NB in `kind`, a lock that is taken raises BlockingIOError."""
    with path.open("w") as lock:
        fcntl.flock(lock, kind)
        yield
