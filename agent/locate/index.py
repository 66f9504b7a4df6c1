"""BM25 over files, the names they define and commit titles. Only what changed is read again."""

import os
import re
import sqlite3
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from typing import NamedTuple, TypeVar

from daft_agent.diff import to_bytes, to_text
from daft_agent.errors import DaftError
from daft_agent.repo.changes import changed_paths, latest_commits, titles
from daft_agent.repo.git import Repo
from daft_agent.store import connect
from daft_agent.words import count_identifiers, name_terms, terms

MAX_FILE_BYTES = 2**20
_MAX_QUERY_TERMS = 200
# BM25 gains next to nothing from more repeats than this.
_MAX_REPEATS = 8
_COMMITS = 1500
_MAX_COMMIT_FILES = 20
_TEXTS = "CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5(title, names, body, tokenize=ascii)"
_TABLES = (
    _TEXTS,
    "CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, path, stamp, is_text, imports)",
    "CREATE VIRTUAL TABLE IF NOT EXISTS titles USING fts5(title, tokenize=ascii)",
    "CREATE TABLE IF NOT EXISTS commits (id INTEGER PRIMARY KEY, hash, paths)",
)
# Parsing every file would treble the first run, so only the best few meet tree-sitter.
_DEFINED = re.compile(
    rb"\n[ \t]*(?:export |default |async |pub |public )*"
    rb"(?:def|class|function|func(?: \([^()\n]*\))?|fn|struct|enum|trait|interface|type) (\w+)"
    rb"|\n(?:export )?(?:const |let |var |#define )?(\w+) ?[:=]"
)
_IMPORTS = re.compile(rb"\n(?:(?:import|from|use|#include) |\} from |\t\"|.{0,40}require\()(.*)")

T = TypeVar("T")
Scores = dict[str, float]


class Fields(NamedTuple):
    """How much a match counts in each part of a text."""

    title: float = 4.0
    names: float = 2.0
    body: float = 1.0


class Index:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        rows = connection.execute("SELECT id, path FROM files WHERE is_text")
        self._paths = {row: to_text(path) for row, path in rows}
        self.paths = list(self._paths.values())
        """The files that are text."""
        rows = connection.execute("SELECT id, paths FROM commits")
        self._changed = {row: to_text(paths).split("\0") for row, paths in rows if paths}
        self.changes = list(self._changed.values())
        """The files of each of the latest commits."""

    def files(self, wanted: Iterable[str], fields: Fields = Fields()) -> Scores:  # noqa: B008
        """From 0 to 1, for the files that hold any of the terms."""
        found = _search(self._connection, "texts", wanted, fields)
        return {self._paths[row]: score for row, score in found.items() if row in self._paths}

    def commits(self, wanted: Iterable[str]) -> list[tuple[float, list[str]]]:
        """How well each commit's title fits, with its files."""
        found = _search(self._connection, "titles", wanted, (1.0,))
        return [(score, self._changed[row]) for row, score in found.items() if row in self._changed]

    def imports(self, path: str) -> list[str]:
        """The identifiers on the file's import lines."""
        query = "SELECT imports FROM files WHERE path = ?"
        return str(self._connection.execute(query, (to_bytes(path),)).fetchone()[0]).split()


def with_index(repo: Repo, paths: list[str], work: Callable[[Index], T]) -> T:
    """The result of `work` on the index of `paths`, brought up to date."""
    file = repo.state_file("index-2.sqlite")

    def attempt() -> T:
        with connect(file) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                for table in _TABLES:
                    connection.execute(table)
                _refresh_files(connection, repo, paths)
                _refresh_commits(connection, repo)
                return work(Index(connection))

    try:
        return attempt()
    except DaftError:
        file.unlink(missing_ok=True)  # only a cache
        return attempt()


def rank_texts(
    texts: Sequence[tuple[str, str]], queries: Mapping[str, Iterable[str]]
) -> list[Scores]:
    """For each (title, body), a score from 0 to 1 by each query."""
    queries = {name: list(wanted) for name, wanted in queries.items()}
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(_TEXTS)
        for row, (title, body) in enumerate(texts):
            _insert(connection, row, title, "", to_bytes(body))
        found = {
            name: _search(connection, "texts", each, Fields()) for name, each in queries.items()
        }
    return [{name: found[name].get(row, 0.0) for name in found} for row in range(len(texts))]


