"""Read other projects' sample diffs, and compare what we find in them with `git apply`."""

import argparse
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from daft_agent import DaftError, read_patch


def as_git_reads(patch: bytes) -> list[tuple[int, int]] | None:
    """The lines added and removed in each file."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["git", "apply", "--numstat", "-"]
        done = subprocess.run(command, cwd=folder, input=patch, capture_output=True)
    rows = (line.replace(b"-", b"0").split(b"\t") for line in done.stdout.splitlines())
    return None if done.returncode else sorted((int(row[0]), int(row[1])) for row in rows)


def as_we_read(patch: bytes) -> list[tuple[int, int]] | None:
    try:
        files = read_patch(patch).files
    except DaftError:
        return None
    return sorted(
        (sum(len(each.added) for each in file.hunks), sum(len(each.removed) for each in file.hunks))
        for file in files
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    counts = Counter[str]()
    for folder in parser.parse_args().folders:
        for file in sorted([*folder.rglob("*.patch"), *folder.rglob("*.diff")]):
            if "error" not in file.name:
                theirs, ours = (read(file.read_bytes()) for read in (as_git_reads, as_we_read))
                only = (
                    "only git reads" if ours is None else "only we read" if theirs is None else ""
                )
                counts[verdict := "alike" if ours == theirs else only or "read differently"] += 1
                if ours != theirs:
                    print(f"{verdict}: {file.name}")
    print(dict(counts))


if __name__ == "__main__":
    main()
