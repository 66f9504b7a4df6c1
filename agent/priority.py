"""Background training gives way to any repair of this user's, in any repository."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from daft_agent.config import cache_dir
from daft_agent.locking import locked


@contextmanager
def repairing() -> Iterator[None]:
    with _locked(fcntl.LOCK_SH):
        yield


def wait_for_repairs() -> None:
    with _locked(fcntl.LOCK_EX):
        pass


@contextmanager
def _locked(kind: int) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(OSError):  # a read-only cache must not stop a repair
            cache_dir().mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(cache_dir() / "repairs.lock", kind))
        yield
