"""The triples of a starter LoRA: small real commits, and bugs injected into real functions."""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from daft_agent import paths as kinds
from daft_agent.finetune.injection import inject
from daft_agent.finetune.mining import Mined, mine
from daft_agent.locate.places import Place, split_file
from daft_agent.repo.changes import files_at
from daft_agent.repo.git import Repo
from daft_agent.syntax import language
from daft_agent.triple import Triple
from daft_agent.words import terms

_BUGS_PER_FUNCTION = 4
"""They are trained on together, and the text above each bug is read once."""
_FUNCTIONS_PER_COMMIT = 2
_MAX_COMMITS, _MAX_FILES = 3000, 1000
_MAX_CHANGED_CHARACTERS = 170
_MAX_CODE_CHARACTERS, _MAX_CHARACTERS = 380, 480
_MIN_LOGIC = 3
_LOGIC = re.compile(
    r" (?:[-+*/%<>]|[-+*<>=!]=|//|and|or|&&|\|\|) |\b(?:for|while|len|range|min|max|sum|sorted)\b"
    r"|\[[-\w:]+\]"
)


def starter_triples(repos: Sequence[Repo], seed: int = 0) -> Iterator[Triple]:
    """In an order that depends only on the repositories' heads, and as long as they last."""
    chance = random.Random(seed)
    bugs = injected(repos, chance, _BUGS_PER_FUNCTION)
    commits = [(repo, each) for repo in repos for each in _small_commits(repo)]
    chance.shuffle(commits)
    for repo, commit in commits:
        old = [change.old_path for change in commit.patch.files if change.old_path]
        yield Triple(files_at(repo, commit.base, old), commit.instruction, commit.patch)
        yield from chain.from_iterable(islice(bugs, _FUNCTIONS_PER_COMMIT))
    yield from chain.from_iterable(bugs)


def injected(repos: Sequence[Repo], chance: random.Random, count: int) -> Iterator[list[Triple]]:
    """For each short function at the repositories' heads, up to `count` triples."""
    functions = [place for repo in repos for place in _functions(repo)]
    # Functions that compute come first: a bug in plumbing cannot be seen from the function alone.
    functions.sort(key=lambda place: -(chance.random() ** (1 / _logic(place) ** 3)))
    return (inject(place, chance, count) for place in functions)


def _is_source(path: str) -> bool:
    is_other = kinds.is_test(path) or kinds.is_docs(path) or kinds.is_generated(path)
    return bool(language(path)) and not (
        is_other or kinds.is_settings(path) or path.endswith(".pyi")
    )


def _functions(repo: Repo) -> Iterator[Place]:
    head = repo.commit_id("HEAD")
    listed = repo.names("ls-tree", "-r", "-z", "--name-only", head) if head else []
    sources = list(filter(_is_source, listed))
    for path, file in files_at(repo, head, sources[:: len(sources) // _MAX_FILES + 1]).items():
        for place in split_file(path, file):
            if place.symbol and _size(place.text) <= _MAX_CHARACTERS:
                code = place.code
                if _size(code) <= _MAX_CODE_CHARACTERS and len(_LOGIC.findall(code)) >= _MIN_LOGIC:
                    yield place


def _size(text: str) -> int:
    return len(" ".join(text.split()))


def _logic(place: Place) -> float:
    """Operators and loops for each 100 characters; methods count less."""
    code = place.code
    return 100 * len(_LOGIC.findall(code)) / (_size(code) + 60 + 30 * code.count("self."))


def _small_commits(repo: Repo) -> Iterator[Mined]:
    """Those whose message names something in the changed lines, and so tells what to do."""
    for commit in mine(
        repo, f"--max-count={_MAX_COMMITS}", "--ignore-missing", "HEAD", min_tokens=4
    ):
        changes = [change for change in commit.patch.files if _is_source(change.path)]
        added, removed = (
            [line for change in changes for hunk in change.hunks for line in getattr(hunk, side)]
            for side in ("added", "removed")
        )
        if len(changes) == 1 and 0 < _size("".join(added + removed)) <= _MAX_CHANGED_CHARACTERS:
            before, after = (set(terms("".join(lines))) for lines in (removed, added))
            said = set(terms(commit.instruction.partition("\n")[0]))
            if (before ^ after) & said and len(after - before - said) <= 1:
                yield commit._replace(instruction=commit.instruction.partition("\n")[0])
