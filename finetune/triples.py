"""A repository's stored triples: accepted fixes, the user's commits, mined and imported ones."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Literal, NamedTuple

from daft_agent.diff import REGULAR, File, Patch, read_patch, to_bytes, to_text
from daft_agent.errors import DaftError
from daft_agent.finetune.secrets import holds_secret
from daft_agent.repo.git import Repo
from daft_agent.store import Store, open_store
from daft_agent.triple import Triple, fingerprint

Source = Literal["accepted", "committed", "mined", "imported"]
_MIN_TO_TRAIN = 12
_LOADED_TOGETHER = 64
_LIVE = "NOT withdrawn AND tests_pass IS NOT 0"


class Entry(NamedTuple):
    """A triple without its files."""

    id: int
    source: Source
    time: int
    commit: str | None
    base: str | None
    """The commit that has its files. Without one, they are in the store."""
    instruction: str
    raw_patch: bytes
    tests_pass: int | None
    edit: int | None
    withdrawn: int

    @property
    def patch(self) -> Patch:
        return read_patch(self.raw_patch, from_git=True)


def require_enough(usable: int, skipped: Mapping[str, int]) -> None:
    if usable < _MIN_TO_TRAIN:
        raise DaftError(
            f"too few triples: training needs {_MIN_TO_TRAIN}, and there are {usable}"
            f"{describe_skipped(skipped)}; accept more fixes, or run `daft-agent mine`"
        )


def describe_skipped(skipped: Mapping[str, int]) -> str:
    listed = ", ".join(f"{count} {reason.replace('_', ' ')}" for reason, count in skipped.items())
    return listed and f" (left out: {listed})"


def _modes(patch: Patch) -> dict[str, int]:
    """Of the files before the patch."""
    return {each.old_path: each.old_mode or REGULAR for each in patch.files if each.old_path}


@contextmanager
def open_triples(repo: Repo) -> Iterator[Triples]:
    with open_store(repo) as store:
        yield Triples(repo, store)


class Triples:
    """Changes join the caller's transaction on `database`.

    Rows are fetched at once: a background run may fall asleep anywhere, and must hold no lock then.
    """

    def __init__(self, repo: Repo, store: Store) -> None:
        self.repo, self.store, self.database = repo, store, store.connection
        self.unloadable: Counter[str] = Counter()

    def entries(self, where: str = _LIVE, *values: object) -> list[Entry]:
        """Newest first."""
        rows = self.database.execute(
            "SELECT id, source, time, commit_id, base, instruction, patch, tests_pass, edit,"
            f" withdrawn FROM triples WHERE {where} ORDER BY time DESC, id DESC",
            values,
        )
        return [Entry(*row) for row in rows.fetchall()]

    def entry(self, triple: int) -> Entry:
        for found in self.entries("id = ?", min(triple, 2**62)):
            return found
        raise DaftError(f"there is no triple {triple}; see `daft-agent triples list`")

    def ids(self) -> list[int]:
        """Newest first."""
        query = f"SELECT id FROM triples WHERE {_LIVE} ORDER BY time DESC, id DESC"
        return [each for (each,) in self.database.execute(query).fetchall()]

    def counts(self) -> dict[str, int]:
        query = f"SELECT source, count(*) FROM triples WHERE {_LIVE} GROUP BY source"
        return dict(self.database.execute(query).fetchall())

    def load(self, ids: Iterable[int]) -> Iterator[Triple]:
        """With their files. `unloadable` counts those whose files are gone or hold a secret."""
        remaining = iter(ids)
        while batch := list(islice(remaining, _LOADED_TOGETHER)):
            entries = [entry for each in batch for entry in self.entries("id = ?", each)]
            yield from self._usable(self._with_files(entries))

    def _usable(self, triples: Iterable[Triple | None]) -> Iterator[Triple]:
        for triple in triples:
            if triple is None or holds_secret(triple):
                self.unloadable["secret" if triple else "gone"] += 1
            else:
                yield triple

    def with_files(self, entry: Entry) -> Triple | None:
        """None if history was rewritten, and git has since collected the files."""
        return next(self._with_files([entry]))

    def _with_files(self, entries: list[Entry]) -> Iterator[Triple | None]:
        """One call of git serves them all."""
        pairs = [(entry, entry.patch) for entry in entries]
        names = [
            f"{each.base}:{path}" for each, patch in pairs if each.base for path in _modes(patch)
        ]
        blobs = dict(zip(names, self.repo.blobs(names), strict=True)) if names else {}
        return (self._whole(entry, patch, blobs) for entry, patch in pairs)

    def _whole(
        self, entry: Entry, patch: Patch, blobs: Mapping[str, bytes | None]
    ) -> Triple | None:
        modes = _modes(patch)
        found = ((path, blobs.get(f"{entry.base}:{path}")) for path in modes)
        before = {path: File(data, modes[path]) for path, data in found if data is not None}
        rows = self.database.execute(
            "SELECT path, data, mode FROM triple_files WHERE triple = ?", (entry.id,)
        )
        before |= {to_text(path): File(data, mode) for path, data, mode in rows.fetchall()}
        is_whole = before.keys() >= modes.keys()
        return Triple(before, entry.instruction, patch, entry.id) if is_whole else None

    def why_refused(self, triple: Triple, commit: str | None = None) -> str | None:
        key = fingerprint(triple.patch)
        known = "SELECT 1 FROM triples WHERE fingerprint = ? OR commit_id = ? AND edit NOTNULL"
        if self.database.execute(known, (key, commit)).fetchone():
            return "duplicate"
        if self.database.execute(
            "SELECT 1 FROM forgotten WHERE key IN (?, ?)", (key, commit)
        ).fetchone():
            return "forgotten"
        return "secret" if holds_secret(triple) else None

    def add(
        self,
        triple: Triple,
        source: Source,
        time: int,
        *,
        commit: str | None = None,
        base: str | None = None,
        edit: int | None = None,
    ) -> int:
        """Ask `why_refused` first."""
        instruction = triple.instruction.encode(errors="replace").decode()
        patch = fingerprint(triple.patch), bytes(triple.patch)
        (added,) = self.database.execute(
            "INSERT INTO triples (fingerprint, patch, source, time, commit_id, base, instruction,"
            " edit) VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            (*patch, source, time, commit, base, instruction, edit),
        ).fetchone()
        self.database.executemany(
            "INSERT INTO triple_files VALUES (?, ?, ?, ?)",
            [(added, to_bytes(path), file.mode, file.data) for path, file in triple.before.items()],
        )
        return int(added)

    def update(self, triple: int, **columns: object) -> None:
        settings = ", ".join(f"{name} = ?" for name in columns)
        self.database.execute(
            f"UPDATE OR REPLACE triples SET {settings} WHERE id = ?", (*columns.values(), triple)
        )

    def remove(self, triple: int) -> None:
        self.database.execute("DELETE FROM triples WHERE id = ?", (triple,))

    def forget(self, ids: Iterable[int], all_proposals: bool = False) -> None:
        """Erase the triples, and each proposal that holds one. A hash keeps them from returning."""
        entries = [self.entry(each) for each in ids]
        self.database.execute("VACUUM")  # with no room for the last step, erase nothing
        with self.database:
            self.database.execute("DELETE FROM edits WHERE ?", (all_proposals,))
            for entry in entries:
                keys = [(key,) for key in (fingerprint(entry.patch), entry.commit) if key]
                self.database.executemany("INSERT OR IGNORE INTO forgotten VALUES (?)", keys)
                self.remove(entry.id)
                self.database.execute(
                    "DELETE FROM edits WHERE id = ? OR instruction = ? AND state != 'accepted'",
                    (entry.edit, to_bytes(entry.instruction)),
                )
        self.database.execute("VACUUM")
