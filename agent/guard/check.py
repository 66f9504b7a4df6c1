"""Judge changes with what their repository knows: the old files, and the history before them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from daft_agent.background import in_background
from daft_agent.diff import File, FilePatch, Files, Patch, apply, place
from daft_agent.errors import DaftError
from daft_agent.guard.evidence import History
from daft_agent.guard.intent import Intent
from daft_agent.guard.judge import Guard
from daft_agent.guard.judgement import Judgement
from daft_agent.paths import is_inside
from daft_agent.repo.changes import (
    Change,
    Commit,
    commits,
    files_at,
    history,
    shallow_edge,
    staged,
    with_everything_staged,
)
from daft_agent.repo.git import Repo
from daft_agent.repo.worktree import read_files

_MAX_FILES_OPENED = 200


def check(
    repo: Repo | None, change: Change | Patch, instruction: str, guard: Guard | None = None
) -> Judgement:
    """Judge a change from git, or a patch from anywhere. The repository is optional for a patch."""
    intent = Intent(instruction)
    patch = change if isinstance(change, Patch) else change.patch
    if repo is None:
        return (guard or Guard.of(None)).judge(patch, intent, {})
    base = repo.commit_id("HEAD") if isinstance(change, Patch) else change.base
    if base is None and patch is not change:
        intent.wide = True  # a first commit brings in a whole project
    paths = _old_paths(patch)

    def earlier() -> History:
        # An agent's snapshot is a tree, which has no history.
        is_telling = len(paths) > 1 and intent.limits_scope
        return list(history(repo, base, paths).values()) if base and is_telling else []

    co_changes = in_background(earlier)
    before = files_at(repo, base, paths)
    if patch is change:
        before |= _files_that_fit(repo, patch, paths, before)
    return (guard or Guard.of(repo)).judge(patch, intent, before, co_changes)


def check_uncommitted(repo: Repo, instruction: str, *, binary: bool = False) -> Judgement:
    """All work since HEAD, new files too. `binary`: with the data of binary files."""
    import tempfile  # 4 ms that a git hook does not need

    with tempfile.TemporaryDirectory(prefix="daft-agent-") as folder:
        repo = with_everything_staged(repo, Path(folder))
        return check(repo, staged(repo, repo.commit_id("HEAD"), binary=binary), instruction)


def check_commits(
    repo: Repo, *revisions: str, instruction: str | None = None
) -> Iterator[tuple[Commit, Judgement]]:
    """Each commit that is no merge, oldest first, by its own message unless one is given."""
    guard, edge = Guard.of(repo), shallow_edge(repo)
    for commit in commits(repo, "--no-merges", "--reverse", *revisions):
        if commit.id in edge:
            raise DaftError(
                f"this shallow clone lacks the parent of {commit.id[:10]}; fetch more history"
            )
        yield (
            commit,
            check(
                repo, commit.change, commit.message if instruction is None else instruction, guard
            ),
        )


def _old_paths(patch: Patch) -> list[str]:
    paths = (change.old_path for change in patch.files if change.old_path and change.hunks)
    return [path for path in paths if is_inside(path)][:_MAX_FILES_OPENED]


def _files_that_fit(
    repo: Repo, patch: Patch, paths: list[str], committed: Files
) -> dict[str, File]:
    """The old files of a patch that was made on uncommitted work, or is applied already."""
    files: dict[str, File] = {}
    for change in patch.files:
        path = change.old_path or ""
        if path in paths and not _fits(change, committed.get(path)):
            with suppress(DaftError, OSError):
                current = read_files(repo.root, [path])
                is_old = _fits(change, current.get(path))
                files |= current if is_old else apply(Patch((change,)).reverse(), current)
    return files


def _fits(change: FilePatch, file: File | None) -> bool:
    return file is not None and all(place(hunk, file.lines) is not None for hunk in change.hunks)
