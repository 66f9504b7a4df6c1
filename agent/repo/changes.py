"""Patches out of git: the index, the work tree and commits, whatever the user's diff settings."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from daft_agent.diff import File, Patch, read_patch, to_bytes, to_text
from daft_agent.diff.quoting import quote
from daft_agent.repo.git import GitError, Repo

HISTORY_DEPTH = 400
_PATCH_OPTIONS = (
    "-p", "-M", "-U3", "--full-index", "--no-color", "--no-ext-diff", "--no-textconv",
    "--src-prefix=a/", "--dst-prefix=b/", "--diff-algorithm=myers", "--inter-hunk-context=0",
    f"-O{os.devnull}", "--submodule=short", "--ignore-submodules=none", "--no-relative",
)  # fmt: skip
_CHUNK_BYTES = 2**20


class Change(NamedTuple):
    patch: Patch
    base: str | None
    """The commit or tree that the patch was made against, where there is one."""


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    time: int
    author: str
    message: str
    diff: bytes

    @property
    def title(self) -> str:
        subject = self.message.partition("\n")[0]
        return f"{self.id[:10]} {subject}"

    @cached_property
    def change(self) -> Change:
        return Change(_parse(self.diff), self.parents[0] if self.parents else None)


def staged(repo: Repo, base: str | None, *, binary: bool = False) -> Change:
    """The index against the commit `base`. `binary`: with the data of binary files."""
    tree = base or to_text(repo.run("hash-object", "-t", "tree", "--stdin")).strip()
    options = ("--cached", "--ita-invisible-in-index", *_PATCH_OPTIONS, *["--binary"] * binary)
    return Change(_parse(repo.run("diff-index", *options, tree, "--")), base)


def with_everything_staged(repo: Repo, folder: Path) -> Repo:
    """The repository as after `git add -A`, with the new index and objects kept in `folder`."""
    import shutil  # 4 ms that a git hook does not need

    (folder / "objects").mkdir(parents=True, exist_ok=True)
    if (repo.git_dir / "index").exists():
        shutil.copy2(repo.git_dir / "index", folder / "index")
    private = {
        "GIT_INDEX_FILE": str(folder / "index"),
        "GIT_OBJECT_DIRECTORY": str(folder / "objects"),
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": quote(str(repo.common_dir / "objects"), always=True),
    }
    aside = replace(repo, environment={**repo.environment, **private})
    aside.run("-c", "core.splitIndex=false", "-c", "core.safecrlf=false", "add", "-A")
    return aside


def check_out(repo: Repo, commit: str, folder: Path, index: Path) -> None:
    """Write the files of `commit` into an empty folder, by way of a new index file."""
    aside = replace(
        repo,
        environment={
            **repo.environment,
            "GIT_INDEX_FILE": str(index),
            "GIT_WORK_TREE": str(folder),
        },
    )
    aside.run(
        "-c",
        "core.splitIndex=false",
        "read-tree",
        "--no-sparse-checkout",
        "--no-recurse-submodules",
        "--reset",
        "-u",
        commit,
    )


def shallow_edge(repo: Repo) -> list[str]:
    """The commits whose parents were not fetched, and which seem to add every file."""
    listing = repo.common_dir / "shallow"
    return listing.read_text().split() if listing.exists() else []


def commits(repo: Repo, *revisions: str) -> Iterator[Commit]:
    """Commits with their diffs, from one streamed git call. `revisions` are as for `git log`."""
    # Any fixed separator could stand in a file or a message.
    mark = os.urandom(12).hex()
    process = repo.start(
        "log", f"--format={mark}%H%x00%P%x00%ct%x00%an <%ae>%x00%B%x00", "--root",
        "--no-show-signature", "--no-notes", "--encoding=UTF-8", *_PATCH_OPTIONS, *revisions, "--",
    )  # fmt: skip
    with process:
        assert process.stdout and process.stderr
        try:
            pending = bytearray()
            while chunk := process.stdout.read(_CHUNK_BYTES):
                pending += chunk
                if (
                    end := pending.rfind(
                        mark.encode(), max(len(pending) - len(chunk) - len(mark), 1)
                    )
                ) > 0:
                    yield from map(_commit, bytes(pending[:end]).split(mark.encode())[1:])
                    del pending[:end]
            errors = process.stderr.read()
            if process.wait():
                raise GitError("log", errors)
            if pending:
                yield _commit(bytes(pending[len(mark) :]))
        finally:
            process.kill()


def files_at(repo: Repo, revision: str | None, paths: Collection[str]) -> dict[str, File]:
    """The contents of those of `paths` that `revision` has. Modes are not read."""
    if revision is None or not paths:
        return {}
    found = zip(paths, repo.blobs(f"{revision}:{path}" for path in paths), strict=True)
    return {path: File(data) for path, data in found if data is not None}


def history(
    repo: Repo, revision: str, paths: Collection[str] = (), depth: int = HISTORY_DEPTH
) -> dict[str, frozenset[str]]:
    """Which of `paths` each of the latest commits up to `revision` changed, newest first."""
    changes = changed_paths(repo, latest_commits(repo, revision, depth), paths)
    return {commit: frozenset(names) for commit, names in changes.items()}


def latest_commits(repo: Repo, revision: str, count: int) -> list[str]:
    """Newest first, without merges."""
    options = "--no-merges", "--ignore-missing", f"--max-count={count}"
    return repo.text("rev-list", *options, revision, "--").split()


def changed_paths(repo: Repo, ids: list[str], among: Collection[str] = ()) -> dict[str, list[str]]:
    options = "--always", "-r", "-z", "--name-only", "--no-renames"
    changed: dict[str, list[str]] = {commit: [] for commit in ids}
    current: list[str] = []
    for name in _about_each(repo, ids, "diff-tree", *options, "--", *among):
        if name in changed:
            current = changed[name]
        else:
            current.append(name)
    return changed


def titles(repo: Repo, ids: list[str]) -> list[str]:
    options = "--no-walk=unsorted", "--no-show-signature", "--encoding=UTF-8", "-z", "--format=%s"
    return _about_each(repo, ids, "log", *options)


def _about_each(repo: Repo, ids: list[str], command: str, *options: str) -> list[str]:
    lines = to_bytes("".join(f"{each}\n" for each in ids))
    listing = repo.run(command, "--stdin", *options, stdin=lines) if ids else b""
    return to_text(listing).split("\0")[:-1]


def _commit(record: bytes) -> Commit:
    commit, parents, time, author, message, diff = record.split(b"\0", 5)
    text = message.decode(errors="replace").strip()
    return Commit(
        to_text(commit),
        tuple(to_text(parents).split()),
        int(time or 0),
        to_text(author),
        text,
        diff.lstrip(b"\n"),
    )


def _parse(raw: bytes) -> Patch:
    return read_patch(raw, from_git=True) if raw.strip() else Patch()
