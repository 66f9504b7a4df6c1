"""Small JSON files that carry their format's number, and are replaced whole."""

import json
from pathlib import Path
from typing import Any

from daft_agent.atomic import replace_file
from daft_agent.errors import DaftError


def read_json(path: Path, newest: int) -> dict[str, Any]:
    """The file's fields, apart from "format"."""
    try:
        fields = dict(json.loads(path.read_bytes()))
        version = int(fields.pop("format"))
    except (ValueError, TypeError, KeyError) as error:
        raise DaftError(f"{path} is damaged: {error!r}") from error
    if version > newest:
        raise DaftError(f"{path} has format {version}, from a newer daft-agent; upgrade")
    return fields


def write_json(path: Path, version: int, fields: dict[str, Any], *, compact: bool = False) -> None:
    layout: dict[str, Any] = {"separators": (",", ":")} if compact else {"indent": 1}
    replace_file(path, json.dumps({"format": version, **fields}, **layout).encode() + b"\n")
