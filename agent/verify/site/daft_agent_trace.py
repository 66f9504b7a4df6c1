"""Notes the lines of the scratch copy that each test runs. The user's Python may be an old one."""

from __future__ import annotations

import atexit
import json
import os
import sys
import threading
from types import CodeType, FrameType
from typing import Any

# Enough to see a function's paths, and little enough that a hot loop is not slowed for long.
_EVENTS_A_FUNCTION = 600
_IS_FUNCTION = 1  # inspect.CO_OPTIMIZED


class Tracer:
    def __init__(self, root: str, target: str) -> None:
        self._root, self._target, self._test = root + os.sep, target, ""
        self._paths: dict[str, str] = {}
        self._lines: set[tuple[str, int]] = set()
        self._events: dict[CodeType, int] = {}

    def start(self) -> None:
        atexit.register(self._write)
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def _on_call(self, frame: FrameType, *_: object) -> Any:
        code = frame.f_code
        path = self._paths.get(code.co_filename)
        if path is None:
            real = os.path.realpath(code.co_filename)
            is_ours = real.startswith(self._root) and real.endswith(".py")
            path = self._paths[code.co_filename] = real[len(self._root) :] if is_ours else ""
        if not (path and code.co_flags & _IS_FUNCTION):
            return None
        test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]
        if test != self._test:
            self._write()
            self._test = test
        return self._on_line(frame)

    def _on_line(self, frame: FrameType, *_: object) -> Any:
        code = frame.f_code
        self._events[code] = events = self._events.get(code, 0) + 1
        if events > _EVENTS_A_FUNCTION:
            frame.f_trace_lines = False
            return None
        self._lines.add((self._paths[code.co_filename], frame.f_lineno or 0))
        return self._on_line

    def _write(self) -> None:
        """After each test, since the run may be stopped at any time."""
        lines, self._lines, self._events = list(self._lines), set(), {}
        handle = os.open(self._target, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        os.write(handle, (json.dumps([self._test, lines]) + "\n").encode())
        os.close(handle)
