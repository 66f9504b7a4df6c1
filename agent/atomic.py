"""Replace a file whole, or leave it as it was."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """What is written takes the file's place, and its mode, when the block ends well."""
    aside = path.with_name(f"{path.name}.partial")
    try:
        with aside.open("wb") as stream:
            if path.exists():
                aside.chmod(path.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        aside.replace(path)
    except OSError as error:
        if error.filename in (None, str(aside)):
            error.filename = str(path)
        raise
    finally:
        aside.unlink(missing_ok=True)


def replace_file(path: Path, data: bytes) -> None:
    with replacing(path) as stream:
        stream.write(data)
