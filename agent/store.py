"""The journal of edits and the triples, in versioned SQLite under git's common directory."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from daft_agent.diff import File, Files, Patch, read_patch, to_bytes, to_text
from daft_agent.errors import DaftError
from daft_agent.proposal import Proposal
from daft_agent.repo.changes import files_at
from daft_agent.repo.git import Repo

State = Literal["applying", "accepted", "rejected", "undoing", "undone"]

_FILE = "store.sqlite"
_PAST_EDITS = 100
# Step n takes the store from version n to n + 1. Released steps never change.
_MIGRATIONS = (
    (
        """CREATE TABLE edits (
            id INTEGER PRIMARY KEY,
            created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
            state TEXT NOT NULL,
            worktree BLOB NOT NULL,
            instruction BLOB NOT NULL,
            patch BLOB NOT NULL,
            model BLOB NOT NULL,
            tests_pass INTEGER)""",
        """CREATE TABLE edit_files (
            edit INTEGER NOT NULL REFERENCES edits ON DELETE CASCADE,
            path BLOB NOT NULL,
            mode INTEGER NOT NULL,
            data BLOB NOT NULL,
            PRIMARY KEY (edit, path))""",
        # The files of a mined triple stay in git, at the commit `base`.
        """CREATE TABLE mined (
            fingerprint BLOB PRIMARY KEY,
            commit_id TEXT NOT NULL,
            base TEXT,
            time INTEGER NOT NULL,
            instruction TEXT NOT NULL,
            patch BLOB NOT NULL,
            test BLOB,
            tests_pass INTEGER)""",
        "CREATE TABLE mined_tips (walk TEXT NOT NULL, tip TEXT NOT NULL)",
    ),
    (
        # A triple's files are in git at the commit `base`, or else in triple_files.
        """CREATE TABLE triples (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            fingerprint BLOB NOT NULL UNIQUE,
            commit_id TEXT,
            base TEXT,
            time INTEGER NOT NULL,
            instruction TEXT NOT NULL,
            patch BLOB NOT NULL,
            test BLOB,
            tests_pass INTEGER,
            source TEXT NOT NULL,
            edit INTEGER,
            withdrawn INTEGER NOT NULL DEFAULT 0)""",
        "INSERT INTO triples SELECT NULL, *, 'mined', NULL, 0 FROM mined ORDER BY time",
        "DROP TABLE mined",
        "CREATE INDEX triples_by_commit ON triples (commit_id)",
        "CREATE INDEX triples_by_time ON triples (time, id, withdrawn, tests_pass, source)",
        """CREATE TABLE triple_files (
            triple INTEGER NOT NULL REFERENCES triples ON DELETE CASCADE,
            path BLOB NOT NULL,
            mode INTEGER NOT NULL,
            data BLOB NOT NULL,
            PRIMARY KEY (triple, path))""",
        "CREATE TABLE forgotten (key PRIMARY KEY)",
        "ALTER TABLE edits ADD COLUMN lora TEXT",
        "ALTER TABLE edits ADD COLUMN head TEXT",
        "ALTER TABLE edits ADD COLUMN seen INTEGER NOT NULL DEFAULT 0",
    ),
)


class Edit(NamedTuple):
    """A proposal that the user has answered."""

    id: int
    state: State
    instruction: str
    patch: Patch
    before: Files


class Moment(NamedTuple):
    """When an edit was made."""

    time: float
    head: str | None


@contextmanager
def connect(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection whose failures name the file."""
    try:
        with closing(sqlite3.connect(path, timeout=30)) as connection:
            yield connection
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.ProgrammingError):
            raise
        is_damaged = type(error) is sqlite3.DatabaseError  # its subclasses are for other faults
        advice = "; move it away to start afresh" * is_damaged
        raise DaftError(f"cannot use {path}: {error}{advice}") from error


@contextmanager
def open_store(repo: Repo) -> Iterator[Store]:
    with connect(repo.state_file(_FILE)) as connection:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")
        _migrate(connection)
        yield Store(connection, repo)


def check_store(repo: Repo) -> str:
    if not (repo.state_dir / _FILE).exists():
        return "nothing is stored yet"
    with open_store(repo) as store:
        (verdict,) = store.connection.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.DatabaseError(verdict)
    return str(repo.state_dir / _FILE)


def past_edits(repo: Repo) -> list[tuple[str, list[str]]]:
    """The instruction and the files of the newest triples that no commit holds yet."""
    if not (repo.state_dir / _FILE).exists():
        return []
    with open_store(repo) as store:
        rows = store.connection.execute(
            "SELECT instruction, patch FROM triples WHERE commit_id ISNULL AND NOT withdrawn"
            " ORDER BY id DESC LIMIT ?",
            (_PAST_EDITS,),
        )
        return [(text, read_patch(patch, from_git=True).paths) for text, patch in rows]


