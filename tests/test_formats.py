"""What a release stored must open in every later one. The files in tests/data never change."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from conftest import SOURCE, assert_one_line_error, reply_of, triples_of

DATA = SOURCE / "tests/data"
CHECK = ["check", "--worktree", "-m", "Raise the limit", "--json"]


def load_store(project, version):
    project.commit({"a.py": "LIMIT = 2\n"})
    shutil.copytree(DATA / "state-1", project.repo.state_dir)
    with closing(sqlite3.connect(project.repo.state_dir / "store.sqlite")) as database:
        database.executescript((DATA / f"store-{version}.sql").read_text())


@pytest.mark.parametrize(("version", "other"), [(1, "mined"), (2, "imported")])
def test_an_old_store_opens_whole(project, version, other):
    load_store(project, version)
    assert sorted(each["source"] for each in triples_of(project)) == ["accepted", other]
    assert not project.daft("undo").returncode
    assert project.read("a.py") == b"LIMIT = 1\n"


def test_an_old_export_is_imported_unless_it_was_forgotten(project, new_project):
    load_store(project, 2)
    for each, count in ((project, 0), (new_project("other"), 1)):
        assert not each.daft("triples", "import", DATA / "triples-1.jsonl").returncode
        assert sum("SIZE" in triple["patch"] for triple in triples_of(each)) == count


def test_old_loras_runs_and_guard_weights_open(project):
    load_store(project, 2)
    status = reply_of(project.daft("status", "--model", "smollm2-1.7b", "--json"))
    assert [each["name"] for each in status["loras"] if each["active"]] == ["lora-1"]
    assert status["last_run"]["outcome"] == "lora-1 is now active"
    project.write({"a.py": "LIMIT = 3\n"})
    assert reply_of(project.daft(*CHECK))["expected_files"] == 3


@pytest.mark.parametrize(
    "path", ["guard.json", "last-run.json", "loras/active.json", "loras/lora-1/card.json"]
)
def test_a_newer_format_is_refused_and_kept(project, path):
    load_store(project, 2)
    newer = (DATA / "state-1" / path).read_text().replace('"format": 1', '"format": 99')
    project.write({f".git/daft-agent/{path}": newer, "a.py": "LIMIT = 3\n"})
    assert_one_line_error(project.daft(*CHECK if path == "guard.json" else ["status"]), "newer")
    assert project.read(f".git/daft-agent/{path}").decode() == newer
