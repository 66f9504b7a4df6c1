"""Load a transformers model in 16 bits, and compute with it as fast as the device allows."""

import ctypes
import sys
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from daft_agent.errors import DaftError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def load_model(folder: Path, device: torch.device) -> transformers.PreTrainedModel:
    """Frozen. The layers' matrices stay in bfloat16, and all else is float32."""
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    _keep_freed_memory()
    try:
        model: transformers.PreTrainedModel = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.bfloat16, use_safetensors=True, attn_implementation="sdpa"
        )
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).partition("\n")[0]
        raise DaftError(f"{folder} is not a whole safetensors model: {cause}") from error
    for name, module in model.requires_grad_(False).named_modules():
        if type(module) is torch.nn.Linear and ".layers." in name:
            module.__class__ = _Bfloat16Linear
        else:
            for parameter in module.parameters(recurse=False):
                parameter.data = parameter.data.float()
    torch.nn.Module.to(model, device)
    return model


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and page faults then cost a fifth."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def release_memory() -> None:
    """After a model was dropped, and before another program's library loads one."""
    _buffer.cache_clear()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class _Bfloat16Linear(torch.nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = _Product.apply(input, self.weight)  # type: ignore[no-untyped-call]
        return output if self.bias is None else output + self.bias


class _Product(torch.autograd.Function):
    """Keeps only the 16-bit weight for the backward pass, where autograd would keep a wide copy."""

    @staticmethod
    def forward(ctx: Any, input: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(weight)
        wide = _for_computing(weight)
        return (input.to(wide.dtype) @ wide.T).float()

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        wide = _for_computing(ctx.saved_tensors[0])
        return (gradients[0].to(wide.dtype) @ wide).float(), None


def _for_computing(weight: torch.Tensor) -> torch.Tensor:
    """A CPU without bfloat16 instructions is seven times faster on a float32 copy."""
    if weight.device.type != "cpu" or _cpu_has_bfloat16():
        return weight
    return _buffer(weight.shape).copy_(weight)


@cache
def _cpu_has_bfloat16() -> bool:
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


@cache
def _buffer(shape: torch.Size) -> torch.Tensor:
    with torch.inference_mode(False):
        return torch.empty(shape)
