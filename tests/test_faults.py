"""After a fault, the next command recovers or names the cause."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import BIN, SMALL_MODEL, assert_one_line_error, reply_of, triples_of
from shop import FILES

from daft_agent.adapters.runtimes import quantise
from daft_agent.adapters.runtimes.convert import convert

RENAME = ["fix", "Rename page_count to count_pages", "--yes"]


def test_a_disk_that_fills_during_an_import_loses_no_triple(project):
    project.commit(FILES)
    assert not project.daft(*RENAME).returncode
    row = json.loads(project.daft("triples", "export").stdout)
    lines = (
        json.dumps(row | {"patch": row["patch"].replace("count_pages", f"f{n}")})
        for n in range(500)
    )
    limited = ["sh", "-c", f"ulimit -f 200; exec {BIN}/daft-agent triples import -"]
    assert_one_line_error(project.run(*limited, stdin="\n".join(lines).encode()), "store.sqlite")
    assert len(triples_of(project)) == 1


def test_a_damaged_store_is_named_and_blocks_no_commit(project):
    project.commit(FILES)
    project.daft("hooks", "install")
    project.write({".git/daft-agent/store.sqlite": "rubbish" * 999})
    assert_one_line_error(project.daft(*RENAME), "move it away")
    assert not reply_of(project.daft("doctor", "--json"))["store"]["ok"]
    project.commit({"new.py": "x = 1\n"}, "Add new.py")
    assert project.read(".git/daft-agent/store.sqlite") == b"rubbish" * 999


def test_a_damaged_model_is_named_with_the_way_out(project, small_model, tmp_path):
    project.commit(FILES)
    with small_model.open("rb") as model:
        project.write({f"../cache/models/{small_model.name}": model.read(9_000_000)})
    env = {"DAFT_AGENT_CACHE": str(tmp_path / "cache"), "DAFT_AGENT_MODEL": SMALL_MODEL}
    assert_one_line_error(project.daft("fix", "page_count is wrong", **env), "delete it")
    assert "delete it" in reply_of(project.daft("doctor", "--json", **env))["model"]["detail"]


def test_commands_at_once_lose_no_edit(project):
    names = [f"name_{n}" for n in range(4)]
    project.commit({f"{name}.py": f"{name} = 1\n" for name in names})
    commands = [["fix", f"Rename {name} to new_{name}", "--yes"] for name in names]
    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda each: project.daft(*each), [*commands, ["mine"], ["status"]]))
    assert [done.stderr for done in runs if done.returncode] == []
    assert [project.read(f"{name}.py").decode() for name in names] == [
        f"new_{n} = 1\n" for n in names
    ]
    assert len(triples_of(project)) == len(names)


def test_the_copy_of_a_killed_fix_is_removed_by_the_next(project, tmp_path):
    project.commit(FILES)
    (temporary := tmp_path / "temporary").mkdir()
    killed = f"{BIN}/daft-agent fix x --test 'touch $TMPDIR/up; sleep 60' & "
    killed += f"until ls {temporary}/*/tmp/up; do sleep 0.1; done; kill -9 $!"
    project.run("sh", "-c", killed, TMPDIR=str(temporary))
    time.sleep(0.2)
    assert list(temporary.iterdir())
    project.daft("fix", "x", "--test", "true", TMPDIR=str(temporary))
    assert not list(temporary.iterdir())


def test_the_quantiser_ends_with_its_parent(tmp_path):
    os.mkfifo(source := tmp_path / "never-written")
    command = [sys.executable, "-m", quantise.__name__, source, tmp_path / "out", "Q8_0"]
    assert subprocess.run(command, input=b"", timeout=30).returncode == 1


def test_files_that_come_and_go_stop_no_command(project):
    project.commit(FILES | {".gitignore": "build\n"})
    churn = """import os, pathlib
while True:
    for folder in ("shop", "build"):
        os.makedirs(folder, exist_ok=True)
        files = [pathlib.Path(folder, f"aside_{n}.py") for n in range(200)]
        for file in files: file.write_text("x = 1")
        for file in files: file.unlink()"""
    tested = ["fix", "Rename send_receipt to mail", "--test", "grep 'def mail' shop/mail.py"]
    with subprocess.Popen([sys.executable, "-c", churn], cwd=project.root) as busy:
        runs = [project.daft(*each) for each in (["locate", "page_count"], tested) * 3]
        busy.kill()
    assert [done.stderr for done in runs if done.returncode] == []


@pytest.mark.parametrize(
    ("command", "is_kept"),
    [
        ("fix 'Rename send_receipt to mail' --yes", "git diff --quiet shop/mail.py"),
        ("undo", "grep count_pages shop/pages.py"),
        ("triples export ../earlier", "grep earlier ../earlier"),
        ("triples forget 1", "daft-agent triples show 1"),
        ("hooks install", "test ! -e .git/hooks/commit-msg"),
    ],
)
def test_a_full_disk_is_named_and_loses_nothing(project, tmp_path, command, is_kept):
    if not shutil.which("unshare") or project.run("unshare", "-Urm", "true").returncode:
        pytest.skip("needs user namespaces, to mount a small disk")
    project.commit(FILES)
    assert not project.daft(*RENAME).returncode
    (disk := tmp_path / "disk").mkdir()
    script = f"""set -e; mount -t tmpfs -o size=2m tmpfs {disk}; cp -r . {disk}/project
    cd {disk}/project; echo earlier >../earlier; cat /dev/zero >../filler 2>/dev/null || true
    daft-agent {command} || status=$?
    rm ../filler; {is_kept} >/dev/null; test -z "$(find .. -name '*.partial')"; exit $status"""
    done = project.run("unshare", "-Urm", "sh", "-c", script)
    assert done.returncode == 2
    assert re.search(rb"daft-agent: .*(No space left|disk is full).*\n$", done.stderr)


def test_converting_does_not_start_without_room(qwen_folder, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(OSError, match="No space left"):
        convert(qwen_folder, tmp_path / "model")
    assert not (tmp_path / "model").exists()
