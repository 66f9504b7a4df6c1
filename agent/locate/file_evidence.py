"""What speaks for each file: words, paths, tracebacks, imports, history and past edits."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from daft_agent import paths as kinds
from daft_agent.locate.clues import Clues
from daft_agent.locate.index import Fields, Index, Scores, rank_texts
from daft_agent.locate.ranking import Features
from daft_agent.syntax import language
from daft_agent.words import names_path, terms

_CANDIDATES = 80
_NEIGHBOURS = 10
_PATH, _NAMES = Fields(1, 0, 0), Fields(0, 1, 0)

Past = list[tuple[str, list[str]]]
"""Instructions that were followed, each with the files that it changed."""


def file_evidence(index: Index, clues: Clues, past: Past) -> dict[str, Features]:
    """The features of the files that have a chance."""
    queries, words = clues.queries, index.files(clues.queries["words"])
    similar = rank_texts([(text, "") for text, _ in past], {"words": queries["words"]})
    columns = {
        **{name: index.files(wanted) for name, wanted in queries.items() if name != "words"},
        "words": words,
        "path words": index.files(queries["words"], _PATH),
        "path title": index.files(queries["title"], _PATH),
        "defines code": index.files(queries["code"], _NAMES),
        "defines title": index.files(queries["title"], _NAMES),
        "like commits": _spread(index.commits(queries["words"])),
        "like commit titles": _spread(index.commits(queries["title"])),
        "like past edits": _spread(
            (fit["words"], paths) for fit, (_, paths) in zip(similar, past, strict=True)
        ),
    }
    allowed = list(filter(clues.allows, dict.fromkeys([*index.paths, *clues.unsaved])))
    pointed = [path for path in allowed if _is_pointed_at(path, clues)]
    by_words = heapq.nlargest(
        _CANDIDATES,
        allowed,
        key=lambda path: words.get(path, 0) + columns["title"].get(path, 0) - _is_aside(path),
    )
    churn = Counter(path for paths in index.changes for path in paths)
    imported, tested = _neighbours(index, words)
    named = sum(names_path(clues.instruction, path) for path in pointed)
    last_frame = clues.innermost([path for path in pointed if not _is_aside(path)])
    return {
        path: {name: column.get(path, 0.0) for name, column in columns.items()}
        | _own(path, clues, named, last_frame)
        | {
            "churn": math.log1p(churn[path]) / 3,
            "imported": min(imported[_stem(path)], 3) / 3,
            "tested": tested[_stem(path)],
        }
        for path in dict.fromkeys(pointed + by_words)
    }


def _is_pointed_at(path: str, clues: Clues) -> bool:
    is_known = path in clues.paths or path in clues.unsaved or path in clues.suspects
    return is_known or names_path(clues.instruction, path) or bool(clues.lines_in(path))


def _is_aside(path: str) -> bool:
    return kinds.is_test(path) or kinds.is_docs(path) or kinds.is_generated(path)


def _own(path: str, clues: Clues, files_named: int, last_frame: str | None) -> Features:
    stem, is_named = _stem(path), names_path(clues.instruction, path)
    module = ".".join(path.removesuffix(".py").removesuffix("/__init__").split("/")[-2:])
    own_terms = set(terms(stem))
    return {
        "named": is_named / max(files_named, 1),
        "module named": "." in module and module in clues.instruction,
        "stem in title": bool(own_terms) and own_terms <= set(clues.queries["title"]),
        "in traceback": bool(clues.lines_in(path)),
        "test": kinds.is_test(path),
        "docs": kinds.is_docs(path),
        "code file": bool(language(path)),
        "code file for an issue": bool(language(path)) and bool(clues.failure or not clues.request),
        "last in traceback": path == last_frame,
        "asked for": names_path(clues.request, path) or path in clues.paths,
        "generated": kinds.is_generated(path),
        "opened by test": path in clues.files_read,
        "suspect": max(clues.suspects.get(path, {}).values(), default=0.0),
    }


def _stem(path: str) -> str:
    """What an import, or the name of a test file, calls the file."""
    *_, folder, name = "", *path.split("/")
    stem = re.sub(r"^(?:unit)?test_|_test$", "", name.partition(".")[0])
    return folder if stem in ("__init__", "index", "mod") else stem


def _spread(changes: Iterable[tuple[float, list[str]]]) -> Scores:
    """The best changes vote for their files."""
    votes: Scores = defaultdict(float)
    for score, paths in heapq.nlargest(_NEIGHBOURS, changes):
        code = [path for path in paths if not _is_aside(path)]
        for path in code:
            votes[path] += score**2 / len(code)
    return {path: math.log1p(total) for path, total in votes.items()}


def _neighbours(index: Index, words: Scores) -> tuple[Scores, Scores]:
    """By stem: how much the best matches import a file, and how well its tests match."""
    imported: Scores = defaultdict(float)
    tested: Scores = defaultdict(float)
    for path in heapq.nlargest(_NEIGHBOURS, words, key=words.__getitem__):
        for name in index.imports(path):
            imported[name] += words[path]
        if kinds.is_test(path):
            for name in {_stem(path), _stem(path).rpartition("_")[2]}:
                tested[name] = max(tested[name], words[path] ** 2)
    return imported, tested
