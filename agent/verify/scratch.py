"""A disposable copy of the work tree, with the user's uncommitted work."""

from __future__ import annotations

import fcntl
import os
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate, count
from pathlib import Path
from threading import Event

from daft_agent.diff import Files
from daft_agent.repo.changes import check_out
from daft_agent.repo.git import Repo, detached_environment
from daft_agent.repo.worktree import list_files, locate_inside, write_files
from daft_agent.verify.caches import link_go_cache
from daft_agent.verify.process import Run, run_limited
from daft_agent.verify.sandbox import UNCONFINED, Sandbox

_MAX_COPIED_IGNORED_BYTES = 64 * 2**20
_LONG_AGO_NS = 0
_SITE = str(Path(__file__).with_name("site"))
_PREFIX = "daft-agent-copy-"


@contextmanager
def open_scratch(
    repo: Repo, sandbox: Sandbox, memory_mib: int, commit: str | None = None
) -> Iterator[Scratch]:
    """A copy of the work tree, or of `commit` with the work tree's installed dependencies."""
    _remove_abandoned()
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder,
        _claimed(folder),
    ):
        scratch = Scratch(repo, Path(folder).resolve(), sandbox, memory_mib)
        scratch.fill(commit)
        yield scratch


@contextmanager
def _claimed(folder: str | Path, flags: int = 0) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | flags)
        yield
    finally:
        os.close(handle)


def _remove_abandoned() -> None:
    """The copies of killed commands. A live one is claimed before it is filled."""
    for tree in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/tree"):
        with suppress(OSError), _claimed(tree.parent, fcntl.LOCK_NB):
            if tree.parent.stat().st_uid == os.getuid():
                shutil.rmtree(tree.parent)


