"""Convert a Llama or Qwen2 safetensors folder to GGUF, one tensor in memory at a time."""

import errno
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16, which safetensors asks it for)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from daft_agent.errors import DaftError

_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "qwen2": gguf.MODEL_ARCH.QWEN2}
_BYTES_PER_PARAMETER = 3.1
"""Two for the 16-bit file, and the rest for the quantised one beside it."""
Json = dict[str, Any]


def convert(folder: Path, target: Path) -> int:
    """Write `folder` as a 16-bit GGUF file, and return its number of parameters."""
    try:
        return _convert(folder, target)
    except (FileNotFoundError, KeyError, ValueError, SafetensorError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise DaftError(f"{folder} is not a whole safetensors model: {cause}") from error


def _convert(folder: Path, target: Path) -> int:
    config = json.loads((folder / "config.json").read_bytes())
    if config["model_type"] not in _ARCHITECTURES or "quantization_config" in config:
        raise DaftError(
            f"only unquantised Llama and Qwen2 models can be converted, and this is "
            f"{config['model_type']}; give a GGUF file of it instead"
        )
    shards = sorted(folder.glob("model*.safetensors"))
    if not shards:
        raise DaftError(f"{folder} has no model.safetensors; no other format is loaded")
    writer = gguf.GGUFWriter(target, config["model_type"], use_temp_file=False)
    _add_shape(writer, config)
    _add_vocabulary(writer, folder, config)
    names = tensor_names(config)
    parameters = 0
    for name, shard in _tensors(shards):
        shape = shard.get_slice(name).get_shape()
        gguf_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if gguf_name is None:
            raise ValueError(f"unknown tensor {name}")
        size, dtype = int(np.prod(shape)), _dtype(len(shape))
        writer.add_tensor_info(gguf_name, shape, dtype, size * dtype.itemsize)
        parameters += size
    needed = parameters * _BYTES_PER_PARAMETER
    if shutil.disk_usage(target.parent).free < needed:
        cause = f"No space left for the {needed / 1e9:.1f} GB that converting takes"
        raise OSError(errno.ENOSPC, cause, str(target.parent.parent))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, shard in _tensors(shards):
        tensor = shard.get_tensor(name)
        writer.write_tensor_data(rotary_order(name, tensor, config).astype(_dtype(tensor.ndim)))
    writer.close()
    return parameters


def tensor_names(config: Json) -> gguf.TensorNameMap:
    if config["model_type"] not in _ARCHITECTURES:
        raise DaftError(
            f"only Llama and Qwen2 models work here, and this is {config['model_type']}"
        )
    architecture = _ARCHITECTURES[config["model_type"]]
    return gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])


def _tensors(shards: list[Path]) -> Iterator[tuple[str, Any]]:
    for path in shards:
        names = safe_open(path, "numpy").keys()  # type: ignore[no-untyped-call]
        # Opened again for each tensor, or the pages of a whole shard would stay in memory.
        yield from ((name, safe_open(path, "numpy")) for name in names if "inv_freq" not in name)


def _dtype(dimensions: int) -> np.dtype[Any]:
    return np.dtype(np.float32 if dimensions == 1 else np.float16)


def rotary_order(name: str, tensor: NDArray[Any], config: Json) -> NDArray[Any]:
    """llama.cpp rotates neighbouring rows of a Llama head; transformers pairs its two halves."""
    if config["model_type"] != "llama" or not (".q_proj." in name or ".k_proj." in name):
        return tensor
    halves = tensor.reshape(-1, 2, _head_size(config) // 2, *tensor.shape[1:])
    return halves.swapaxes(1, 2).reshape(tensor.shape)


def _head_size(config: Json) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def _add_shape(writer: gguf.GGUFWriter, config: Json) -> None:
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    if rope.get("rope_type", rope.get("type", "default")) != "default":
        raise DaftError("a model with scaled RoPE cannot be converted; give a GGUF file of it")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads") or config["num_attention_heads"])
    writer.add_key_length(_head_size(config))
    writer.add_value_length(_head_size(config))
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base(rope.get("rope_theta") or config.get("rope_theta", 10000.0))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)


def _add_vocabulary(writer: gguf.GGUFWriter, folder: Path, config: Json) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokens = [f"[PAD{index}]" for index in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    splitter = _splitter(tokenizer)
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]], kinds[added["id"]] = added["content"], gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def _splitter(tokenizer: Json) -> str:
    """llama.cpp's name for the rule that splits text before byte-pair encoding."""
    rule = json.dumps(tokenizer["pre_tokenizer"])
    if tokenizer["model"]["type"] == "BPE" and "ByteLevel" in rule:
        if '"individual_digits": true' in rule:
            return "smollm"
        if r"|\\p{N}|" in rule:
            return "qwen2"
        if r"|\\p{N}{1,3}|" in rule:
            return "llama-bpe"
    raise DaftError("this model's tokenizer cannot be converted; give a GGUF file of it")