def _refresh_files(connection: sqlite3.Connection, repo: Repo, paths: list[str]) -> None:
    rows = connection.execute("SELECT id, path, stamp FROM files")
    stale = {(path, stamp): row for row, path, stamp in rows}
    for path in paths:
        with suppress(FileNotFoundError):  # editors and builds make files that soon go again
            status = os.lstat(f"{repo.root}/{path}")
            key = to_bytes(path), f"{status.st_size} {status.st_ctime_ns} {status.st_ino}"
            if stale.pop(key, None) is None:
                _add_file(connection, path, key[1], _text(repo, path, status))
    for row in stale.values():
        connection.execute("DELETE FROM files WHERE id = ?", (row,))
        connection.execute("DELETE FROM texts WHERE rowid = ?", (row,))


def _add_file(connection: sqlite3.Connection, path: str, stamp: str, text: bytes) -> None:
    lines = b"\n" + text
    imports = " ".join(count_identifiers(b" ".join(_IMPORTS.findall(lines))))
    added = connection.execute(
        "INSERT INTO files VALUES (NULL, ?, ?, ?, ?)", (to_bytes(path), stamp, bool(text), imports)
    )
    names = b" ".join({a or b for a, b in _DEFINED.findall(lines)}).decode()
    _insert(connection, added.lastrowid, path, names, text)


def _refresh_commits(connection: sqlite3.Connection, repo: Repo) -> None:
    stale = dict(connection.execute("SELECT hash, id FROM commits").fetchall())
    latest = latest_commits(repo, "HEAD", _COMMITS)
    new = [each for each in latest if stale.pop(each, None) is None]
    changes = changed_paths(repo, new)
    for commit, title in zip(new, titles(repo, new), strict=True):
        paths = changes[commit] if len(changes[commit]) <= _MAX_COMMIT_FILES else []
        row = commit, to_bytes("\0".join(paths))
        added = connection.execute("INSERT INTO commits VALUES (NULL, ?, ?)", row).lastrowid
        words = " ".join(terms(title))
        connection.execute("INSERT INTO titles (rowid, title) VALUES (?, ?)", (added, words))
    for row in stale.values():
        connection.execute("DELETE FROM commits WHERE id = ?", (row,))
        connection.execute("DELETE FROM titles WHERE rowid = ?", (row,))


def _text(repo: Repo, path: str, status: os.stat_result) -> bytes:
    target = repo.root / path
    if (
        stat.S_ISREG(status.st_mode)
        and status.st_size <= MAX_FILE_BYTES
        and os.access(target, os.R_OK)
    ):
        data = target.read_bytes()
        return b"" if b"\0" in data else data
    return b""


def _insert(
    connection: sqlite3.Connection, row: int | None, title: str, names: str, body: bytes
) -> None:
    counts = count_identifiers(body)
    words = "".join(
        (" ".join(name_terms(name)) + " ") * min(n, _MAX_REPEATS) for name, n in counts.items()
    )
    connection.execute(
        "INSERT INTO texts (rowid, title, names, body) VALUES (?, ?, ?, ?)",
        (row, " ".join(terms(title)), " ".join(terms(names)), words),
    )


def _search(
    connection: sqlite3.Connection, table: str, wanted: Iterable[str], fields: Sequence[float]
) -> dict[int, float]:
    # Terms hold no ASCII punctuation, so the quotes keep each one text.
    match = " OR ".join(f'"{term}"' for term in list(dict.fromkeys(wanted))[:_MAX_QUERY_TERMS])
    if not match:
        return {}
    if only := [name for name, weight in zip(Fields._fields, fields, strict=False) if weight]:
        match = f"{{{' '.join(only)}}}: ({match})"
    rank = f"-bm25({table}, {', '.join(map(str, fields))})"
    query = f"SELECT rowid, {rank} FROM {table} WHERE {table} MATCH ?"
    scores = dict(connection.execute(query, (match,)).fetchall())
    best = max(scores.values(), default=1.0)
    return {row: score / best for row, score in scores.items()}
