"""Refuse to start a training run that would not fit in memory."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import torch
from safetensors import SafetensorError, safe_open

from daft_agent.adapters.runtimes.torch_model import best_device
from daft_agent.errors import DaftError

_GIB = 2**30
_BYTES_PER_PARAMETER, _OVERHEAD = 3.0, 1.0 * _GIB
"""Weights and activations, fitted to the peak measured for 1.7 billion parameters."""
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_memory(name: str, folder: Path) -> None:
    needed, free = _parameters(folder) * _BYTES_PER_PARAMETER + _OVERHEAD, _free()
    if needed > free:
        raise DaftError(
            f"training {name} needs about {needed / _GIB:.1f} GiB of memory, and "
            f"{free / _GIB:.1f} GiB is free; close other programs, or choose a smaller --model"
        )


def _parameters(folder: Path) -> int:
    try:
        shards: list[Any] = [safe_open(path, "pt") for path in folder.glob("model*.safetensors")]
    except SafetensorError as error:
        raise DaftError(f"{folder} is not a whole safetensors model: {error}") from error
    slices = (part for each in shards for part in map(each.get_slice, each.keys()))
    return sum(int(math.prod(part.get_shape())) for part in slices)


def _free() -> int:
    if best_device().type == "cuda":
        return torch.cuda.mem_get_info()[0]
    free: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # no container, or "max"
        return min(free, int(_CGROUP_LIMIT.read_text()))
    return free
