"""Bring the triples up to date with what the user really kept.

Nothing here runs during a commit. The post-commit git hook only adds the commit's id to a queue.
"""

import time
from collections import Counter
from contextlib import suppress

from daft_agent.diff import File, Patch, apply
from daft_agent.errors import DaftError, PatchError
from daft_agent.finetune.forms import contains, split_off
from daft_agent.finetune.mining import reverted_commits, to_triple
from daft_agent.finetune.secrets import holds_secret
from daft_agent.finetune.triples import Entry, Triples
from daft_agent.locking import locked
from daft_agent.repo.changes import Commit, commits, files_at
from daft_agent.repo.worktree import read_files
from daft_agent.sealing import seal
from daft_agent.store import Edit
from daft_agent.triple import Triple, fingerprint

_WALK = "kept"
_MAX_COMMITS = 500
_RECENT = 30
_UNSAVED_SECONDS = 3600
_MIN_TOKENS = 3
"""The user's own commits are few, so a short message is kept too."""
_PENDING = "edit NOTNULL AND commit_id ISNULL"


def catch_up(triples: Triples) -> None:
    queue, taken, lock = map(triples.repo.state_file, ("commits", "commits.taken", "commits.lock"))
    with locked(lock):
        if queue.exists() and not taken.exists():
            queue.replace(taken)
        queued = taken.read_text(errors="replace").split() if taken.exists() else []
        with triples.database:
            triples.database.execute("BEGIN IMMEDIATE")
            _CatchUp(triples, [each for each in queued if each.isalnum()][-_MAX_COMMITS:]).run()
        taken.unlink(missing_ok=True)


