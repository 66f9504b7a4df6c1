"""Quantise a GGUF file, in a process of its own so that Ctrl-C can stop the one long C call."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path
from threading import Thread

from daft_agent.errors import DaftError


def quantise(source: Path, target: Path, four_bit: bool) -> None:
    kind = "Q4_0" if four_bit else "Q8_0"
    # -P: the current folder is the user's repository, and must not supply modules.
    command = [sys.executable, "-P", "-m", __name__, str(source), str(target), kind]
    lifeline, held = os.pipe()
    try:
        done = subprocess.run(
            command, stdin=lifeline, capture_output=True, text=True, errors="replace"
        )
    finally:
        os.close(lifeline)
        os.close(held)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise DaftError(f"cannot write the quantised model to {target.parent.parent}: {cause}")


def _end_with_parent() -> None:
    """Left running after a kill, we would write into the file of the next try."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _main(source: str, target: str, kind: str) -> int:
    Thread(target=_end_with_parent, daemon=True).start()
    import llama_cpp

    params = llama_cpp.llama_model_quantize_default_params()
    params.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
    params.max_buf_size = 2**28
    paths = os.fsencode(source), os.fsencode(target)
    return int(llama_cpp.llama_model_quantize(*paths, ctypes.byref(params)))


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
