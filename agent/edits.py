"""Apply, reject and undo proposals.

An edit is stored before any file changes, so the next command can finish or take back one that
was killed half way.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from daft_agent.diff import Patch, apply
from daft_agent.errors import DaftError, PatchError
from daft_agent.locking import locked
from daft_agent.plugins import installed
from daft_agent.proposal import Proposal, digest
from daft_agent.repo.git import Repo
from daft_agent.repo.worktree import discard_staged, read_files, write_files
from daft_agent.sealing import unseal
from daft_agent.signals import uninterrupted
from daft_agent.store import Edit, Store, open_store


def accept(repo: Repo, proposal: Proposal) -> None:
    """Write all of the proposal or none of it, and store it as a triple."""
    with _settled(repo) as store:
        current = read_files(repo.root, proposal.hashes)
        for path, expected in proposal.hashes.items():
            if digest(current.get(path)) != expected:
                raise DaftError(f"{path} changed after the proposal was made; nothing was applied")
        store.add(proposal, "applying")
        try:
            write_files(repo.root, proposal.hashes, proposal.after)
        finally:
            _settle(repo, store)
    installed().tell("accepted", repo=repo, proposal=proposal)


def record(repo: Repo, proposal: Proposal) -> None:
    """Store a proposal that an editor has applied itself, as if `accept` had."""
    with open_store(repo) as store:
        store.add(proposal, "accepted")
    installed().tell("accepted", repo=repo, proposal=proposal)


def reject(repo: Repo, proposal: Proposal) -> None:
    with open_store(repo) as store:
        store.add(proposal, "rejected")
    installed().tell("rejected", repo=repo, proposal=proposal)


def undo(repo: Repo) -> Patch:
    """Take back the last accepted edit, keeping what the user has changed since, and return it."""
    with _settled(repo) as store:
        edits = store.edits("accepted", limit=1)
        if not edits:
            raise DaftError("there is nothing to undo")
        (edit,) = edits
        paths = edit.patch.paths
        current = read_files(repo.root, paths)
        try:
            patch = unseal(
                edit.patch, lambda: [*current.values(), *store.committed_files(edit).values()]
            )
            restored = current if current == edit.before else apply(patch.reverse(), current)
        except PatchError as error:
            raise DaftError(f"nothing was undone, to keep your newer text: {error}") from error
        store.start_undoing(edit.id, patch, restored)
        try:
            write_files(repo.root, paths, restored)
        except OSError:
            if read_files(repo.root, paths) == current:
                store.mark(edit.id, "accepted")
            raise
        store.mark(edit.id, "undone")
        return patch


def recover(repo: Repo) -> None:
    """Settle what a killed command left. Also shows early that the store can be used."""
    with _settled(repo):
        pass


@contextmanager
def _settled(repo: Repo) -> Iterator[Store]:
    with open_store(repo) as store, locked(repo.state_file("edits.lock")), uninterrupted():
        _settle(repo, store)
        yield store


def _settle(repo: Repo, store: Store) -> None:
    for edit in store.edits("applying") + store.edits("undoing"):
        discard_staged(repo.root, edit.patch.paths)
        written = _written(repo, edit)
        if written == edit.patch.paths:
            store.mark(edit.id, "accepted")
        else:
            write_files(repo.root, written, edit.before)
            store.mark(edit.id, "undone")


def _written(repo: Repo, edit: Edit) -> list[str]:
    """The paths that hold exactly what the edit writes."""
    after, current = apply(edit.patch, edit.before), read_files(repo.root, edit.patch.paths)
    return [path for path in edit.patch.paths if current.get(path) == after.get(path)]
