"""Keep a model loaded between commands, in a process that ends when it has been idle.

Messages are JSON and raw floats, never pickles: a test in the sandbox can reach the socket.
"""

import fcntl
import hashlib
import json
import os
import select
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from importlib.metadata import version
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from daft_agent.adapters.runtimes.llama import LlamaRuntime
from daft_agent.config import cache_dir
from daft_agent.errors import DaftError
from daft_agent.locking import locked
from daft_agent.runtime import Query, TunableRuntime

IDLE_SECONDS = 900


def open_warm(weights: Path) -> TunableRuntime:
    """The warm model; or, while another command has it, a copy of our own."""
    weights = weights.resolve()
    identity = ascii((str(weights), weights.stat().st_mtime_ns, version("daft-agent")))
    address = cache_dir() / "warm" / hashlib.sha256(identity.encode()).hexdigest()[:8]
    with ExitStack() as held, suppress(OSError, EOFError):
        address.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        held.enter_context(locked(address.with_suffix(".lock"), fcntl.LOCK_EX | fcntl.LOCK_NB))
        try:
            connection = _connect(address)
        except (FileNotFoundError, ConnectionRefusedError):
            _start(address, weights)
            connection = _connect(address)
        about = json.loads(held.enter_context(connection).recv_bytes())
        return WarmRuntime(connection, held.pop_all(), *about)
    return LlamaRuntime(weights)


def _connect(address: Path) -> Connection:
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(address))
        return Connection(client.detach())


def _start(address: Path, weights: Path) -> None:
    address.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        listener.listen()
        # -P and the root folder: no module of the user's project may stand in for one of ours.
        command = [sys.executable, "-P", "-m", __name__, str(weights)]
        quiet = subprocess.DEVNULL
        subprocess.Popen(
            command,
            stdin=listener.fileno(),
            stdout=quiet,
            stderr=quiet,
            cwd=os.sep,
            start_new_session=True,
        )


class WarmRuntime:
    def __init__(
        self, connection: Connection, held: ExitStack, name: str, window: int, width: int
    ) -> None:
        self._connection, self._held = connection, held
        self.name, self.window, self.width = name, window, width

    def encode(self, text: str) -> list[int]:
        return list(json.loads(self._call("encode", text)))

    def piece(self, token: int) -> bytes:
        return self._call("piece", token)

    def chat_frame(self, system: str) -> tuple[list[int], list[int]]:
        before, between = json.loads(self._call("chat_frame", system))
        return before, between

    def read(self, query: Query) -> NDArray[np.float32]:
        return self._rows("read", [query])[0]

    def branch(self, queries: Sequence[Query]) -> list[NDArray[np.float32]]:
        return self._rows("branch", queries)

    def branch_tuned(self, queries: Sequence[Query], lora: Path) -> list[NDArray[np.float32]]:
        return self._rows("branch", queries, str(lora.resolve()))

    def close(self) -> None:
        self._held.close()

    def _rows(
        self, action: str, queries: Sequence[Query], lora: str = ""
    ) -> list[NDArray[np.float32]]:
        counts = [query.scored for query in queries]
        rows = np.frombuffer(self._call(action, queries, lora), np.float32)
        return np.split(
            rows.reshape(sum(counts), -1) if rows.size else rows, np.cumsum(counts)[:-1]
        )

    def _call(self, *message: object) -> bytes:
        try:
            self._connection.send_bytes(json.dumps(message).encode())
            error, answer = self._connection.recv_bytes(), self._connection.recv_bytes()
        except (OSError, EOFError) as lost:
            raise DaftError("the process that keeps the model warm has ended; try again") from lost
        if error:
            raise DaftError(json.loads(error))
        return answer


def _answer(runtime: LlamaRuntime, action: str, given: Any, lora: str = "") -> bytes:
    if action == "piece":
        return runtime.piece(given)
    if action in ("encode", "chat_frame"):
        return json.dumps(getattr(runtime, action)(given)).encode()
    queries = [Query(*each) for each in given]
    if action == "read":
        return runtime.read(queries[0]).tobytes()
    answers = runtime.branch_tuned(queries, Path(lora)) if lora else runtime.branch(queries)
    return b"".join(rows.tobytes() for rows in answers)


def _serve(listener: socket.socket, runtime: LlamaRuntime) -> None:
    while select.select([listener], [], [], IDLE_SECONDS)[0]:
        with Connection(listener.accept()[0].detach()) as client, suppress(OSError, EOFError):
            client.send_bytes(json.dumps([runtime.name, runtime.window, runtime.width]).encode())
            while True:
                try:
                    parts = b"", _answer(runtime, *json.loads(client.recv_bytes()))
                except DaftError as error:
                    parts = json.dumps(str(error)).encode(), b""
                for part in parts:
                    client.send_bytes(part)


if __name__ == "__main__":
    with closing(LlamaRuntime(Path(sys.argv[1]))) as loaded:
        _serve(socket.socket(fileno=sys.stdin.fileno()), loaded)
