"""Save a trained LoRA as a PEFT folder, with the same weights as GGUF for llama.cpp."""

import json
import os
import shutil
from pathlib import Path

import gguf
from peft import PeftModel, get_peft_model_state_dict
from safetensors.numpy import save_file

from daft_agent.adapters.runtimes.convert import rotary_order, tensor_names
from daft_agent.loras import GGUF_FILE, PEFT_FILE, Card


def export(model: PeftModel, base: Path, card: Card, folder: Path) -> None:
    """`base` is the base model's folder. The weights are kept in 16 bits."""
    folder.mkdir()
    state = get_peft_model_state_dict(model, save_embedding_layers=False)
    weights = {name: tensor.detach().half().cpu().numpy() for name, tensor in state.items()}
    save_file(weights, folder / PEFT_FILE, {"format": "pt"})
    settings = model.peft_config["default"]
    settings.base_model_name_or_path = card.base
    settings.save_pretrained(str(folder))

    config = json.loads((base / "config.json").read_bytes())
    names = tensor_names(config)
    writer = gguf.GGUFWriter(folder / GGUF_FILE, config["model_type"])
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, settings.to_dict()["lora_alpha"])
    for name, weight in weights.items():
        module, half, _ = name.removeprefix("base_model.model.").rsplit(".", 2)
        ordered = rotary_order(name, weight, config) if half == "lora_B" else weight
        writer.add_tensor(f"{names.get_name(module)}.weight.{half.lower()}", ordered)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    card.save(folder)
    for path in folder.iterdir():
        shutil.copymode(folder / GGUF_FILE, path)  # safetensors makes its file private
        with path.open("rb") as stream:
            os.fsync(stream.fileno())
