"""What a path says about its file."""

import re

_TEST = re.compile(
    r"(^|/)(tests?|testing|__tests__|__snapshots__|spec|testdata|fixtures)/"
    r"|(^|/)(conftest|tests?)\.\w+$|(^|/)tests?[_-][^/]*$"
    r"|[._-]tests?\.\w+$|\.spec\.\w+$|_spec\.rb$|[a-z]Tests?\.\w+$"
)
_TEST_SETTINGS = re.compile(r"(^|/)(pytest\.ini|tox\.ini|noxfile\.py|(jest|vitest)\.config\.\w+)$")
_CHANGELOG = re.compile(
    r"(?i)(^|/)(changes?|changelogs?|history|news|authors|contributors|release[-_ ]?notes?"
    r"|whats[-_]?new|\.changeset|releases?)(\.(md|rst|txt|d))?(/|$)"
)
_PROSE = re.compile(r"(?i)\.(md|mdx|markdown|rst|adoc)$|(^|/)(readme|licen[cs]e)[^/]*$")
_DOCS = re.compile(r"(?i)(^|/)docs?/")
_SETTINGS = re.compile(
    r"\.(toml|cfg|ini|ya?ml|json|conf|properties|env)$|(^|/)\.[^/]+$|(^|/)\.(github|vscode|idea)/"
    r"|(^|/)(setup\.py|requirements[^/]*\.txt|Dockerfile|Makefile|go\.mod|MANIFEST\.in)$"
)
_GENERATED = re.compile(
    r"(^|/)(node_modules|vendor|third_party|dist|__generated__)/|\.(lock|lockb|sum|map|mo|snap)$"
    r"|[.-]lock\.(json|yaml)$|\.min\.\w+$|_pb2(_grpc)?\.pyi?$|\.(pb|gen|generated)\.\w+$"
)


def suffix(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[2].lower()


def is_inside(path: str) -> bool:
    """Whether the path is relative, stays below the top, and keeps out of `.git`."""
    return "\0" not in path and not {"", ".", "..", ".git"} & set(path.lower().split("/"))


def is_spelled(path: str, spelled: str) -> bool:
    """Whether `spelled` is the path, with folders added or left out at its start."""
    spelled = "/" + spelled.replace("\\", "/").removeprefix("./")
    return f"/{path}".endswith(spelled) or spelled.endswith(f"/{path}")


def is_test(path: str) -> bool:
    return bool(_TEST.search(path) or _TEST_SETTINGS.search(path))


def is_changelog(path: str) -> bool:
    is_text = suffix(path) in ("md", "rst", "txt") or "." not in path.rpartition("/")[2]
    return is_text and bool(_CHANGELOG.search(path))


def is_prose(path: str) -> bool:
    return (
        bool(_PROSE.search(path))
        or is_changelog(path)
        or (suffix(path) == "txt" and not is_settings(path))
    )


def is_docs(path: str) -> bool:
    return is_prose(path) or bool(_DOCS.search(path))


def is_settings(path: str) -> bool:
    return bool(_SETTINGS.search(path))


def is_generated(path: str) -> bool:
    return bool(_GENERATED.search(path))
