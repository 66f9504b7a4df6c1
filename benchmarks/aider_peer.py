"""aider on our weights: a warm llama.cpp server on loopback."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from daft_agent.adapters.runtimes.weights import find_weights

MODEL = "openai/local"
CONTEXT = 8192
TIME_LIMIT = 300


class Server(NamedTuple):
    url: str
    metadata: Path


@contextmanager
def serve(model: str) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    threads = str(os.cpu_count())
    command = [
        sys.executable, "-m", "llama_cpp.server", "--model", str(find_weights(model, print)),
        "--host", "127.0.0.1", "--port", str(port), "--n_ctx", str(CONTEXT),
        "--n_threads", threads, "--n_threads_batch", threads,
        "--flash_attn", "false", "--logits_all", "false", "--verbose", "false",
    ]  # fmt: skip
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdout=subprocess.DEVNULL) as process,
    ):
        try:
            _wait_for(port)
            metadata = Path(folder, "models.json")
            about = {"max_input_tokens": CONTEXT, "litellm_provider": "openai", "mode": "chat"}
            metadata.write_text(json.dumps({MODEL: about}))
            yield Server(f"http://127.0.0.1:{port}/v1", metadata)
        finally:
            process.kill()


def _wait_for(port: int) -> None:
    for _ in range(120):
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                return
        time.sleep(0.5)
    raise SystemExit("llama_cpp.server did not start; it needs llama-cpp-python[server]")


def aider_command(aider: str, server: Server, text: str, *options: str) -> list[str]:
    return [
        "timeout", str(TIME_LIMIT), "env", "LITELLM_LOCAL_MODEL_COST_MAP=True", aider,
        "--model", MODEL, "--openai-api-base", server.url, "--openai-api-key", "none",
        "--model-metadata-file", str(server.metadata),
        "--max-chat-history-tokens", "100000", "--no-auto-commits",
        "--no-check-update", "--analytics-disable", "--no-show-release-notes", "--no-detect-urls",
        "--no-show-model-warnings", "--no-gitignore", "--no-pretty", "--yes-always",
        "--message", text, *options,
    ]  # fmt: skip
