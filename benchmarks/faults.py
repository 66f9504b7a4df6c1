"""Kill commands at random moments, and run many at once. Count what is lost or left behind."""

import argparse
import hashlib
import json
import os
import random
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
from editors import PROGRAM, Client
from harness import git

MODEL = "smollm2-135m"
RENAME = ["fix", "Rename old_name to new_name", "--yes"]
TRAIN = ["train", "--model", MODEL, "--minutes", "0.2"]


def triples(first: int, count: int) -> str:
    def row(n: int) -> dict:
        head, old, new = f"def f{n}(a):\n", f"    return a * {n}\n", f"    return a * {n + 7}\n"
        patch = f"--- a/m{n}.py\n+++ b/m{n}.py\n@@ -1,2 +1,2 @@\n {head}-{old}+{new}"
        return {
            "instruction": f"Multiply by {n + 7}",
            "files": {f"m{n}.py": head + old},
            "patch": patch,
        }

    return "".join(json.dumps(row(n)) + "\n" for n in range(first, first + count))


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder, self.root, self.chance = folder, folder / "project", random.Random(0)
        self.environment = os.environ | {"FAULTS_MARK": str(folder), "TMPDIR": str(folder / "tmp")}
        self.haste: dict[str, float] = {}
        """Shrinks the delay while a command ends before its kill."""
        self.root.mkdir()
        (folder / "tmp").mkdir()
        (self.root / "home.py").write_text("def old_name():\n    return 1\n")
        for n in range(120):
            (self.root / f"user{n}.py").write_text(f"from home import old_name\n\nx = {n}\n")
        for args in (["init"], ["add", "."], ["commit", "-m", "Add the files"]):
            git(self.root, *args)
        (self.root / "user0.py").write_text("from home import old_name\n\nx = 'not committed'\n")
        self.run(*self.importing(0, 20))
        self.start, self.counts = self.tree(), Counter[str]()

    def run(self, *args: str, **env: str) -> subprocess.CompletedProcess:
        command, environment = [PROGRAM, *args], self.environment | env
        return subprocess.run(command, cwd=self.root, env=environment, capture_output=True)

    def importing(self, first: int, count: int) -> list[str]:
        (self.folder / "in.jsonl").write_text(triples(first, count))
        return ["triples", "import", "../in.jsonl"]

    def tree(self) -> dict[str, bytes]:
        return {file.name: file.read_bytes() for file in self.root.iterdir() if file.is_file()}

    def imported(self) -> int:
        listed = json.loads(self.run("triples", "list", "--json").stdout)["triples"]
        return sum(each["source"] == "imported" for each in listed)

    def seconds(self, args: list[str], **env: str) -> float:
        started = time.monotonic()
        done = self.run(*args, **env)
        assert done.returncode < 2, done.stderr
        return time.monotonic() - started

    def kill(self, name: str, args: list[str], span: tuple[float, float], **env: str) -> None:
        """SIGKILL to the command alone. It counts only if the command had not ended by then."""
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": self.root}
        with subprocess.Popen([PROGRAM, *args], env=self.environment | env, **quiet) as process:
            with suppress(subprocess.TimeoutExpired):
                process.wait(self.chance.uniform(*span) * self.haste.get(name, 1))
            process.kill()
        self.counts[name] += process.returncode < 0
        if process.returncode >= 0:
            self.haste[name] = self.haste.get(name, 1) * 0.98
        self.expect(f"{name} leaves no process", not psutil.wait_procs(self.children(), 2)[1])

    def children(self) -> list[psutil.Process]:
        found = ((each, each.info["environ"] or {}) for each in psutil.process_iter(["environ"]))
        return [each for each, env in found if env.get("FAULTS_MARK") == str(self.folder)]

    def expect(self, what: str, holds: bool) -> None:
        if not holds:
            self.counts[f"FAILED: {what}"] += 1

    def apply_and_undo(self, kills: int) -> None:
        self.run(*RENAME)  # the first run also builds the index
        self.run("undo")
        applying, renamed = self.seconds(RENAME), self.tree()
        undoing = self.seconds(["undo"])
        for name, args, seconds in (("apply", RENAME, applying), ("undo", ["undo"], undoing)):
            while self.counts[name] < kills:
                if name == "undo":
                    self.run(*RENAME)
                self.kill(name, args, (seconds * 0.55, seconds))
                now = self.tree()
                self.counts[f"({name}: between two files)"] += now not in (self.start, renamed)
                self.expect(
                    "files are whole", all(now[p] in (self.start[p], renamed[p]) for p in renamed)
                )
                self.run("undo")
                self.expect(f"{name} is recovered", self.tree() == self.start)
        self.expect("triples stay", self.imported() == 20)

    def test_run(self, kills: int) -> None:
        for _ in range(kills):
            self.kill("test run", ["fix", "x", "--test", "sleep 99 & sleep 99"], (0.3, 1.2))
        self.run("fix", "x", "--test", "true")
        self.expect("copies are removed", not any((self.folder / "tmp").glob("daft-agent-*/*")))

    def record(self, kills: int) -> None:
        state = self.root / ".git/daft-agent"
        shutil.copytree(state, self.folder / "saved")
        seconds = self.seconds(args := self.importing(100, 200))
        while True:
            shutil.rmtree(state)
            shutil.copytree(self.folder / "saved", state)
            if self.counts["record"] == kills:
                return
            self.kill("record", args, (seconds * 0.3, seconds))
            self.expect("an import is all or nothing", self.imported() in (20, 220))

    def fetch(self, kills: int) -> None:
        args, home = ["models", "--fetch", MODEL], self.folder / "home"
        env = {"HF_HUB_CACHE": str(home / "hub"), "DAFT_AGENT_CACHE": str(home / "cache")}

        def made() -> list[str]:
            return [hashlib.sha256(f.read_bytes()).hexdigest() for f in home.glob("cache/*/*.gguf")]

        both, whole = self.seconds(args, **env), made()
        shutil.rmtree(home / "cache")
        converting = self.seconds(args, **env)
        for name, cleared, span in (
            ("download", home, (0.5, max(both - converting, 0) + 1)),
            ("conversion", home / "cache", (0.5, converting)),
        ):
            while self.counts[name] < kills:
                shutil.rmtree(cleared, ignore_errors=True)
                self.kill(name, args, span, **env)
                self.expect("a model is whole or absent", made() in ([], whole))
                self.expect(
                    f"{name} is recovered",
                    not self.run(*args, **env).returncode and made() == whole,
                )

    def training(self, kills: int) -> None:
        for _ in range(kills):
            self.kill("training", TRAIN, (6, 30))
            self.expect("status works", not self.run("status").returncode)
        done = self.run(*TRAIN, "--json")
        self.expect("training is recovered", not done.returncode and self.imported() == 20)
        shutil.copytree(json.loads(done.stdout)["folder"], self.folder / "lora")

    def promotion(self, kills: int) -> None:
        """Taking a LoRA in and activating it, which is what follows the gate."""
        seconds = self.seconds(args := ["lora", "use", "../lora"])
        weights = (self.folder / "lora/lora.gguf").read_bytes()
        while self.counts["promotion"] < kills:
            self.kill("promotion", args, (seconds * 0.6, seconds))
            self.expect("the list works", not self.run("lora", "list").returncode)
        loras = self.root.glob(".git/daft-agent/loras/lora-*")
        self.expect(
            "LoRAs are whole", all((each / "lora.gguf").read_bytes() == weights for each in loras)
        )

    def all_at_once(self, rounds: int) -> None:
        self.run("hooks", "install")
        editor = Client("lsp", self.root, MODEL)

        def commit(n: int) -> bool:
            (self.root / "log").mkdir(exist_ok=True)
            (self.root / f"log/{n}.py").write_text(f"x = {n}\n")
            return git(self.root, "add", "log") and git(self.root, "commit", "-m", f"Add entry {n}")

        jobs: list[Callable[[int], bool]] = [
            lambda _: not (self.run(*RENAME).returncode or self.run("undo").returncode),
            commit,
            lambda _: "result" in editor.wait(editor.start_fix("Rename x to y in user3.py")[0]),
        ]
        training = subprocess.Popen([PROGRAM, *TRAIN], cwd=self.root, stderr=subprocess.DEVNULL)
        with ThreadPoolExecutor() as pool:
            results = list(pool.map(lambda job: all(map(job, range(rounds))), jobs))
        editor.close()
        self.expect("all work at once", all(results) and not training.wait())
        self.expect("nothing is lost at once", (self.tree(), self.imported()) == (self.start, 20))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        for step, count in (
            (bench.apply_and_undo, 50),
            (bench.test_run, 10),
            (bench.record, 40),
            (bench.fetch, 7),
            (bench.training, 6),
            (bench.promotion, 30),
            (bench.all_at_once, 10),
        ):
            step(count)
            print(json.dumps(bench.counts), flush=True)


if __name__ == "__main__":
    main()
