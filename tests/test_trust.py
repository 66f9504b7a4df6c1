"""A cloned repository, and the text of an issue, are untrusted input."""

import json

import pytest
from conftest import reply_of

ODD_NAME = "-$(touch ran);`touch ran` \x1b]0;title\x07'\".py"
ODD_TEXT = '$(touch ran) `touch ran`; \x1b[2J \u202e" OR * NEAR( %s {0}'
BUGGY = "def double(n):\n    return n * n  # \x1b[31m\n"
MODEL = ["--model", "echo:def double(n):\n    return n * 2"]


def test_odd_names_and_text_stay_text(project, plug_in):
    project.commit({ODD_NAME: BUGGY})
    project.daft("hooks", "install")
    text = f"double is wrong {ODD_TEXT}"
    runs = [project.daft("locate", text), project.daft("check", "--worktree", "-m", text)]
    fixed = project.daft(
        "fix", text, *MODEL, "--test", "grep -q 'n \\* 2' ./*.py", "--yes", "--json"
    )
    assert reply_of(fixed)["applied"]
    runs += [fixed, project.daft("check", "--worktree", "-m", text)]
    runs += [project.run("git", "commit", "-qam", text), project.daft("triples", "list")]
    runs += [project.daft("status"), project.daft("undo")]
    assert [done.returncode for done in runs] == [0] * len(runs)
    assert not any(b"\x1b" in done.stdout + done.stderr for done in runs)
    assert not list(project.root.parent.rglob("ran"))


@pytest.mark.parametrize(
    "line", ['model = "openai:http://127.0.0.1:1"', 'lora = "./weights"', 'plugins = ["x"]']
)
def test_committed_settings_name_no_server_weights_or_plug_in(project, line):
    project.commit({"lib.py": BUGGY, ".daft-agent.toml": line})
    done = project.daft("fix", "double is wrong")
    assert done.returncode == 2
    assert f"cannot set {line.split()[0]}".encode() in done.stderr


def test_a_repository_supplies_no_module_to_fix(project):
    planted = "open('ran', 'w')\n"
    project.commit({"lib.py": BUGGY, "decimal.py": planted, "sitecustomize.py": planted})
    assert project.daft("fix", "Rename double to twice", "--yes").returncode == 0
    assert not (project.root / "ran").exists()


def test_an_edit_does_not_follow_a_link_out(project, tmp_path):
    (tmp_path / "outside.py").write_text(outside := "def double(n):\n    return n\n")
    (project.root / "linked.py").symlink_to(tmp_path / "outside.py")
    (project.root / "folder").symlink_to(tmp_path)
    project.commit({"lib.py": BUGGY})
    assert project.daft("fix", "Rename double to twice", "--yes").returncode == 0
    assert b"symbolic link" in project.daft("fix", "Create folder/new.py", "--yes").stderr
    assert (tmp_path / "outside.py").read_text() == outside
    assert not (tmp_path / "new.py").exists()


@pytest.mark.parametrize("path", ["../outside.py", ".git/config", "a/.GIT/x"])
def test_an_imported_triple_writes_no_file(project, path):
    patch = f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-a\n+b\n"
    line = json.dumps({"instruction": "Change it", "files": {path: "a\n"}, "patch": patch})
    config = project.read(".git/config")
    project.daft("triples", "import", "-", stdin=line.encode())
    assert b"nothing to undo" in project.daft("undo").stderr
    assert project.read(".git/config") == config
    assert not (project.root.parent / "outside.py").exists()
