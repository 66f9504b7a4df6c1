"""Keep a repository's mined triples in its store, and write them out as JSON Lines."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain, count, islice
from pathlib import Path
from typing import NamedTuple

from daft_agent.atomic import replacing
from daft_agent.diff import to_bytes
from daft_agent.errors import DaftError
from daft_agent.finetune.kept import catch_up
from daft_agent.finetune.mining import Mined, mine
from daft_agent.finetune.shards import to_line
from daft_agent.finetune.triples import Entry, Triples, open_triples
from daft_agent.repo.changes import shallow_edge
from daft_agent.repo.git import Repo
from daft_agent.triple import Triple, fingerprint
from daft_agent.verify.failure import why_not_started
from daft_agent.verify.sandbox import Sandbox
from daft_agent.verify.scratch import open_scratch

_BATCH = 200


class TestRule(NamedTuple):
    command: str
    sandbox: Sandbox
    seconds: float
    memory_mib: int


def update(repo: Repo, pull_requests: bool, test: TestRule | None) -> Counter[str]:
    """Mine what is new since the last whole run with the same options, and count what happened."""
    counts: Counter[str] = Counter()
    head = repo.commit_id("HEAD")
    walk = json.dumps([pull_requests, test and test.command, shallow_edge(repo)])
    with open_triples(repo) as triples:
        catch_up(triples)
        database = triples.database
        done = [
            tip for (tip,) in database.execute("SELECT tip FROM mined_tips WHERE walk = ?", (walk,))
        ]
        if head:
            found = mine(
                repo,
                "--ignore-missing",
                head,
                "--not",
                *done,
                pull_requests=pull_requests,
                counts=counts,
            )
            # A test takes long, so each result is saved at once and a stopped run loses nothing.
            while batch := list(islice(found, 1 if test else _BATCH)):
                with database:
                    counts.update(_save(triples, triple, test) for triple in batch)
            tips = repo.text(
                "merge-base", "--independent", head, *filter(repo.commit_id, done)
            ).split()
            with database:
                database.execute("DELETE FROM mined_tips WHERE walk = ?", (walk,))
                database.executemany(
                    "INSERT INTO mined_tips VALUES (?, ?)", [(walk, tip) for tip in tips]
                )
        counts["stored"] = sum(triples.counts().values())
    return counts


def _save(triples: Triples, mined: Mined, test: TestRule | None) -> str:
    """Store the triple and say what became of it. One that fails its tests stays, marked."""
    triple, command = Triple({}, mined.instruction, mined.patch), test and to_bytes(test.command)
    where = "source = 'mined' AND fingerprint = ? AND test IS NOT ?"
    untested = triples.entries(where, fingerprint(mined.patch), command) if test else []
    if not untested and (refusal := triples.why_refused(triple, mined.commit)):
        return refusal
    passes = _passes(triples.repo, mined.commit, test) if test else None
    place = {"commit_id": mined.commit, "base": mined.base}
    stored = untested[0].id if untested else triples.add(triple, "mined", mined.time)
    triples.update(stored, **place, test=command, tests_pass=passes)
    return "tests_fail" if passes is False else "triples"


def _passes(repo: Repo, commit: str, test: TestRule) -> bool:
    with open_scratch(repo, test.sandbox, test.memory_mib, commit) as scratch:
        run = scratch.run(test.command, test.seconds)
    # Older commits may lack the test runner, but the newest shows whether the command is right.
    if (cause := why_not_started(run.status, run.output)) and commit == repo.commit_id("HEAD"):
        raise DaftError(f"the test command cannot start: {cause}")
    return run.passed


def export(repo: Repo, folder: Path, shard_size: int, seen: set[bytes]) -> Counter[str]:
    """Replace this repository's shards in `folder`. `seen` holds the edits already written."""
    folder.mkdir(parents=True, exist_ok=True)
    prefix = hashlib.sha256(bytes(repo.common_dir)).hexdigest()[:12]
    stale = set(folder.glob(f"{prefix}-*.jsonl"))
    counts: Counter[str] = Counter()
    rows = _rows(repo, seen, counts)
    for number in count():
        if (first := next(rows, None)) is None:
            break
        shard = folder / f"{prefix}-{number:05}.jsonl"
        with replacing(shard) as stream:
            stream.writelines(chain([first], islice(rows, shard_size - 1)))
        stale.discard(shard)
    for shard in stale:
        shard.unlink()
    return counts


def _rows(repo: Repo, seen: set[bytes], counts: Counter[str]) -> Iterator[bytes]:
    with open_triples(repo) as triples:
        for triple in triples.load(reversed(triples.ids())):
            entry, key = triples.entry(triple.id or 0), fingerprint(triple.patch)
            if entry.commit and key not in seen:
                seen.add(key)
                counts["exported"] += 1
                yield exported(repo, entry, triple)
        counts.update(triples.unloadable)


def exported(repo: Repo, entry: Entry, triple: Triple) -> bytes:
    tests_pass = None if entry.tests_pass is None else bool(entry.tests_pass)
    return to_line(triple, repository=repo.root.name, commit=entry.commit, tests_pass=tests_pass)
