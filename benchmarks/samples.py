"""Read other projects' sample diffs, and compare what we find in them with `git apply`."""

import argparse
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from daft_agent import DaftError, read_patch
from daft_agent.diff import File, apply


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


def applies_like_git(file: Path) -> bool | None:
    """On the `.src` file beside it. None if there is none, or the patch is binary."""
    if not (source := file.with_suffix(".src")).exists():
        return None
    (change,) = (patch := read_patch(file.read_bytes())).files
    if change.binary or change.old_path != change.new_path:
        return None
    with tempfile.TemporaryDirectory() as folder:
        (target := Path(folder, change.path)).parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(source.read_bytes())
        command = ["git", "apply", "--unidiff-zero", file.resolve()]
        subprocess.run(command, cwd=folder, capture_output=True)
        ours = apply(patch, {change.path: File(source.read_bytes())})[change.path]
        return ours.data == target.read_bytes()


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
                if (applies := applies_like_git(file)) is not None:
                    counts["applied alike" if applies else f"{file.name} applied differently"] += 1
    print(dict(counts))


if __name__ == "__main__":
    main()
