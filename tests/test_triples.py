import json
import time

import pytest
from conftest import assert_one_line_error, reply_of, triples_of

import daft_agent
from daft_agent.diff import File, Patch
from daft_agent.finetune.secrets import holds_secret
from daft_agent.loras import Card
from daft_agent.triple import Triple

FILLER = "".join(f"value_{n} = {n}\n" for n in range(12))
CODE = f"LIMIT = 1\n{FILLER}SPEED = 1\n"
# Put together here, so that no scanner takes this file for a leak.
KEY = "AKIA" + "Q7ZX3MW9" * 2


def accept(project, old="LIMIT = 1", new="LIMIT = 2", instruction="Raise the limit"):
    before = project.read("a.py")
    files = ({"a.py": File(data)} for data in (before, before.replace(old.encode(), new.encode())))
    daft_agent.accept(project.repo, daft_agent.Proposal(instruction, *files, model="m"))


def changes(project):
    """Each triple's source, and its changed lines."""
    return [
        (each["source"], [line for line in each["patch"].split("\n")[3:] if line[:1] in ("-", "+")])
        for each in triples_of(project)
    ]


def stored_bytes(project):
    return b"".join(
        path.read_bytes() for path in project.repo.state_dir.rglob("*") if path.is_file()
    )


@pytest.fixture
def hooked(project):
    project.commit({"a.py": CODE})
    project.daft("hooks", "install")
    return project


def test_the_committed_form_is_the_triple_and_counts_once(hooked):
    accept(hooked)
    assert changes(hooked) == [("accepted", ["-LIMIT = 1", "+LIMIT = 2"])]
    edited = CODE.replace("LIMIT = 1", "LIMIT = 3").replace("SPEED = 1", "SPEED = 9")
    hooked.commit(
        {"a.py": edited}, "Raise LIMIT and SPEED, as the users of the shop have asked us to"
    )
    hooked.daft("mine")
    assert changes(hooked) == [("accepted", ["-LIMIT = 1", "+LIMIT = 3"])]
    hooked.commit({"a.py": CODE.replace("LIMIT = 1", "LIMIT = 4")}, "Raise LIMIT", "--amend")
    assert changes(hooked) == [("accepted", ["-LIMIT = 1", "+LIMIT = 4"])]


def test_the_committed_form_is_found_without_hooks(project):
    project.commit({"a.py": CODE})
    accept(project)
    project.commit({"a.py": CODE.replace("LIMIT = 1", "LIMIT = 3")}, "Raise LIMIT")
    assert changes(project) == [("accepted", ["-LIMIT = 1", "+LIMIT = 3"])]


def test_commits_before_an_edit_are_not_its_committed_form(hooked):
    hooked.daft("status")
    hooked.commit({"a.py": CODE.replace("LIMIT = 1", "LIMIT = 5")}, "Raise LIMIT to five")
    hooked.commit({"a.py": CODE.replace("LIMIT = 1", "LIMIT = 6")}, "Raise LIMIT to six")
    accept(hooked, "LIMIT = 6", "LIMIT = 7")
    assert sorted(lines[1] for _, lines in changes(hooked)) == [f"+LIMIT = {n}" for n in (5, 6, 7)]


def test_two_edits_to_one_place_stay_apart(hooked):
    accept(hooked)
    accept(hooked, "value_0 = 0", "value_0 = 5", "Start at five")
    hooked.commit({}, "Raise LIMIT and value_0")
    assert [lines for _, lines in changes(hooked)] == [
        ["-value_0 = 0", "+value_0 = 5"],
        ["-LIMIT = 1", "+LIMIT = 2"],
    ]


@pytest.mark.parametrize("way", ["undo", "restore", "revert", "by hand", "reset"])
def test_an_edit_that_is_taken_back_is_withdrawn(hooked, way):
    accept(hooked)
    if way in ("revert", "by hand", "reset"):
        hooked.commit({}, "Raise LIMIT")
    time.sleep(0.02)  # file times are coarse
    {
        "undo": lambda: hooked.daft("undo"),
        "restore": lambda: hooked.git("restore", "a.py"),
        "revert": lambda: hooked.git("revert", "--no-edit", "HEAD"),
        "reset": lambda: hooked.git("reset", "--hard", "HEAD^"),
        "by hand": lambda: hooked.commit({"a.py": CODE}, "Lower LIMIT after all"),
    }[way]()
    assert changes(hooked) == []


def test_a_stashed_edit_comes_back(hooked):
    accept(hooked)
    hooked.git("stash")
    assert changes(hooked) == []
    hooked.git("stash", "pop")
    assert len(changes(hooked)) == 1