class Scratch:
    """`folder` holds the copy and the tests' temporary files, and is all that they may write to."""

    def __init__(self, repo: Repo, folder: Path, sandbox: Sandbox, memory_mib: int) -> None:
        self.folder = folder
        self.stop = Event()
        """Setting it ends a run."""
        self.unsaved: Files = {}
        """An editor's buffers, which stand in for their files."""
        self.root = folder / "tree" / (repo.root.name or "root")
        self.cache, self.trace = folder / "cache", folder / "trace"
        self._repo, self._sandbox, self._memory_mib = repo, sandbox, memory_mib
        self._real = repo.root
        self._copied: dict[str, tuple[int, int]] = {}
        self._edited: set[str] = set()
        # Bytecode caches and make compare whole seconds, so each write gets a later one.
        self._clock = count(int(time.time()) + 2)
        self.root.mkdir(parents=True)
        (folder / "tmp").mkdir()

    def fill(self, commit: str | None) -> None:
        repo = self._repo
        if commit:
            check_out(repo, commit, self.root, self.folder / "index")
        for path in [] if commit else list_files(repo):
            if "__pycache__/" not in path:
                self._copy(path)
        for path in [] if repo.is_bare else list_files(repo, ignored=True):
            with suppress(FileNotFoundError):
                self._bring_ignored(path)
        if any(path.endswith("go.mod") for path in self._copied):
            link_go_cache(self.cache / "go")
        # Tests may ask git for a version. Only a sandbox keeps them from changing the repository.
        if self._sandbox != UNCONFINED:
            (self.root / ".git").write_text(f"gitdir: {repo.git_dir}\n")

    def run(self, command: str, seconds: float, *, traced: bool = False) -> Run:
        """With `traced`, the lines that Python runs are added to the file `trace`."""
        prefix, command = self._sandbox.prefix(self.folder), self._translate(command)
        # `PYTHONPATH=src pytest` would otherwise drop our own entry.
        command = re.sub(
            r"\bPYTHONPATH=", lambda found: f"{found[0]}{shlex.quote(_SITE)}:", command
        )
        environment = self._environment() | (
            {"DAFT_AGENT_TRACE": str(self.trace)} if traced else {}
        )
        return run_limited(
            prefix, command, self.root, environment, seconds, self._memory_mib, self.stop
        )

    def _translate(self, text: str) -> str:
        """`text` with the work tree's path replaced by the copy's."""
        return re.sub(
            rf"(?<![\w/.-]){re.escape(str(self._real))}(?![\w.-])", lambda _: str(self.root), text
        )

    def _environment(self) -> dict[str, str]:
        environment = detached_environment()
        imports = [_SITE, environment.get("PYTHONPATH", "")]
        return environment | {
            "PYTHONPATH": os.pathsep.join(filter(None, imports)),
            "DAFT_AGENT_REAL_ROOT": str(self._real),
            "DAFT_AGENT_COPY_ROOT": str(self.root),
            "TMPDIR": str(self.folder / "tmp"),
            "XDG_CACHE_HOME": str(self.cache),
            "GOCACHE": str(self.cache / "go"),
            "npm_config_cache": str(self.cache / "npm"),
            "UV_NO_SYNC": "1",
            "NO_COLOR": "1",
        }

    def show(self, files: Files) -> None:
        """Make the copy the work tree plus `files`, whatever the last run did to it."""
        files = {**self.unsaved, **files}
        for path in self._edited - self._copied.keys():
            locate_inside(self.root, path).unlink(missing_ok=True)
        for path, stamp in self._copied.items():
            if path not in files and self._stamp(path) != stamp:
                self._copy(path)
                self._touch(path)
                self._copied[path] = self._stamp(path)
        write_files(self.root, files, files, durable=False)
        for path in files:
            self._touch(path)
        self._edited = set(files)

    def files_read(self) -> set[str]:
        """The copied files that were opened since, where the file system keeps access times."""
        read = set()
        for path in self._copied:
            with suppress(OSError):
                if os.lstat(f"{self.root}/{path}").st_atime_ns != _LONG_AGO_NS:
                    read.add(path)
        return read

    def _stamp(self, path: str) -> tuple[int, int]:
        try:
            stat = os.lstat(f"{self.root}/{path}")
        except OSError:
            return 0, 0
        return stat.st_ino, stat.st_ctime_ns

    def _touch(self, path: str) -> None:
        now = next(self._clock)
        with suppress(FileNotFoundError):
            os.utime(self.root / path, (now, now), follow_symlinks=False)

    def _copy(self, path: str) -> None:
        # Checked each time: a candidate may have put a link where a folder was.
        source, target = self._real / path, locate_inside(self.root, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        with suppress(FileNotFoundError):  # the user works on meanwhile
            if source.is_symlink():
                target.symlink_to(self._translate(str(source.readlink())))
            elif source.is_file():
                status = source.stat()
                shutil.copyfile(source, target)
                target.chmod(status.st_mode)
                os.utime(target, ns=(_LONG_AGO_NS, status.st_mtime_ns))
        self._copied[path] = self._stamp(path)

    def _bring_ignored(self, path: str) -> None:
        """Link dependencies, copy build products, and leave caches behind."""
        source, target = self._real / path, self.root / path
        is_dependencies = source.name == "node_modules" or (source / "pyvenv.cfg").exists()
        is_cache = source.name == "__pycache__" or (source / "CACHEDIR.TAG").exists()
        if os.path.lexists(target) or source.suffix == ".pyc" or (is_cache and not is_dependencies):
            return
        locate_inside(self.root, path).parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink() or is_dependencies or _is_large(source):
            target.symlink_to(source)
        elif source.is_dir():
            with suppress(shutil.Error):  # sockets, and files that we may not read
                shutil.copytree(source, target, True, shutil.ignore_patterns("__pycache__"))
        elif source.is_file() and os.access(source, os.R_OK):
            shutil.copy2(source, target)


def _is_large(source: Path) -> bool:
    files = source.rglob("*") if source.is_dir() else [source]
    sizes = accumulate(max(file.lstat().st_size, 2**14) for file in files)
    return any(size > _MAX_COPIED_IGNORED_BYTES for size in sizes)
