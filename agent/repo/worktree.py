"""List, read and replace files in the work tree, never outside it."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from daft_agent.diff import EXECUTABLE, REGULAR, SYMLINK, File, Files
from daft_agent.errors import DaftError
from daft_agent.paths import is_inside
from daft_agent.repo.git import Repo

_STAGED = ".daft-agent"


def list_files(repo: Repo, *, ignored: bool = False) -> list[str]:
    """Tracked and untracked files, submodules' too. With `ignored`: the other files and folders."""
    listed = repo.names("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    paths = []
    for path in dict.fromkeys(name.rstrip("/") for name in listed if not name.endswith(_STAGED)):
        with suppress(FileNotFoundError, NotADirectoryError):  # deleted, or not checked out
            if not stat.S_ISDIR(os.lstat(f"{repo.root}/{path}").st_mode):
                paths += [] if ignored else [path]
            elif (repo.root / path / ".git").exists():
                nested = list_files(Repo.open(repo.root / path), ignored=ignored)
                paths += [f"{path}/{name}" for name in nested]
    if ignored:
        names = repo.names("ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory")
        paths += [name.rstrip("/") for name in names]
    return paths


def path_in(root: Path, given: Path) -> str:
    """`given`, absolute or from `root`, as a path in the work tree with its links followed."""
    target = root / given if "\0" in str(given) else (root / given).resolve()
    path = target.relative_to(root).as_posix() if target.is_relative_to(root) else ""
    if path != "." and not is_inside(path):
        raise DaftError(f"{given} leads outside the repository")
    return path


def locate_inside(root: Path, path: str) -> Path:
    """Where `path` is, if that is below `root`, outside `.git` and reached through no link."""
    if not is_inside(path):
        raise DaftError(f"{path} is not a path in the work tree")
    target = root / path
    if target.parent.resolve() != target.parent:
        raise DaftError(f"{path} is behind a symbolic link")
    return target


def read_files(root: Path, paths: Iterable[str]) -> dict[str, File]:
    """Those of `paths` that exist."""
    files = {}
    for path in paths:
        target = locate_inside(root, path)
        with suppress(FileNotFoundError, NotADirectoryError):
            status = target.lstat()
            if stat.S_ISLNK(status.st_mode):
                files[path] = File(bytes(target.readlink()), SYMLINK)
            elif stat.S_ISREG(status.st_mode):
                mode = EXECUTABLE if status.st_mode & stat.S_IXUSR else REGULAR
                files[path] = File(target.read_bytes(), mode)
    return files


def write_files(root: Path, paths: Iterable[str], files: Files, *, durable: bool = True) -> None:
    """Make each of `paths` as it is in `files`. All are written aside before any is replaced."""
    targets = {path: locate_inside(root, path) for path in paths}
    try:
        for path in targets.keys() & files.keys():
            _stage(targets[path], files[path], durable)
        for path, target in targets.items():
            if path in files:
                _staged(target).replace(target)
            else:
                target.unlink(missing_ok=True)
    finally:
        discard_staged(root, targets)


def discard_staged(root: Path, paths: Iterable[str]) -> None:
    """Remove what was written aside and, like git, the folders that are left empty."""
    for path in paths:
        target = locate_inside(root, path)
        with suppress(OSError):
            _staged(target).unlink()
        with suppress(OSError):
            os.removedirs(target.parent)


def _staged(target: Path) -> Path:
    return target.with_name(f".{target.name[:200]}{_STAGED}")


def _stage(target: Path, file: File, durable: bool) -> None:
    staged = _staged(target)
    staged.parent.mkdir(parents=True, exist_ok=True)
    staged.unlink(missing_ok=True)
    if file.mode == SYMLINK:
        staged.symlink_to(os.fsdecode(file.data))
        return
    with staged.open("xb") as stream:
        model = target if target.is_file() and not target.is_symlink() else staged
        old = model.stat()
        permissions = stat.S_IMODE(old.st_mode)
        if file.mode != EXECUTABLE:
            permissions &= ~0o111 if permissions & stat.S_IXUSR else ~0
        elif not permissions & stat.S_IXUSR:
            permissions |= (permissions & 0o444) >> 2
        with suppress(PermissionError):
            os.chown(staged, old.st_uid, old.st_gid)
        staged.chmod(permissions)
        stream.write(file.data)
        if durable:
            stream.flush()
            os.fsync(stream.fileno())
