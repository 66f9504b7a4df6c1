"""Turn history into triples, by the method's filter."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from daft_agent.diff import FilePatch, Patch
from daft_agent.guard.intent import without_trailers
from daft_agent.paths import is_generated
from daft_agent.repo.changes import Commit, commits, shallow_edge
from daft_agent.repo.git import Repo

MIN_TOKENS = 12
MAX_DIFF_BYTES = 2**18

_TOKEN = re.compile(r"\w+|[^\w\s]")
_BOT = re.compile(
    r"(?i)\[bot\]|\b(?:dependabot|renovate|pre-commit-ci|github-actions|[\w.]+[- ]bot)\b|^bot\b"
)
_PULL_REQUEST = re.compile(
    r"Merge pull request #\d+ from (\S+)\s*"
    r"|Merge branch '([^\n]+)' into .*\n(?=(?s:.*)See merge request)"
)
_REVERT = re.compile(r"(?i)^revert\b|This reverts commit")
_REVERTED = re.compile(r"This reverts commit ([0-9a-f]{40,64})")
_GENERATED_MARK = re.compile(r"@generated|DO NOT EDIT|(?i:\b(?:auto-?|automatically )generated\b)")
_SUBMODULE_LINE = re.compile(r"[-+]Subproject commit ")


class Mined(NamedTuple):
    """A triple, whose files are those of the commit `base`."""

    commit: str
    base: str | None
    time: int
    instruction: str
    patch: Patch


def mine(
    repo: Repo,
    *revisions: str,
    pull_requests: bool = False,
    min_tokens: int = MIN_TOKENS,
    counts: Counter[str] | None = None,
) -> Iterator[Mined]:
    """The commits that make triples, newest first. `counts` learns how many each rule dropped."""
    counts = Counter() if counts is None else counts
    walk = (
        ("--first-parent", "--diff-merges=first-parent")
        if pull_requests
        else ("--diff-merges=off",)
    )
    unusable = dict.fromkeys(shallow_edge(repo), "shallow")
    for commit in commits(repo, *walk, *revisions):
        counts["commits"] += 1
        unusable |= dict.fromkeys(reverted_commits(commit), "revert")
        result = unusable.get(commit.id) or to_triple(commit, pull_requests, min_tokens, counts)
        if isinstance(result, str):
            counts[result] += 1
        else:
            yield result


def reverted_commits(commit: Commit) -> list[str]:
    return _REVERTED.findall(commit.message)


def to_triple(
    commit: Commit, pull_requests: bool, min_tokens: int, counts: Counter[str]
) -> Mined | str:
    """The commit as a triple, or the rule that drops it."""
    author, message = commit.author, commit.message
    if len(commit.parents) > 1:
        merged = _PULL_REQUEST.match(message)
        if not (pull_requests and merged):
            return "merge"
        author, message = merged[1] or merged[2], message[merged.end() :]
    if _BOT.search(author):
        return "bot"
    if _REVERT.search(message):
        return "revert"
    instruction = without_trailers(message)
    if len(_TOKEN.findall(instruction)) < min_tokens:
        return "short"
    if len(commit.diff) > MAX_DIFF_BYTES:
        return "large"
    patch, base = commit.change
    skipped = [_why_skipped(change) for change in patch.files]
    counts.update(f"{reason}_files" for reason in skipped if reason)
    files = tuple(change for change, reason in zip(patch.files, skipped, strict=True) if not reason)
    return (
        Mined(commit.id, base, commit.time, instruction, Patch(files))
        if files
        else next(filter(None, skipped), "empty")
    )


def _why_skipped(change: FilePatch) -> str | None:
    first = change.hunks[0] if change.hunks else None
    if change.binary or (first and _SUBMODULE_LINE.match(first.lines[0])):
        return "binary"
    is_marked = first and first.offset == 0 and _GENERATED_MARK.search("".join(first.lines[:5]))
    return "generated" if is_marked or is_generated(change.path) else None
