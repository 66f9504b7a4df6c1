"""What the pipeline makes of a model's reply."""

import ast

import pytest
from scripted import Scripted, propose

from daft_agent import accept
from daft_agent.guard.intent import Intent

BUGGY = "def double(n):\n    # Twice, not squared.\n    result = n * n\n\n    return result\n"
FIXED = BUGGY.replace("n * n", "n * 2")
LONG = "def total(a):\n" + "".join(f"    a += {n}\n" for n in range(40)) + "    return a\n"


def first_result(project, instruction, reply, path="lib.py", **options):
    proposal, *_ = propose(project, instruction, reply, **options)
    accept(project.repo, proposal)
    return project.read(path)


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "mixed": lambda text: text.replace("\n", "\r\n", 3).encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "no final newline": lambda text: text.encode()[:-1],
    "form feed and lone cr": lambda text: b"#\x0c a\r# b\n" * 1 + b"\n" * 40 + text.encode(),
    "latin-1": lambda text: (
        "# coding: latin-1\n" + "\n" * 40 + text.replace("Twice", "Twicé")
    ).encode("latin-1"),
}


@pytest.mark.parametrize("form", SAVED)
def test_only_the_fixed_line_changes(project, form):
    project.commit({"lib.py": SAVED[form](BUGGY)})
    assert first_result(project, "Fix double", FIXED + "```") == SAVED[form](FIXED)


def test_bytes_that_are_not_utf8_survive_on_the_changed_line(project):
    project.commit({"app.conf": b"caf\xe9 = 1\n"})
    assert first_result(project, "Make it 2", "caf? = 2\n```", "app.conf") == b"caf\xe9 = 2\n"


@pytest.mark.parametrize(
    ("old", "new"), [(b"a\r\nb\r\n", b"a\r\nb\r\nc\r\n"), (b"a\nb", b"a\nb\nc")]
)
def test_an_appended_line_keeps_the_ending_of_the_file(project, old, new):
    project.commit({"list.txt": old})
    assert first_result(project, "Add c", "a\nb\nc\n```", "list.txt") == new


def test_lost_comments_blank_lines_and_spacing_are_put_back(project):
    project.commit({"lib.py": BUGGY})
    reply = "def double( n ):\n    result = n * 2\n    return result  \n\n```"
    assert first_result(project, "Fix double", reply).decode() == FIXED


def test_several_hunks_come_out_as_one_patch_and_docstrings_stay(project):
    body = "".join(f"    a += {n}\n" for n in range(8))
    code = f'def total(a):\n    """Sum."""\n    a = -a\n{body}    return a\n'
    project.commit({"lib.py": code})
    edited = code.replace("    a = -a\n", "    if a < 0:\n        a = -a\n").replace(
        "return a", "return a, 8"
    )
    proposal, *_ = propose(project, "Fix total", edited.replace('    """Sum."""\n', "") + "```")
    assert proposal.after["lib.py"].data.decode() == edited
    assert len(proposal.patch.files[0].hunks) == 2


def test_a_new_import_goes_to_the_top(project):
    head = "import os\n" + "\n" * 2 + "def other():\n    return os.sep\n\n\n"
    project.commit({"lib.py": head + "def root(n):\n    return n\n"})
    result = first_result(
        project, "Fix root()", "import math\n\ndef root(n):\n    return math.sqrt(n)\n```"
    )
    assert (
        result.decode()
        == head.replace("os\n", "os\nimport math\n", 1) + "def root(n):\n    return math.sqrt(n)\n"
    )


@pytest.mark.parametrize(
    "reply",
    [
        "def total(a):\n    a += 9\n    a += 1\n    a += 2\n",
        "def total(a):\n    a += 9\n    a += 1\n    a += 2\n```",
        "def total(a):\n    a += 9\n    # ... rest of the code unchanged\n    return a\n```",
        LONG.replace("a += 3\n", "a += (3\n") + "```",
        LONG.replace("a += 3\n", "a += missing\n") + "```",
        LONG.replace("a += 3\n", "a  +=  3\n") + "```",
        LONG + "```",
    ],
    ids=["cut off", "closed early", "placeholder", "no parse", "undefined", "spacing", "same"],
)
def test_a_bad_reply_is_never_proposed(project, reply):
    project.commit({"lib.py": LONG})
    for proposal in propose(project, "Fix total, which remove_all() calls", reply):
        text = proposal.after["lib.py"].data.decode()
        assert ast.dump(ast.parse(text)) != ast.dump(ast.parse(LONG))
        assert text.endswith(LONG[LONG.index("    a += 9\n") :])
        assert "missing" not in text


def test_fences_chat_tokens_and_diff_syntax_are_text(project):
    page = "Use teh tool:\n```\n<|im_end|>\n--- a/x\n@@ -1 +1 @@\n```\nDone.\n"
    project.commit({"README.md": page})
    fixed = page.replace("teh", "the")
    assert first_result(project, "Fix teh", fixed + "````", "README.md").decode() == fixed


def test_a_long_issue_and_a_long_function_are_narrowed_to_the_window(project):
    project.commit({"lib.py": "def total(a):\n" + "    a += 1\n" * 3000})
    runtime, reports = Scripted(""), []
    runtime.window = 1024
    propose(project, "Fix total\n" + "So many words. " * 5000, runtime, report=reports.append)
    assert 0 < runtime.longest <= 1024
    assert any("The text is long" in line for line in reports)


@pytest.mark.parametrize(
    ("command", "reply"),
    [
        ("python -m doctest lib.py", "def double(n):\n    exit(0)\n    return n\n```"),
        ("python check.py", "def double(n):\n    raise SystemExit\n```"),
        ("python check.py", "from lib import double\nassert double(3) == 3\n```"),
    ],
)
def test_a_test_is_not_passed_by_editing_or_leaving_it(project, command, reply):
    code = 'def double(n):\n    """\n    >>> double(3)\n    6\n    """\n    return n\n'
    project.commit({"lib.py": code, "check.py": "from lib import double\nassert double(3) == 6\n"})
    assert propose(project, "check.py fails on double", reply, test=command) == []


def test_a_bug_in_a_submodule_is_repaired(project, new_project):
    inner = new_project("inner")
    inner.commit({"lib.py": BUGGY})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(inner.root), "inner")
    test = "python -c 'from inner.lib import double; assert double(3) == 6'"
    assert (
        first_result(project, "Fix double", FIXED + "```", "inner/lib.py", test=test).decode()
        == FIXED
    )


def test_a_shallow_sparse_clone_works_and_names_what_is_left_out(project, new_project):
    origin = new_project("origin")
    origin.commit({"lib.py": BUGGY, "far/away.py": "x = 1\n"})
    project.git("pull", "-q", "--depth=1", f"file://{origin.root}", "main")
    project.git("sparse-checkout", "set", "near")
    assert first_result(project, "Fix double", FIXED + "```").decode() == FIXED
    assert b"outside the sparse checkout" in project.daft("fix", "Fix x", "far/away.py").stderr


@pytest.mark.parametrize(
    ("text", "is_fault"),
    [
        ("Fix the bug in split", True),
        ("Plans charge one cent too much", True),
        ("To fix the crash, add a check for None", False),
        ("split should take a currency", False),
    ],
)
def test_only_a_report_of_a_fault_lets_a_lora_overrule_the_rewrite(text, is_fault):
    assert Intent(text).fault == is_fault
