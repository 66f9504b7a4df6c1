import shlex
import socket
import sys
import uuid
import venv

import psutil
import pytest

from daft_agent import DaftError, Proposal
from daft_agent.budget import Budget
from daft_agent.diff import File
from daft_agent.verify import sandbox
from daft_agent.verify.failure import failed_tests, only_tests, summarise
from daft_agent.verify.runner import Runner
from daft_agent.verify.scratch import open_scratch
from daft_agent.verify.verifier import Verifier

CHECK = "python -c 'import lib; assert lib.value == 2'"


@pytest.fixture(params=sandbox.SANDBOXES, ids=lambda each: each.name)
def confined(request, project):
    if not sandbox.works(request.param):
        pytest.skip(f"{request.param.name} does not work here")
    project.commit({"lib.py": "value = 1\n"})
    with open_scratch(project.repo, request.param, 256) as scratch:
        yield scratch


def python(code):
    return shlex.join([sys.executable, "-c", code])


def winners(project, command, texts, path="lib.py", seconds=40):
    before = {path: File(project.read(path))}
    proposals = [Proposal("Fix", before, {path: File(text.encode())}) for text in texts]
    with open_scratch(project.repo, sandbox.find_sandbox(), 1024) as scratch:
        passing = Verifier(Runner(scratch, command, Budget(seconds), print)).passing(proposals)
        first = next(passing, None)
    return first and first.after[path].data.decode()


def test_writes_stay_in_the_copy(confined, project):
    start = project.snapshot()
    assert confined.run("echo x > lib.py && mktemp && git status", 10).passed
    assert not confined.run("echo x > ../../../escaped", 10).passed
    assert not confined.run(
        python("import os; os.remove(os.environ['DAFT_AGENT_REAL_ROOT'] + '/lib.py')"), 10
    ).passed
    assert not confined.run("git add lib.py", 10).passed
    assert project.snapshot() == start


@pytest.mark.skipif(sys.platform != "linux", reason="needs network namespaces")
def test_tests_have_a_loopback_of_their_own(confined):
    own = "from socket import *; s = create_server(('127.0.0.1', 0))"
    own += "; create_connection(s.getsockname())"
    assert confined.run(python(own), 10).passed
    with socket.create_server(("127.0.0.1", 0)) as ours:
        outer = f"import socket; socket.create_connection({ours.getsockname()})"
        assert "ConnectionRefused" in confined.run(python(outer), 10).output


def test_loops_and_their_children_are_killed(confined):
    mark = str(uuid.uuid4())
    daemon = python(f"import os, time; os.setsid(); time.sleep(60) # {mark}")
    assert confined.run(f"{daemon} & while :; do :; done", 0.5).status is None
    left = [
        each
        for each in psutil.process_iter(["cmdline"])
        if mark in "".join(each.info["cmdline"] or [])
    ]
    assert not psutil.wait_procs(left, timeout=5)[1]


def test_memory_and_output_are_limited(confined):
    assert "MemoryError" in confined.run(python("bytearray(2**29)"), 20).output
    flood = confined.run("yes", 60)
    assert flood.status is None
    assert len(flood.output) <= 2**16


def test_no_sandbox_needs_consent(monkeypatch):
    monkeypatch.setattr(sandbox, "SANDBOXES", ())
    with pytest.raises(DaftError, match="--no-sandbox"):
        sandbox.require_sandbox(lambda: False)
    assert sandbox.require_sandbox(lambda: True) is sandbox.UNCONFINED


def test_the_copy_has_uncommitted_untracked_and_ignored_files(project):
    project.commit(
        {"lib.py": "value = 0\n", ".gitignore": "built.py\nnode_modules\n", "deleted": ""}
    )
    (project.root / "deleted").unlink()
    project.write(
        {"lib.py": "value = 1\n", "new.py": "", "built.py": "", "node_modules/m/index.js": ""}
    )
    command = (
        f"test -f new.py -a -f built.py -a -f node_modules/m/index.js -a ! -e deleted && {CHECK}"
    )
    assert winners(project, command, ["value = 2\n"]) == "value = 2\n"


