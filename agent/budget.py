"""The time that one `fix` may take."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event


class Budget:
    def __init__(self, seconds: float, stop: Event | None = None) -> None:
        """Once `stop` is set, no time is left."""
        self.seconds, self._stop = seconds, stop or Event()
        self._deadline = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return 0.0 if self._stop.is_set() else max(self._deadline - time.monotonic(), 0.0)

    @property
    def spent(self) -> float:
        return self.seconds - self.left

    def refund(self, seconds: float) -> None:
        self._deadline += max(seconds, 0.0)

    @contextmanager
    def paused(self, after: float = 0.0) -> Iterator[None]:
        """For time that is not ours: a download, or the user reading a diff.

        The first `after` seconds still count.
        """
        started = time.monotonic()
        try:
            yield
        finally:
            self.refund(time.monotonic() - started - after)
