"""Read a failing run: where it failed, a summary for the model, and a quicker way to repeat it."""

import re
import shlex
from collections.abc import Sequence

_MAX_LINE = 200
_ASSERTION_LINES = 5
_PYTEST_FAILED = re.compile(r"^(?:FAILED|ERROR) (\S+?::.+?)(?: - .*)?$", re.MULTILINE)
_PYTEST_COMMAND = re.compile(
    r"(?:\w+=[\w./:-]* )*(?:\S*python[\d.]* -m |\w+ run )?\S*pytest(?: [^;&|<>`$()\n]*)?"
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_ASSERTION = re.compile(r"\s*(?:>\s+)?((?:self\.|console\.)?(?:assert|expect\().*)")
_EXPLANATION = re.compile(
    r"E\s+(\S.*)|((?:\w+\.)*\w*(?:Error|Exception)\b.*|panic: .*)"
    r"|\s+(?:\S+\.go:\d+: )(\S.*)"
)
_NOT_STARTED = re.compile(
    r"^(?:\S*python[\d.]*: (?:No module named|can't open file).*"
    r"|ERROR: file or directory not found.*"
    r"|\S*pytest\S*: error: .*|=* ?no tests ran in .*|make: \*\*\* No (?:rule to make|targets).*"
    r"|npm (?:ERR!|error) Missing script.*)",
    re.MULTILINE,
)


def why_not_started(status: int | None, output: str) -> str | None:
    """The line that shows that the command failed before it tested anything."""
    if status in (126, 127) or (status == 2 and re.match(r"/bin/sh: .*[Ss]yntax error", output)):
        return output.strip().rpartition("\n")[2]
    found = _NOT_STARTED.search(output)
    return found[0].strip("= ") if found else None


def summarise(output: str, source: str = "") -> str:
    """The first failed assertion and what went wrong with it. Each token costs time to read.

    `source` starts at the line of the test that failed, for runners that do not print it.
    """
    lines = [line.rstrip() for line in _COLOUR.sub("", output).split("\n") if line.strip()]
    # pytest prints the whole test, and marks the line that failed.
    marked = [line for line in lines if line.startswith(">")]
    is_marked = marked and _ASSERTION.match(marked[0])
    assertion = _assertion(lines[lines.index(marked[0]) :] if is_marked else marked or lines)
    if not assertion and _ASSERTION.match(source):
        assertion = _assertion(source.split("\n"))
    errors = [found[found.lastindex or 0] for line in lines if (found := _EXPLANATION.match(line))]
    chosen = assertion + (errors[:1] if marked else errors[-1:])
    return "\n".join(line.strip()[:_MAX_LINE] for line in chosen or lines[-3:])


def _assertion(lines: list[str]) -> list[str]:
    """The first one, on one line."""
    for number, line in enumerate(lines):
        if found := _ASSERTION.match(line):
            text = found[1]
            for more in lines[number + 1 : number + _ASSERTION_LINES]:
                text += f" {more.strip()}" * (text.count("(") > text.count(")"))
            return [text]
    return []


def failed_tests(output: str) -> list[str]:
    """As pytest names them."""
    return list(dict.fromkeys(_PYTEST_FAILED.findall(_COLOUR.sub("", output))))


def only_tests(command: str, tests: Sequence[str]) -> str:
    """A command that runs just these tests or files, where we know how."""
    if not (tests and _PYTEST_COMMAND.fullmatch(re.sub(r"'[^']*'", "quoted", command))):
        return command
    words = shlex.split(command)
    targets = {test.partition("::")[0] for test in tests}
    kept = [
        word
        for word, previous in zip(words, ["", *words], strict=False)
        if previous in ("-k", "-m", "-c", "--rootdir", "--deselect") or not _selects(word, targets)
    ]
    variables = "env " * ("=" in words[0])
    return variables + shlex.join([*kept, "--maxfail=0", "--tb=no", "--assert=plain", *tests])


def _selects(word: str, files: set[str]) -> bool:
    path = word.partition("::")[0].removeprefix("./").rstrip("/")
    return path == "." or "::" in word or any(f"{file}/".startswith(f"{path}/") for file in files)
