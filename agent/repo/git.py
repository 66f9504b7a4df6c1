"""Run git, as bytes, with behaviour that the user's settings cannot change."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from daft_agent.diff import to_bytes, to_text
from daft_agent.errors import DaftError

# What git exports to hooks. They would point a command in another folder back at this repository.
_REPOSITORY_VARIABLES = (
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_PREFIX",
)  # fmt: skip
_PINNED = ("-c", "core.quotepath=false", "-c", "diff.suppressBlankEmpty=false")


class GitError(DaftError):
    """git refused."""

    def __init__(self, command: str, errors: bytes) -> None:
        lines = to_text(errors).strip().split("\n")
        cause = next((line for line in lines if line.startswith("fatal: ")), lines[0])
        super().__init__(f"git {command}: {cause.removeprefix('fatal: ')}")


class NoRepositoryError(DaftError):
    """The folder is not under git."""


def detached_environment() -> dict[str, str]:
    """The environment, less everything that ties git to the current repository."""
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


@dataclass(frozen=True)
class Repo:
    """`root` is the top of the work tree, or the git directory of a bare repository."""

    root: Path
    git_dir: Path
    common_dir: Path
    environment: Mapping[str, str] = field(repr=False, compare=False)

    @classmethod
    def open(cls, folder: Path | None = None, *, bare_ok: bool = False) -> Repo:
        """The repository at `folder`, or the current one with the index that a hook was given."""
        environment = dict(os.environ) if folder is None else detached_environment()
        environment.pop("GIT_DIFF_OPTS", None)
        environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
        start = (folder or Path.cwd()).resolve()
        if not start.is_dir():
            raise DaftError(f"{folder} is not a folder")
        asked = ("--is-inside-work-tree", "--git-dir", "--git-common-dir", "--show-cdup")
        try:
            answer = cls(start, start, start, environment).text("rev-parse", *asked)
        except GitError as error:
            if "not a git repository" in str(error):
                raise NoRepositoryError(f"{start} is not in a git repository") from error
            raise
        inside, git_dir, common_dir, *up = answer.split("\n")
        if inside != "true" and not bare_ok:
            raise DaftError(f"{start} has no work tree")
        root = "".join(up) if inside == "true" else git_dir
        top, own, common = ((start / path).resolve() for path in (root, git_dir, common_dir))
        return cls(top, own, common, environment)

    @classmethod
    def find(cls) -> Repo | None:
        """The current one, for commands that also work outside any."""
        try:
            return cls.open()
        except NoRepositoryError:
            return None

    @property
    def is_bare(self) -> bool:
        return self.root == self.git_dir

    @property
    def state_dir(self) -> Path:
        return self.common_dir / "daft-agent"

    def state_file(self, name: str) -> Path:
        """For writing. The folder holds source code, so only its owner may enter it."""
        self.state_dir.mkdir(mode=0o700, exist_ok=True)
        return self.state_dir / name

    def start(self, *args: str, stdin: int = subprocess.PIPE) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                ["git", *_PINNED, *args],
                cwd=self.root,
                env=self.environment,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except FileNotFoundError as error:
            raise DaftError("git is not installed, or not on PATH") from error

    def run(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        process = self.start(*args)
        output, errors = process.communicate(stdin)
        if process.returncode not in ok:
            raise GitError(next(each for each in args if each != "-c" and "=" not in each), errors)
        return output

    def text(self, *args: str, ok: tuple[int, ...] = (0,)) -> str:
        return to_text(self.run(*args, ok=ok)).removesuffix("\n")

    def names(self, *args: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return [name for name in self.text(*args).split("\0") if name]

    def commit_id(self, revision: str) -> str | None:
        target = f"{revision}^{{commit}}"
        return (
            self.text("rev-parse", "-q", "--verify", "--end-of-options", target, ok=(0, 1)) or None
        )

    def blobs(self, names: Iterable[str]) -> Iterator[bytes | None]:
        """The contents of each `revision:path`, or None where there is no such file."""
        # --batch reads one name a line.
        asked = [name if "\n" not in name else "" for name in names]
        output = self.run("cat-file", "--batch", stdin=to_bytes("".join(f"{n}\n" for n in asked)))
        position = 0
        for _ in asked:
            end = output.index(b"\n", position)
            *_, kind, size = b"- ", *output[position:end].split(b" ")
            position = end + 1
            if not size.isdigit():
                yield None
                continue
            yield output[position : position + int(size)] if kind == b"blob" else None
            position += int(size) + 1
