"""Code that a careless rewrite loses."""

import re

from daft_agent.diff import FilePatch, Hunk
from daft_agent.guard.damage.context import Context
from daft_agent.guard.lexing import is_comment
from daft_agent.paths import is_test
from daft_agent.syntax import language

_CODE = "(?:code|file|functions?|class|methods?|implementation|module|logic)"
_PLACEHOLDER = (
    rf"(?i)\b(?:rest|remainder) of (?:the |your |this )?{_CODE}"
    rf"|\b(?:{_CODE}|rest|else) (?:\w+ )?(?:unchanged|as before|the same|omitted|goes here)"
    rf"|\b(?:existing|previous|original|remaining|other) {_CODE}(?: here)?\W*$"
    r"|^\W*(?:\.\.\.|…)(?:.*(?:\.\.\.|…|unchanged|same))?\W*$|^\W*(?:unchanged|same as before)\W*$"
)
_DEFINITION = r"(\s*)(?:export |pub |async )*(?:def|class|function|func|fn) +(\w+)"
_LARGE_LOSS = 20


def placeholder(_: Context, change: FilePatch, hunk: Hunk) -> str | None:
    for block in hunk.blocks():
        if len(block.removed) < sum(line.strip() not in ("pass", "...") for line in block.added):
            continue
        notes = [line for line in block.added if is_comment(change.path, line)]
        if notes and not all(is_comment(change.path, line) for line in block.removed):
            for note in (note for note in notes if re.search(_PLACEHOLDER, note[:200])):
                return f"replaces code with a placeholder: {note.strip()[:60]}"
    return None


def lost_code(context: Context, change: FilePatch, hunk: Hunk) -> str | None:
    intent = context.intent
    if hunk.added or not language(change.path) or intent.removal or intent.layout:
        return None
    definitions = [
        found.groups() for line in hunk.removed if (found := re.match(_DEFINITION, line))
    ]
    outermost = min(definitions, default=("",))[0]
    names = [name for indent, name in definitions if indent == outermost]
    names = [
        name for name in names if name not in context.added_names and not intent.speaks_of(name)
    ]
    if used := next((name for name in names if _is_still_used(context, change, name)), None):
        return f"deletes {used}, which the file still uses"
    reaches_end = hunk.lines[0][0] == " " and hunk.lines[-1][0] == "-"
    if reaches_end and len(names) > 1 and len(hunk.removed) >= max(_LARGE_LOSS, hunk.offset):
        return f"cuts off the last {len(hunk.removed)} lines of the file"
    # A definition that the patch stops using, or that is the whole change, is meant to go.
    is_aside = len(context.hunks) > 1 and len(names) == sum(
        indent == outermost for indent, _ in definitions
    )
    is_unasked = is_aside and intent.limits_scope and not (intent.sweeping or is_test(change.path))
    if (
        names
        and is_unasked
        and all(context.removals[name] == 1 and name[0] != "_" for name in names)
    ):
        return f"deletes {names[0]}, which nothing asks for"
    return None


def _is_still_used(context: Context, change: FilePatch, name: str) -> bool:
    lines = [line for line in context.old_lines(change) if name in line]
    defined = [
        line for line in lines if (found := re.match(_DEFINITION, line)) and found[2] == name
    ]
    removed = "".join(line for hunk in change.hunks for line in hunk.removed)
    call = re.compile(rf"(?<![\w.])(?:self\.|this\.)?{name}\(")
    return len(defined) == 1 and len(call.findall("".join(lines))) > len(call.findall(removed))