def test_own_commits_are_queued_and_an_amend_replaces(hooked):
    hooked.commit({"a.py": CODE.replace("SPEED = 1", "SPEED = 2")}, "Double the SPEED")
    assert changes(hooked) == [("committed", ["-SPEED = 1", "+SPEED = 2"])]
    hooked.commit({"a.py": CODE.replace("SPEED = 1", "SPEED = 3")}, "Triple the SPEED", "--amend")
    hooked.commit({"a.py": CODE.replace("SPEED = 1", "SPEED = 4")}, "Raise the SPEED", "--amend")
    assert changes(hooked) == [("committed", ["-SPEED = 1", "+SPEED = 4"])]


@pytest.mark.parametrize(
    ("code", "old", "new", "instruction"),
    [
        (CODE, "LIMIT = 1", "LIMIT = 2", f"Raise the limit for {KEY}"),
        (f"{CODE}KEY = '{KEY}'", "SPEED = 1", "SPEED = 2", "Go faster"),
        (CODE, "LIMIT = 1", f"KEY = '{KEY}'", "Add the key"),
        (f"KEY = '{KEY}'\n{CODE}", f"'{KEY}'", "read_key()", "Take the key out"),
    ],
)
def test_a_fix_with_a_secret_is_not_stored_and_can_be_undone(project, code, old, new, instruction):
    project.commit({"a.py": code})
    accept(project, old, new, instruction)
    assert (KEY.encode() in stored_bytes(project), changes(project)) == (False, [])
    project.daft("undo")
    assert (KEY.encode() in stored_bytes(project), project.read("a.py")) == (False, code.encode())


def test_a_commit_with_a_secret_is_not_stored(hooked):
    message = "Add the KEY that the shop needs to reach its bucket at night"
    hooked.commit({"a.py": f"{CODE}KEY = '{KEY}'\n"}, message)
    hooked.daft("mine")
    assert (KEY.encode() in stored_bytes(hooked), changes(hooked)) == (False, [])


@pytest.mark.parametrize(
    ("line", "is_secret"),
    [
        ("token = 'ghp_" + "aB3d" * 9 + "'", True),
        ("sk-ant-" + "api03-aB3d" * 5, True),
        ("-----BEGIN OPENSSH " + "PRIVATE KEY-----", True),
        ("DB = 'postgres://shop:" + "Tr0ub4dor@db/shop'", True),
        ('password = "' + 'Tr0ub4dor&3"', True),
        ("API_KEY=" + "9f8a7b6c5d4e3f2a", True),
        ("password = read_password()", False),
        ("token = TokenKind.NAME", False),
        ("    token: AccessToken", False),
        ("secret = SECRET_FROM_ENV", False),
        ("url = 'https://user:password@example.com'", False),
        ("TOKEN_HEADER = 'X-Auth-Token'", False),
        ("commit = 'e2f41a6d832232f0411aea9d27d871669d7aa001'", False),
    ],
)
def test_what_counts_as_a_secret(line, is_secret):
    assert holds_secret(Triple({"a": File(line.encode())}, "Edit", Patch())) == is_secret


def test_forget_erases_and_names_the_loras(hooked):
    accept(hooked, new="LIMIT = 'zanzibar'", instruction="Mention zanzibar")
    hooked.commit({}, "Set LIMIT to zanzibar, as the people in the accounts office want it")
    (triple,) = triples_of(hooked)
    for name, learned in (("lora-1", []), ("lora-2", [triple["id"]])):
        (folder := hooked.repo.state_dir / "loras" / name).mkdir(parents=True)
        Card("m", "daft", triples=learned).save(folder)
    forgotten = reply_of(hooked.daft("triples", "forget", str(triple["id"]), "--json"))
    assert forgotten["loras"] == ["lora-2"]
    hooked.daft("mine")
    assert changes(hooked) == []
    assert b"zanzibar" not in stored_bytes(hooked)
    assert_one_line_error(hooked.daft("triples", "show", str(triple["id"])), "no triple")


def test_export_and_import_as_windows_saves_it(hooked, new_project):
    accept(hooked)
    line = hooked.daft("triples", "export").stdout
    other = new_project("other")
    other.write({"in.jsonl": b"\xef\xbb\xbf" + (line + b"\n" + line).replace(b"\n", b"\r\n")})
    assert reply_of(other.daft("triples", "import", "in.jsonl", "--json")) == {
        "imported": 1,
        "duplicate": 1,
    }
    assert json.loads(other.daft("triples", "export").stdout)["files"] == {"a.py": CODE}


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda line: line[:-9], "line 2"),
        (lambda line: line.replace(b'"format": 1', b'"format": 9'), "newer"),
        (lambda line: line.replace(b'"LIMIT = 1', b'"OTHER = 1'), "does not match"),
        (lambda line: line.replace(b'"format": 1', b'"format": "1"'), "not a whole number"),
        (lambda line: line.replace(b'"files"', b'"data"'), "'files' is missing"),
        (lambda line: line.decode().encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_line_imports_nothing(hooked, new_project, damage, cause):
    accept(hooked)
    line, other = hooked.daft("triples", "export").stdout, new_project("other")
    assert_one_line_error(other.daft("triples", "import", "-", stdin=line + damage(line)), cause)
    assert changes(other) == []
