"""Models behind OpenAI's API: the real llama_cpp.server, and a mock for the odd replies."""

import json
import socket
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from conftest import assert_one_line_error, reply_of
from hypothesis import given
from hypothesis import strategies as st

from daft_agent.adapters.runtimes.openai import OpenAIRuntime
from daft_agent.diff import File
from daft_agent.propose.excerpt import Excerpt, Line
from daft_agent.propose.reply import read_reply
from daft_agent.runtime import Message

BUGGY = "def add(a, b):\n    return a - b\n"
FIXED = "```python\ndef add(a, b):\n    return a + b\n```"


@pytest.fixture
def mock(project):
    """Answers with each of `replies` in turn, and then with the last."""
    project.commit({"src/calc.py": BUGGY})

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.asked.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            text = server.replies[min(len(server.asked), len(server.replies)) - 1]
            choice = {"message": {"content": text}, "finish_reason": server.reason}
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [choice]}).encode()[: server.cut])

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.reason, server.status, server.cut = [], "stop", 200, None
        model = f"openai:http://127.0.0.1:{server.server_port}#big"

        def fix(*replies, options=()):
            server.replies = replies
            return project.daft(
                "fix", "add is wrong", "--model", model, "--yes", "--json", *options
            )

        server.fix = fix
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("label", ["### src/calc.py", "b/src/calc.py", "`calc.py`:", "Sure!"])
def test_the_file_is_found_however_it_is_named(project, mock, label):
    assert reply_of(mock.fix(f"{label}\n{FIXED}\nUse it so:\n```\nprint(7)\n```"))["applied"]
    assert project.git("status", "-s") == b" M src/calc.py\n"
    assert project.read("src/calc.py").decode() == BUGGY.replace("-", "+")


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (f"../other.py\n{FIXED}", "stop"),
        (FIXED[:-4], "stop"),
        (FIXED, "length"),
        ("```\ndef add(a, b):\n    # ... rest of the code unchanged\n    pass\n```", "stop"),
    ],
)
def test_a_stray_or_cut_reply_changes_nothing(project, mock, reply, reason):
    mock.reason = reason
    assert mock.fix(reply).returncode == 1
    assert not project.git("status", "-s")


def test_a_failed_candidate_and_its_output_go_into_the_next_round(mock):
    test = "python -c 'from src.calc import add; assert add(2, 3) == 5, add(2, 3)'"
    assert reply_of(mock.fix(FIXED.replace("+", "*"), FIXED, options=["--test", test]))[
        "tests_pass"
    ]
    assert "+    return a * b" in (second := mock.asked[1]["messages"][1]["content"])
    assert "AssertionError: 6" in second


@pytest.mark.parametrize(
    ("fault", "cause"), [({"status": 307}, "HTTP 307"), ({"cut": 20}, "cut short")]
)
def test_a_redirect_or_a_broken_answer_is_named(mock, fault, cause):
    vars(mock).update(fault)
    assert_one_line_error(mock.fix(FIXED), cause)
    assert len(mock.asked) == 1


def test_a_bad_address_is_named(project, mock):
    assert_one_line_error(project.daft("fix", "x", "--model", "openai:ftp://"), "openai:URL")


PIECES = [
    "```",
    "````",
    "```py",
    "\n",
    "\r\n",
    "a.py",
    "../a.py",
    "def f():",
    "    x = 1",
    "\0",
    "é",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=30).map("\n".join))
def test_any_reply_changes_only_lines_that_were_shown(reply):
    file = File(b"top = 0\ndef f():\n    x = 2\nend = 3\n")
    shown = {"a.py": Excerpt("a.py", file, (Line(1), Line(2)), range(1, 3))}
    for path, changes in read_reply(reply, shown).items():
        data = shown[path].edited(changes).data
        assert data.startswith(b"top = 0\n")
        assert data.endswith(b"end = 3\n")


def test_the_real_llama_cpp_server(project, small_model):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    options = f"--host 127.0.0.1 --port {address[1]} --n_threads 1 --n_threads_batch 1 --seed 1"
    command = [sys.executable, "-m", "llama_cpp.server", "--model", small_model, *options.split()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while socket.socket().connect_ex(address):
                assert server.poll() is None
                time.sleep(0.1)
            url = f"http://127.0.0.1:{address[1]}/v1"
            asked = [Message("user", "What is the capital of France?")]
            assert "Paris" in OpenAIRuntime(url).chat(asked, 0, 60)
            project.commit({"calc.py": BUGGY})
            text = "Create twice.py with a function twice(n) that returns 2 * n"
            done = project.daft("fix", text, "--model", f"openai:{url}", "--yes")
            assert done.returncode == 0, done.stderr
            assert project.run(sys.executable, "-c", "import twice; twice.twice(2)").returncode == 0
        finally:
            server.kill()