def test_stale_bytecode_does_not_hide_a_candidate_of_the_same_size(project):
    project.commit({"lib.py": "value = 1\n"})
    project.run(
        sys.executable, "-m", "compileall", "--invalidation-mode", "unchecked-hash", "lib.py"
    )
    assert winners(project, CHECK, [f"value = {n}\n" for n in (3, 4, 2)]) == "value = 2\n"


@pytest.mark.parametrize("editable", [True, False])
def test_an_editable_install_is_redirected_and_a_copy_is_noticed(project, editable):
    project.commit({"src/lib.py": "value = 1\n", ".gitignore": "env\n"})
    venv.create(project.root / "env")
    (packages,) = project.root.glob("env/lib/*/site-packages")
    name, text = ("lib.pth", f"{project.root}/src\n") if editable else ("lib.py", "value = 1\n")
    (packages / name).write_text(text)
    with open_scratch(project.repo, sandbox.find_sandbox(), 1024) as scratch:
        runner = Runner(scratch, f"env/bin/{CHECK}", Budget(40), print)
        assert Verifier(runner).reached(["src/lib.py"]) == ({"src/lib.py"} if editable else set())
        assert runner.passes({"src/lib.py": File(b"value = 2\n")}) is editable


def test_a_candidate_cannot_spoil_the_test_for_the_next(project):
    project.commit({"lib.py": "value = 1\n", "check.py": "import lib; assert lib.value == 2\n"})
    spoiler = "open('check.py', 'w').close()\nvalue = 1\n"
    assert winners(project, "python check.py", [spoiler, "value = 3\n"]) is None


def test_a_winner_passes_the_whole_command(project):
    tests = (
        "import lib\ndef test_big(): assert lib.value > 1\ndef test_small(): assert lib.value < 3\n"
    )
    project.commit({"lib.py": "value = 1\n", "test_lib.py": tests})
    assert winners(project, "pytest -x", ["value = 9\n", "value = 2\n"]) == "value = 2\n"


def test_changes_that_the_test_can_do_without_are_left_out(project):
    project.commit({"lib.py": "name = 'a'\n\nvalue = 1\n"})
    assert winners(project, CHECK, ["name = 'b'\n\nvalue = 2\n"]) == "name = 'a'\n\nvalue = 2\n"


def test_a_hang_can_be_repaired(project):
    project.commit({"lib.py": "while True: pass\n"})
    assert winners(project, CHECK, ["while 1: pass\n", "value = 2\n"], seconds=6) == "value = 2\n"


def test_a_fix_that_lets_a_slow_suite_go_on_is_found(project):
    project.commit({"lib.py": "value = 1\n"})
    assert winners(project, f"{CHECK} && sleep 1.5", ["value = 2\n"]) == "value = 2\n"


def test_a_test_that_passes_by_itself_later_proves_nothing(project):
    project.commit({"lib.py": "value = 1\n"})
    with pytest.raises(DaftError, match="second run"):
        winners(project, "test -e ran || { touch ran; false; }", ["value = 2\n"])


def test_screening_selects_the_failed_test_alone():
    output = "FAILED tests/test_a.py::test_x[a b] - assert 1 == 2\n"
    screen = shlex.split(only_tests("python -m pytest -q tests -k tests", failed_tests(output)))
    assert screen[:6] == ["python", "-m", "pytest", "-q", "-k", "tests"]
    assert screen[-1] == "tests/test_a.py::test_x[a b]"
    assert only_tests("make && pytest", failed_tests(output)) == "make && pytest"


def test_the_summary_is_the_failed_line_and_its_reason():
    output = (
        "    assert f(0) == 0\n>   assert f(1) == 2\nE   assert 3 == 2\nE    + where 3 = f(1)\n"
    )
    assert summarise(output) == "assert f(1) == 2\nassert 3 == 2"


def test_the_summary_takes_the_assertion_from_the_test_where_it_is_not_printed():
    output = "--- FAIL: TestF (0.00s)\n    f_test.go:9: expected 2, got 3\nFAIL\n"
    source = "\tassert.Equal(2,\n\t\tF(1))\n\tassert.Equal(0, F(0))\n"
    assert summarise(output, source) == "assert.Equal(2, F(1))\nexpected 2, got 3"
