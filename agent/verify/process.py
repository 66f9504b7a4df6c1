"""Run one shell command under limits on time, memory and output, and leave no child behind."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import NamedTuple

from daft_agent.errors import CancelledError

MAX_OUTPUT_BYTES = 16 * 2**20
_KEPT_BYTES = 2**16
_MAX_FILE_BLOCKS = 2**21
_POLL_SECONDS = 0.05


class Run(NamedTuple):
    status: int | None
    """None when it was stopped at a limit."""
    output: str
    seconds: float

    @property
    def passed(self) -> bool:
        return self.status == 0


def run_limited(
    prefix: list[str],
    command: str,
    folder: Path,
    environment: Mapping[str, str],
    seconds: float,
    memory_mib: int,
    stop: Event,
) -> Run:
    # The data limit, not the address-space one, which Node, Go and the JVM cannot start under.
    limits = f"ulimit -c 0; ulimit -f {_MAX_FILE_BLOCKS}; ulimit -d {memory_mib * 1024}"
    started = time.monotonic()
    with subprocess.Popen(
        [
            *prefix,
            "/bin/sh",
            "-c",
            f'{{ {limits}; }} 2>/dev/null; /bin/sh -c "$0"; exit $?',
            command,
        ],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            status, output = _watch(process, started + seconds, stop)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
    return Run(status, output.decode(errors="replace"), time.monotonic() - started)


def _watch(
    process: subprocess.Popen[bytes], deadline: float, stop: Event
) -> tuple[int | None, bytes]:
    assert process.stdout
    tail, size = b"", 0
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while size <= MAX_OUTPUT_BYTES and (left := deadline - time.monotonic()) > 0:
            if stop.is_set():
                raise CancelledError
            if selector.select(min(left, _POLL_SECONDS)):
                chunk = os.read(process.stdout.fileno(), _KEPT_BYTES)
                tail, size = (tail + chunk)[-_KEPT_BYTES:], size + len(chunk)
                if not chunk:
                    with suppress(subprocess.TimeoutExpired):
                        return process.wait(left), tail
            # A child that outlives the command keeps the pipe open.
            elif process.poll() is not None:
                return process.returncode, tail
    return None, tail
