"""Time every command and protocol at a usual size and at ten times that, with peak memory."""

import argparse
import random
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from editors import PROGRAM, Client
from faults import MODEL, triples
from harness import git, timed

FILES, COMMITS, TRIPLES, PATCH_FILES, ISSUE_CHARACTERS = 500, 500, 200, 10, 2000
CALC = "def add_up(a, b):\n    return a - b\n"
MESSAGE = "Count the calls of step {0} so that the statistics page can show them for each day"
Cell = tuple[str, str]


def build(folder: Path, scale: int) -> list[str]:
    """Modules of the standard library, and commits that each add a line to one of them."""
    library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    modules = [file.read_bytes() for file in library if 2000 < file.stat().st_size < 30_000]
    files = {f"part{n // 50}/m{n}.py": modules[n % len(modules)] for n in range(FILES * scale)}
    paths, chance, stream = list(files), random.Random(0), []
    files |= {
        "calc.py": CALC.encode(),
        "check.py": b"from calc import *\nassert add_up(2, 3) == 5\n",
    }
    for number in range(COMMITS * scale):
        files[changed := chance.choice(paths)] += b"statistics.count(%d)\n" % number
        message = MESSAGE.format(number).encode()
        stream.append(b"commit refs/heads/main\ncommitter A <a@example.com> %d +0000\n" % number)
        stream.append(b"data %d\n%s\n" % (len(message), message))
        for path in [changed] if number else files:
            stream.append(
                b"M 644 inline %s\ndata %d\n%s\n" % (path.encode(), len(files[path]), files[path])
            )
    git(folder, "init", "-b", "main")
    git(folder, "fast-import", stdin=b"".join(stream))
    git(folder, "checkout", "-f", "main")
    return paths


def measure(folder: Path, scale: int) -> Iterator[Cell]:
    # A command's peak memory counts that of the process that starts it.
    with ProcessPoolExecutor(1) as builder:
        paths = builder.submit(build, folder, scale).result()
    prose = re.findall(r"[A-Za-z_]+", "".join((folder / path).read_text() for path in paths[:20]))
    issue = "add_up is wrong\n" + " ".join(prose)[: ISSUE_CHARACTERS * scale]

    def cell(name: str, *args: str, program: str = PROGRAM) -> Cell:
        row = timed([program, *args], folder)
        assert row["status"] < 2, name
        return name, f"{row['seconds']:.2f} s, {row['peak_mib']} MiB"

    def plain(*commands: str) -> Iterator[Cell]:
        return (cell(f"`{each}`", *each.split()) for each in commands)

    yield from plain("--version", "plugins", "models", "completion bash", "doctor")
    yield cell("`locate`, first run", "locate", "add_up is wrong")
    yield cell("`locate`, later", "locate", "urlparse drops the port")
    yield cell("`locate`, a long issue", "locate", issue)
    yield cell("`fix`, a rename", "fix", "Rename add_up to total", "--yes")
    yield from plain("undo")
    fix = ["fix", "--model", MODEL, "--dry-run", "--test", f"{sys.executable} check.py"]
    yield cell("`fix --test`, 135M, a long issue", *fix, issue)
    for path in paths[: PATCH_FILES * scale]:
        with (folder / path).open("a") as file:
            file.writelines(f"statistics.count(calls, {n})\n" for n in range(45))
    (folder / ".git/patch").write_bytes(subprocess.check_output(["git", "diff"], cwd=folder))
    yield cell("`check PATCH`", "check", ".git/patch", "-m", issue)
    yield cell("`check --worktree`", "check", "--worktree", "-m", MESSAGE)
    yield cell(
        "`check --range`, a tenth of the commits",
        "check",
        "--range",
        f"HEAD~{COMMITS * scale // 10}..HEAD",
    )
    yield from plain("hooks install")
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "gc.auto=0"]
    yield cell("`git commit` with the hooks", *identity, "commit", "-am", MESSAGE, program="git")
    (folder / ".git/in").write_text(triples(0, TRIPLES * scale))
    yield from plain("mine")
    yield cell("`triples import`", "triples", "import", ".git/in")
    yield from plain(
        "triples list", "triples show 9", "triples export", "status", "lora list", "refit"
    )
    yield cell("`eval --tasks 2`, 135M", "eval", "--tasks", "2", "--model", MODEL)
    yield cell("`train --minutes 0.1`, 135M", "train", "--minutes", "0.1", "--model", MODEL)
    yield from plain("triples forget --all")
    for protocol in ("lsp", "acp", "mcp"):
        started = time.monotonic()
        client = Client(protocol, folder, MODEL)
        client.fix("Rename add_up to total")
        status = Path(f"/proc/{client.process.pid}/status").read_text()
        peak = int(status.partition("VmHWM:")[2].split()[0]) >> 10
        yield (
            f"`serve {protocol}`, start and a rename",
            f"{time.monotonic() - started:.2f} s, {peak} MiB",
        )
        client.close()


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as large:
        for (name, small), (_, big) in zip(
            measure(Path(usual), 1), measure(Path(large), 10), strict=True
        ):
            print(f"| {name} | {small} | {big} |", flush=True)


if __name__ == "__main__":
    main()