class _CatchUp:
    def __init__(self, triples: Triples, own: list[str]) -> None:
        self._triples, self._repo, self._own = triples, triples.repo, own
        self._orphans: set[str] = set()

    def run(self) -> None:
        self._take_edits()
        self._orphans = self._find_orphans()
        for commit in self._new_commits():
            with suppress(PatchError):  # past the limit of a patch
                self._take_commit(commit)
        if not self._repo.is_bare:
            self._withdraw_discarded()

    def _take_edits(self) -> None:
        triples = self._triples
        for edit in triples.store.unseen_edits():
            triple = Triple(edit.before, edit.instruction, edit.patch)
            if holds_secret(triple):
                triples.store.scrub(edit.id, self._for_undo(edit))
            elif edit.state == "accepted" and edit.instruction:
                for old in triples.entries(
                    "withdrawn AND fingerprint = ?", fingerprint(edit.patch)
                ):
                    triples.remove(old.id)
                if not triples.why_refused(triple):
                    accepted = int(triples.store.moment_of(edit.id).time)
                    triples.add(triple, "accepted", accepted, edit=edit.id)

    def _for_undo(self, edit: Edit) -> Patch:
        if edit.state != "accepted":
            return Patch()
        edited, committed = (
            apply(edit.patch, edit.before),
            self._triples.store.committed_files(edit),
        )
        return seal(edit.patch, edited.values(), committed.values())

    def _find_orphans(self) -> set[str]:
        """The recent commits that an amend, a rebase or a reset has left on no branch."""
        query = "SELECT commit_id FROM triples WHERE commit_id NOTNULL ORDER BY time DESC LIMIT ?"
        recent = {each for (each,) in self._triples.database.execute(query, (_RECENT,))}
        if not (recent := recent.union(self._own)):
            return set()
        asked = "rev-list", "--ignore-missing", *recent, "--not", "--branches", "HEAD", "--"
        return recent.intersection(self._repo.text(*asked).split())

    def _new_commits(self) -> list[Commit]:
        """Those queued, and those that HEAD has gained, oldest first."""
        repo, database = self._repo, self._triples.database
        if (head := repo.commit_id("HEAD")) is None:
            return []
        last = database.execute("DELETE FROM mined_tips WHERE walk = ? RETURNING tip", (_WALK,))
        tips = [tip for (tip,) in last.fetchall()]
        database.execute("INSERT INTO mined_tips VALUES (?, ?)", (_WALK, head))
        walk = "--no-merges", "--ignore-missing"
        found = [*commits(repo, *walk, "--no-walk=unsorted", *self._own)] if self._own else []
        since = min((entry.time for entry in self._triples.entries(_PENDING)), default=None)
        if head not in tips and (tips or since):
            bound = ["--not", *tips] if tips else [f"--since=@{since}"]
            found += commits(repo, *walk, f"--max-count={_MAX_COMMITS}", "--reverse", head, *bound)
        return sorted({each.id: each for each in found}.values(), key=lambda each: each.time)

    def _take_commit(self, commit: Commit) -> None:
        triples = self._triples
        if undone := self._undone_by(commit):
            for entry in undone:
                triples.update(entry.id, withdrawn=True)
            return
        is_own = self._take_back_rewritten(commit) or commit.id in self._own
        if self._settle_pending(commit):
            for entry in triples.entries("commit_id = ? AND edit ISNULL", commit.id):
                triples.remove(entry.id)
        elif is_own and not isinstance(
            mined := to_triple(commit, False, _MIN_TOKENS, Counter()), str
        ):
            triple = Triple({}, mined.instruction, mined.patch)
            if not triples.why_refused(triple, commit.id):
                triples.add(triple, "committed", commit.time, commit=commit.id, base=mined.base)

    def _undone_by(self, commit: Commit) -> list[Entry]:
        entries, reverse = self._triples.entries, commit.change.patch.reverse()
        named = [
            each for name in reverted_commits(commit) for each in entries("commit_id = ?", name)
        ]
        where = "fingerprint = ? AND commit_id NOTNULL AND time <= ?"
        return named or entries(where, fingerprint(reverse), commit.time)

    def _take_back_rewritten(self, commit: Commit) -> bool:
        """Drop what an amend, a squash or a rebase has made into `commit`. Was it the user's?"""
        patch, was_own = commit.change.patch, False
        for orphan in self._orphans - {commit.id}:
            for entry in self._triples.entries("commit_id = ? AND time <= ?", orphan, commit.time):
                if {*entry.patch.paths}.isdisjoint(patch.paths):
                    continue
                if (
                    contains(patch, entry.patch)
                    or self._repo.commit_id(f"{orphan}^") in commit.parents
                ):
                    was_own |= entry.source != "mined"
                    if entry.edit:
                        self._triples.update(entry.id, commit_id=None)
                    else:
                        self._triples.remove(entry.id)
        return was_own

    def _settle_pending(self, commit: Commit) -> bool:
        """Give each accepted edit that is in the commit its committed form. Was there any?"""
        triples, is_settled, without_newer = self._triples, False, dict[str, File]()
        # Newest first, each taken back out, so that edits made on top of each other stay apart.
        for entry in triples.entries(_PENDING):
            paths = entry.patch.paths
            if {*paths}.isdisjoint(commit.change.patch.paths) or not self._follows(commit, entry):
                continue
            if (triple := triples.with_files(entry)) is None:
                continue
            kept, others = split_off(triple, files_at(self._repo, commit.id, paths) | without_newer)
            if not _is_kept(entry, kept):
                continue
            is_settled = True
            without_newer |= apply(others, triple.before)
            if holds_secret(triple._replace(patch=kept)):
                triples.remove(entry.id)
            else:
                form = {"patch": bytes(kept), "fingerprint": fingerprint(kept)}
                triples.update(entry.id, commit_id=commit.id, withdrawn=False, **form)
        return is_settled

    def _follows(self, commit: Commit, entry: Entry) -> bool:
        if commit.time < entry.time and commit.id not in self._own:
            return False
        head = self._triples.store.moment_of(entry.edit or 0).head
        asked = "rev-list", "--ignore-missing", "--max-count=1", commit.id, "--not", head or ""
        return not head or bool(self._repo.text(*asked))

    def _withdraw_discarded(self) -> None:
        """An edit that is on no branch counts only while the work tree has it."""
        triples = self._triples
        here = f"{_PENDING} AND edit IN (SELECT id FROM edits WHERE worktree = ?)"
        pending = triples.entries(here, triples.store.worktree)[:_RECENT]
        reset = (each for name in self._orphans for each in triples.entries("commit_id = ?", name))
        for entry in [*(each for each in pending if not self._is_unsaved(each)), *reset]:
            with suppress(DaftError, OSError):
                if triple := triples.with_files(entry):
                    kept, _ = split_off(triple, read_files(self._repo.root, triple.patch.paths))
                    triples.update(entry.id, withdrawn=not _is_kept(entry, kept))

    def _is_unsaved(self, entry: Entry) -> bool:
        """Whether an editor has applied the edit lately, and no file of it was written since."""
        accepted = self._triples.store.moment_of(entry.edit or 0).time
        paths = (self._repo.root / path for path in entry.patch.paths)
        is_untouched = all(path.exists() and path.stat().st_ctime < accepted for path in paths)
        return is_untouched and time.time() < accepted + _UNSAVED_SECONDS


def _is_kept(entry: Entry, form: Patch) -> bool:
    """A withdrawn edit comes back only as itself, as from a stash."""
    return contains(form, entry.patch) if entry.withdrawn else bool(form)
