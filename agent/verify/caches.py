"""Let tests read the user's build caches, which they may not write to."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path


def link_go_cache(target: Path) -> None:
    """Without it, `go test` first compiles the standard library, for half a minute."""
    source = Path(os.environ.get("GOCACHE") or user_cache_path("go-build")).absolute()
    for folder in source.glob("??"):
        (target / folder.name).mkdir(parents=True)
        with suppress(OSError):
            for name in os.listdir(folder):  # noqa: PTH208 (tens of thousands of files)
                os.symlink(f"{folder}/{name}", f"{target}/{folder.name}/{name}")  # noqa: PTH211


def entries(cache: Path) -> int:
    return sum(len(files) for _, _, files in os.walk(cache))
