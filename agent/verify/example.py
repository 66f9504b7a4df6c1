"""Make a test of the example in an issue: a doctest, a snippet, or the script of a traceback."""

import doctest
import re
import shlex
import textwrap
from typing import NamedTuple

from daft_agent.diff import File, to_bytes
from daft_agent.refactor.imports import Imports, undefined
from daft_agent.refactor.project import Project
from daft_agent.syntax import parses
from daft_agent.words import identifiers

_BLOCK = re.compile(r"(?ms)^[ \t]*```[\w-]*[ \t]*\n(.*?)^[ \t]*```")
_EXPECTED = r"(?i:expect(?:ed|s)?|should (?:be|print|give|return|output))"
_WISH = re.compile(rf"#.*?{_EXPECTED}:? *(.+)")
_TRACEBACK = "Traceback (most recent call last)"
_MAX_CHARACTERS = 8000
_RUNNER = """\
import contextlib, io, linecache, sys
sys.path[:0] = ["", "src"]
names = {"__name__": "__main__"}
for source, mode, wanted in %r:
    linecache.cache["<example>"] = len(source), None, source.splitlines(True), "<example>"
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(source, "<example>", mode), names)
    got = printed.getvalue().strip()
    if wanted is not None and got.split() != wanted.split():
        last = source.strip().splitlines()[-1]
        sys.exit(f"assert {last} == {wanted}\\nAssertionError: got {got}")
"""


class Step(NamedTuple):
    source: str
    mode: str = "exec"
    wanted: str | None = None
    """What it has to print. None: it only has to raise nothing."""


class Example(NamedTuple):
    shown: str
    """What the user agrees to run."""
    command: str


def find_example(project: Project, text: str) -> Example | None:
    own = (project.repo.root / each / "bin" / "python" for each in (".venv", "venv"))
    python = next((str(each) for each in own if each.exists()), "python3")
    steps = _session(text) or _snippet(text)
    if (
        steps
        and sum(len(step.source) + len(step.wanted or "") for step in steps) <= _MAX_CHARACTERS
    ):
        steps = _imports(project, steps) + steps
        shown = "".join(
            step.source + textwrap.indent(f"{step.wanted}\n", "# must print: ") * bool(step.wanted)
            for step in steps
        )
        return Example(shown.rstrip(), shlex.join([python, "-c", _RUNNER % [*map(tuple, steps)]]))
    script = _script(project, text)
    return Example(f"python {script}", shlex.join([python, f"./{script}"])) if script else None


def _session(text: str) -> list[Step]:
    """An error in a session is the fault. A comment may say what should have been printed."""
    try:
        examples = doctest.DocTestParser().get_examples(re.sub(r"(?m)^[ \t]*```.*", "", text))
    except ValueError:
        return []
    steps = []
    for example in examples:
        wish = _WISH.search(example.source + example.want)
        shown = None if _TRACEBACK in example.want else example.want.strip() or None
        steps.append(Step(example.source, "single", wish[1].strip() if wish else shown))
    return steps


def _snippet(text: str) -> list[Step]:
    found = list(_BLOCK.finditer(text))
    codes = [textwrap.dedent(each[1]) for each in found]
    source = next((code for code in codes if "(" in code and parses("a.py", to_bytes(code))), None)
    if source is None:
        return []
    for block, code in zip(found, codes, strict=True):
        heading = text[: block.start()].rstrip().rpartition("\n")[2]
        if code != source and re.search(_EXPECTED, heading):
            return [Step(source, wanted=code.strip())]
    wishes = _WISH.findall(source) or re.findall(
        rf"{_EXPECTED}(?: output| result)?:? *`([^`\n]+)`", text
    )
    if wishes and "print(" in source:
        return [Step(source, wanted="\n".join(wishes))]
    return (
        [Step(source)] if _TRACEBACK in text or re.search(r"(?m)^assert |\wError\b", text) else []
    )


def _imports(project: Project, steps: list[Step]) -> list[Step]:
    """People leave out the import of the function that they write about."""
    source = "".join(step.source for step in steps)
    if not parses("a.py", to_bytes(source)):
        return []
    imports = Imports(project, identifiers(source))
    found = (
        imports.statement("<example>", name) for name in sorted(undefined(File(to_bytes(source))))
    )
    return [Step(f"{statement}\n") for statement in found if statement]


def _script(project: Project, text: str) -> str | None:
    """The file of this repository that a traceback starts in."""
    start = re.search(re.escape(_TRACEBACK) + r':\s+File "([^"\n]+)", line \d+, in <module>', text)
    printed = "/" + start[1].replace("\\", "/") if start else ""
    return max(
        (path for path in project.paths if printed.endswith(f"/{path}")), key=len, default=None
    )
