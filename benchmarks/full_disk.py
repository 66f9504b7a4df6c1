"""Run each command that writes on a real disk, with ever more room, until it has enough.

Start it as `unshare -Urm python full_disk.py`: the disk is a tmpfs that only it can see.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from faults import MODEL, RENAME, TRAIN, Bench

PAGE = 4096


def rooms(first: int, growth: float) -> Iterator[int]:
    room = 0
    while room < 2**31:
        yield room
        room = max(room + PAGE, int(room * growth), first) // PAGE * PAGE


class FullDisk(Bench):
    def resize(self, size: int) -> None:
        subprocess.run(["mount", "-o", f"remount,size={size}", self.folder], check=True)

    def squeeze(
        self, name: str, args: list[str], holds: Callable[[], bool], first: int = 0, **env: str
    ) -> None:
        """`holds` is asked after each failure, when there is room again."""
        for room in rooms(first, 2 if first else 1.15):
            self.resize(shutil.disk_usage(self.folder).used + room)
            done = self.run(*args, **env)
            self.resize(2**32)
            if not done.returncode:
                return
            self.counts[name] += 1
            last = done.stderr.decode().strip().rpartition("\n")[2]
            is_named = any(words in last for words in ("No space left", "disk is full"))
            self.expect(f"{name} says why, not {last!r}", is_named and done.returncode == 2)
            self.expect(f"{name} shows no traceback", b"Traceback" not in done.stderr)
            self.expect(f"{name} loses nothing", holds())
            self.expect(f"{name} leaves no part", not any(self.folder.rglob("*.partial")))
        self.expect(f"{name} works with room", False)

    def edits(self) -> None:
        self.squeeze("locate", ["locate", "old_name"], lambda: True)
        self.squeeze("fix", RENAME, lambda: self.tree() == self.start)
        renamed = self.tree()
        self.squeeze("undo", ["undo"], lambda: self.tree() in (renamed, self.start))
        self.expect("undo restores", self.tree() == self.start != renamed)
        tested = [*RENAME[:2], "--dry-run", "--test", "grep new_name home.py"]
        self.squeeze("fix --test", tested, lambda: self.tree() == self.start, first=PAGE)

    def triples(self) -> None:
        (earlier := self.folder / "out.jsonl").write_text("earlier")
        self.squeeze("import", self.importing(100, 200), lambda: self.imported() == 20)
        export = ["triples", "export", str(earlier)]
        self.squeeze("export", export, lambda: earlier.read_text() == "earlier")
        self.squeeze("forget", ["triples", "forget", "1"], lambda: self.imported() == 220)

    def hooks(self) -> None:
        (own := self.root / ".git/hooks/pre-push").write_text("#!/bin/sh\n")

        def is_restored() -> bool:
            return not self.run("hooks", "uninstall").returncode and own.stat().st_size == 10

        self.squeeze("hooks", ["hooks", "install"], is_restored)

    def models(self) -> None:
        cache = self.folder / "cache"
        env = {"DAFT_AGENT_CACHE": str(cache), "HF_HUB_CACHE": str(self.folder / "hub")}
        fetch = ["models", "--fetch", MODEL]
        self.squeeze("fetch", fetch, lambda: not any(cache.rglob("*.gguf")), 40 * 2**20, **env)

    def learning(self) -> None:
        train = [*TRAIN[:-1], "0.02"]
        self.squeeze("train", train, lambda: not self.run("status").returncode, 2**22)


def main() -> None:
    steps = ["edits", "triples", "hooks", "models", "learning"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", default=steps, help=", ".join(steps))
    chosen = parser.parse_args().steps
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], check=True)
        try:
            bench = FullDisk(Path(folder))
            for step in chosen:
                getattr(bench, step)()
            print(json.dumps(bench.counts, indent=1))
        finally:
            subprocess.run(["umount", folder], check=True)


if __name__ == "__main__":
    main()
