"""From the user's `--model` to a GGUF file: download, convert, quantise, cache."""

import hashlib
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from daft_agent.adapters.runtimes.catalogue import CATALOGUE, DEFAULTS
from daft_agent.config import cache_dir
from daft_agent.errors import DaftError
from daft_agent.locking import locked
from daft_agent.runtime import Report

# Below this, four bits cost much accuracy and save little time.
_FOUR_BIT_FROM_PARAMETERS = 10**9
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_HUB_FILE = re.compile(
    r"tokenizer(?:_config)?\.json|chat_template\.jinja|model[\w-]*\.safetensors(?:\.index\.json)?"
)


class RefusedError(DaftError):
    """The hub answered, and will not serve this model."""


def cached_path(repository: str) -> Path:
    return cache_dir() / "models" / f"{repository.replace('/', '--')}.gguf"


class Source(NamedTuple):
    name: str
    """What a LoRA records as its base model."""
    origin: str | Path
    """A Hugging Face id, a folder or a GGUF file."""


def find_source(model: str) -> Source:
    # Before paths, so that a cloned repository cannot stand in for a catalogue model.
    for name, entry in CATALOGUE.items():
        if model.lower() in (name, entry.repository.lower()):
            return Source(entry.repository, entry.repository)
    path = Path(model).expanduser()
    if path.is_file():
        return Source(name_of(path), path)
    if path.is_dir():
        return Source(f"{path.resolve().name}-{_stamp(path)}".replace("--", "/"), path)
    if _HUB_ID.fullmatch(model) and not model.endswith(".gguf"):
        return Source(model, model)
    raise DaftError(
        f"the model {model} is no file, folder or Hugging Face id, and not one of: "
        + ", ".join(CATALOGUE)
    )


def model_name(model: str | None) -> str:
    """As `find_weights` would find it, but with nothing downloaded."""
    if model:
        return find_source(model).name
    defaults = [CATALOGUE[name].repository for name in DEFAULTS]
    return next((name for name in defaults if cached_path(name).exists()), defaults[0])


def name_of(weights: Path) -> str:
    return weights.stem.replace("--", "/")


def find_weights(model: str | None, report: Report) -> Path:
    """The GGUF file for a catalogue name, a Hugging Face id, a folder or a GGUF file."""
    if model is None:
        return _default(report)
    name, origin = find_source(model)
    if isinstance(origin, Path) and origin.is_file():
        return origin
    return _build(cached_path(name), origin, report)


def find_folder(model: str | None, report: Report) -> tuple[str, Path]:
    """The model's name, and its safetensors folder."""
    name, origin = find_source(model or name_of(_default(report)))
    if isinstance(origin, str):
        return name, _downloaded(origin) or _download(origin, report)
    if origin.is_file():
        raise DaftError(f"{model} is a GGUF file; give the model's Hugging Face id or its folder")
    return name, origin


def _downloaded(repository: str) -> Path | None:
    """The hub's cached folder, if it was downloaded whole. Asks no server."""
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(repository, "config.json")
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    shards = [path.name for path in folder.glob("model*.safetensors")]
    total = re.search(r"-of-(\d+)", "".join(shards))
    is_whole = len(shards) == (int(total[1]) if total else 1)
    has_index = not total or (folder / "model.safetensors.index.json").exists()
    return folder if is_whole and has_index and len([*folder.glob("tokenizer*")]) > 1 else None


def _default(report: Report) -> Path:
    first, second = (CATALOGUE[name].repository for name in DEFAULTS)
    if cached_path(second).exists() and not cached_path(first).exists():
        report(f"Using {second}; the first choice, {first}, is not downloaded.")
        return cached_path(second)
    try:
        return find_weights(first, report)
    except RefusedError:
        report(f"The hub refuses {first}; using {second}.")
        return find_weights(second, report)


def _stamp(folder: Path) -> str:
    stats = [(str(file), file.stat()) for file in sorted(folder.resolve().glob("*.*"))]
    state = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]
    return hashlib.sha256(repr(state).encode()).hexdigest()[:12]


def _build(target: Path, source: str | Path, report: Report) -> Path:
    if target.exists():
        return target
    # These take a second to import, which a cached model does not need.
    from daft_agent.adapters.runtimes.convert import convert
    from daft_agent.adapters.runtimes.quantise import quantise

    work = target.with_suffix(".partial")
    target.parent.mkdir(parents=True, exist_ok=True)
    with locked(target.with_suffix(".lock")):
        if target.exists():
            return target
        folder = source if isinstance(source, Path) else _download(source, report)
        work.mkdir(exist_ok=True)
        try:
            report(f"Converting {source}; this happens once.")
            four_bit = convert(folder, work / "full") >= _FOUR_BIT_FROM_PARAMETERS
            quantise(work / "full", work / "small", four_bit)
            with (work / "small").open("rb") as stream:
                os.fsync(stream.fileno())
            (work / "small").replace(target)
        finally:
            shutil.rmtree(work)
    return target


def _download(repository: str, report: Report) -> Path:
    from huggingface_hub import hf_hub_download, list_repo_files
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    try:
        folder = Path(hf_hub_download(repository, "config.json")).parent
        report(f"Downloading {repository}.")
        # One by one in this thread: snapshot_download would finish gigabytes after Ctrl-C.
        for name in filter(_HUB_FILE.fullmatch, list_repo_files(repository)):
            hf_hub_download(repository, name, revision=folder.name)
    except (httpx.HTTPError, OSError, HFValidationError) as error:
        answer = error if isinstance(error, HfHubHTTPError) else error.__cause__
        if isinstance(answer, HfHubHTTPError) and answer.response.status_code in (401, 403, 404):
            status = answer.response.status_code
            raise RefusedError(f"the hub refuses {repository} (HTTP {status})") from error
        cause = str(answer or error).strip().partition("\n")[0]
        raise DaftError(f"cannot download {repository}: {cause}") from error
    return folder
