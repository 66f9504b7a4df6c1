"""Triples as JSON Lines: what `mine --export` and `triples export` write, and training streams."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from daft_agent.diff import REGULAR, File, canonical, read_patch, to_bytes, to_text
from daft_agent.errors import DaftError, PatchError
from daft_agent.finetune.secrets import holds_secret
from daft_agent.triple import Triple

FORMAT = 1
_KINDS: dict[str, tuple[type, str]] = {
    "format": (int, "a whole number"),
    "instruction": (str, "a string"),
    "patch": (str, "a string"),
    "files": (dict, "an object"),
}


def to_line(triple: Triple, **more: object) -> bytes:
    row = {
        "format": FORMAT,
        **more,
        "instruction": triple.instruction,
        "files": {path: to_text(file.data) for path, file in triple.before.items()},
        "patch": str(canonical(triple.patch, triple.before)),
    }
    return json.dumps(row).encode() + b"\n"


def shard_files(path: Path) -> list[Path]:
    files = sorted(path.glob("*.jsonl")) if path.is_dir() else [path]
    if not files:
        raise DaftError(f"{path} holds no .jsonl file")
    return files


def read_shards(files: Iterable[Path], skipped: Counter[str]) -> Iterator[Triple]:
    """One line in memory at a time. Triples with a secret are counted and left out."""
    for file in files:
        with file.open("rb") as stream:
            for triple in read_lines(stream, str(file)):
                if holds_secret(triple):
                    skipped["secret"] += 1
                else:
                    yield triple


def read_lines(stream: IO[bytes], name: str) -> Iterator[Triple]:
    for number, line in enumerate(stream, 1):
        try:
            if b"\0" in line:
                raise ValueError("it is binary or UTF-16; save it as UTF-8")
            if line.strip():
                yield _triple(line)
        except (ValueError, KeyError, TypeError, AttributeError, PatchError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise DaftError(f"{name}, line {number}, is not a triple: {cause}") from error


def _triple(line: bytes) -> Triple:
    row = json.loads(line)
    for key, (kind, name) in _KINDS.items():
        if key in row and not isinstance(row[key], kind):
            raise ValueError(f"its {key} is not {name}")
    if row.get("format", FORMAT) > FORMAT:
        raise ValueError(f"it has format {row['format']}, from a newer daft-agent")
    patch = read_patch(to_bytes(row["patch"]), from_git=True)
    modes = {change.old_path: change.old_mode for change in patch.files}
    before = {
        path: File(to_bytes(text), modes[path] or REGULAR)
        for path, text in row["files"].items()
        if path in modes
    }
    patch, instruction = canonical(patch, before), row["instruction"].strip()
    if not (patch and instruction):
        raise ValueError("its instruction or its patch is empty")
    return Triple(before, instruction, patch)