def _migrate(connection: sqlite3.Connection) -> None:
    if connection.execute("PRAGMA user_version").fetchone()[0] == len(_MIGRATIONS):
        return
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > len(_MIGRATIONS):
            raise DaftError(f"the store has format {version}, from a newer daft-agent; upgrade")
        for step in _MIGRATIONS[version:]:
            for statement in step:
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(_MIGRATIONS)}")


class Store:
    def __init__(self, connection: sqlite3.Connection, repo: Repo) -> None:
        self.connection, self._repo = connection, repo
        # Relative, so that undo still works after the repository is moved.
        self.worktree = bytes(repo.git_dir.relative_to(repo.common_dir))

    def add(self, proposal: Proposal, state: State) -> int:
        texts = to_bytes(proposal.instruction), bytes(proposal.patch), to_bytes(proposal.model)
        head = self._repo.commit_id("HEAD")
        with self.connection:
            (edit,) = self.connection.execute(
                "INSERT INTO edits (state, worktree, head, instruction, patch, model, lora,"
                " tests_pass, created)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, strftime('%Y-%m-%d %H:%M:%f')) RETURNING id",
                (state, self.worktree, head, *texts, proposal.lora, proposal.tests_pass),
            ).fetchone()
            before = proposal.before
            self._keep_files(
                edit, {path: before[path] for path in proposal.hashes if path in before}
            )
        return int(edit)

    def mark(self, edit: int, state: State) -> None:
        with self.connection:
            self.connection.execute("UPDATE edits SET state = ? WHERE id = ?", (state, edit))
            if state == "undone":
                self.connection.execute("DELETE FROM triples WHERE edit = ?", (edit,))
                self.scrub(edit, Patch())

    def start_undoing(self, edit: int, patch: Patch, restored: Files) -> None:
        """Keep what the next command needs if this one is killed."""
        with self.connection:
            self._keep_files(edit, restored)
            self.connection.execute(
                "UPDATE edits SET state = 'undoing', seen = 0, patch = ? WHERE id = ?",
                (bytes(patch), edit),
            )

    def scrub(self, edit: int, left: Patch) -> None:
        """Erase the edit's instruction and files, and put `left` in the place of its patch."""
        self._keep_files(edit, {})
        self.connection.execute(
            "UPDATE edits SET instruction = x'', patch = ? WHERE id = ?", (bytes(left), edit)
        )

    def committed_files(self, edit: Edit) -> Files:
        """The edit's files at the commit that it was made on."""
        return files_at(self._repo, self.moment_of(edit.id).head, edit.patch.paths)

    def edits(self, state: State, limit: int = -1) -> list[Edit]:
        """This work tree's edits in `state`, newest first."""
        where = "state = ? AND worktree = ? ORDER BY id DESC LIMIT ?"
        return list(self._edits(where, state, self.worktree, limit))

    def unseen_edits(self) -> Iterator[Edit]:
        """The settled edits that no earlier call gave, oldest first."""
        where = "NOT seen AND state NOT IN ('applying', 'undoing')"
        yield from self._edits(where)
        self.connection.execute(f"UPDATE edits SET seen = 1 WHERE {where}")

    def answers(self) -> dict[tuple[str, str | None], tuple[int, int]]:
        """For each model and LoRA, how many proposals were kept, and how many were answered."""
        rows = self.connection.execute(
            "SELECT model, lora, sum(state = 'accepted' AND id NOT IN"
            " (SELECT edit FROM triples WHERE withdrawn AND edit NOTNULL)), count(*)"
            " FROM edits GROUP BY 1, 2"
        )
        return {(to_text(model), lora): (kept, total) for model, lora, kept, total in rows}

    def moment_of(self, edit: int) -> Moment:
        query = "SELECT (julianday(created) - 2440587.5) * 86400, head FROM edits WHERE id = ?"
        return Moment(*self.connection.execute(query, (edit,)).fetchone())

    def _edits(self, where: str, *values: object) -> Iterator[Edit]:
        query = f"SELECT id, state, instruction, patch FROM edits WHERE {where}"
        for edit, state, instruction, raw in self.connection.execute(query, values).fetchall():
            patch = read_patch(raw, from_git=True) if raw else Patch()
            yield Edit(edit, state, to_text(instruction), patch, self._before(edit))

    def _keep_files(self, edit: int, files: Files) -> None:
        self.connection.execute("DELETE FROM edit_files WHERE edit = ?", (edit,))
        self.connection.executemany(
            "INSERT INTO edit_files VALUES (?, ?, ?, ?)",
            [(edit, to_bytes(path), file.mode, file.data) for path, file in files.items()],
        )

    def _before(self, edit: int) -> Files:
        rows = self.connection.execute(
            "SELECT path, data, mode FROM edit_files WHERE edit = ?", (edit,)
        )
        return {to_text(path): File(data, mode) for path, data, mode in rows}
