"""Give a constant, a default or a setting another value, and give a value a name."""

import math
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from daft_agent.diff import File, Files, to_bytes
from daft_agent.guard.lexing import split_comment
from daft_agent.locate.places import NEAR, Place
from daft_agent.paths import is_docs, is_test
from daft_agent.refactor.imports import after_imports
from daft_agent.refactor.lines import bare, edited, inserted, offset_of
from daft_agent.refactor.project import Project
from daft_agent.refactor.request import LITERAL, Request
from daft_agent.syntax import ancestors, language, parse
from daft_agent.words import identifiers, name_terms

_PLACES = 60
_LEAD = 0.5
_LABEL = re.compile(r"([\w-]+)[\"']?(?:: ?[\w\[\]|., ]+?)? *:?[=:] *$")
_WHOLE_VALUE = re.compile(r"\s*(?:[,;)}\]]|$)")
_DECLARATIONS = {
    "python": "{} = {}", "javascript": "const {} = {};", "typescript": "const {} = {};",
    "tsx": "const {} = {};", "go": "const {} = {}",
}  # fmt: skip
_NO_EXPRESSION = re.compile("_content|_fragment|case_pattern|format_specifier|comment")
_SETTINGS_MODULES = ("settings", "config", "constants")


class Spot(NamedTuple):
    """A literal in the code."""

    place: Place
    line: int
    found: re.Match[str]

    @property
    def label(self) -> str:
        """The name that it is the whole value of."""
        code, found = self.found.string, self.found
        named = _WHOLE_VALUE.match(code, found.end()) and _LABEL.search(code[: found.start()])
        return named[1] if named else ""

    @property
    def is_expression(self) -> bool:
        """Not part of a longer string, nor of a pattern, where a name would match anything."""
        file, start = self.place.file, self.found.start()
        line = file.lines[self.line]
        before = line[: line.index(bare(line)) + start]
        first = offset_of(file, self.line) + len(to_bytes(before))
        span = first, first + len(to_bytes(self.found[0]))
        node = parse(self.place.path, file.data).descendant_for_byte_range(*span)
        if node is None or node.byte_range != span:
            return False
        return not any(_NO_EXPRESSION.search(each.type) for each in (node, *ancestors(node)))

    def replaced(self, text: str) -> File:
        line, (start, end) = bare(self.place.file.lines[self.line]), self.found.span()
        return edited(self.place.file, {self.line: (line[:start] + text + line[end:],)})


class Constant(NamedTuple):
    name: str
    value: str
    home: str | None
    """The file that is to define it, if not the one that uses it."""


def change_value(request: Request, places: list[Place]) -> Files | None:
    """None unless the request points at one literal clearly."""
    new = request.new_value
    if new is None:
        return None
    old = {each[0].strip("\"'") for each in request.literals if each[0] != new}
    spoken = [word.lower() for word in identifiers(request.text)]
    scored = []
    for spot in _spots(places[:_PLACES]):
        fit, behind = _fit(spot.label, spoken), places[0].score - spot.place.score
        is_alike = _kind(spot.found[0]) == _kind(new) and (
            not old or spot.found[0].strip("\"'") in old
        )
        if is_alike and (fit > 0.5 or (old and behind < NEAR)):
            scored.append((fit - behind / 4, spot))
    scored.sort(key=lambda each: -each[0])
    if not scored or (len(scored) > 1 and scored[0][0] - scored[1][0] < _LEAD):
        return None
    spot = scored[0][1]
    return {spot.place.path: spot.replaced(_spelled_like(new, spot.found[0]))}


def new_constant(project: Project, request: Request, place: Place) -> Constant | None:
    """The constant that the request asks for, if it gives a value and none has that name."""
    name = next((name for name in request.constants if not _is_defined(project, name)), None)
    value = name and request.value_of(name)
    if not (name and value and language(place.path) in _DECLARATIONS):
        return None
    if _kind(value) == "truth":
        value = _spelled_like(value, "True" if language(place.path) == "python" else "true")
    return Constant(name, value, _home(project, request) if place.path.endswith(".py") else None)


def spot_of(request: Request, place: Place) -> Spot | None:
    """The literal that the request speaks of, if the place has just one that a name can replace."""
    spoken = {each[0].strip("\"'") for each in request.literals}
    spots = [spot for spot in _spots([place]) if spot.found[0].strip("\"'") in spoken]
    spots = [spot for spot in spots if spot.is_expression]
    return spots[0] if len(spots) == 1 else None


def with_constant(constant: Constant, path: str, file: File) -> File:
    """Defined after the file's first constants, or else after its imports."""
    line = _DECLARATIONS[language(path) or ""].format(constant.name, constant.value)
    simple = re.compile(
        rf"(?:export )?(?:const )?[A-Z][A-Z\d_]*(?:: .+)? = (?:{LITERAL});?\s*(?:#|//|$)"
    )
    start = after_imports(path, file)
    code = (n for n in range(start, len(file.lines)) if re.match("def|class|func", file.lines[n]))
    others = [n for n in range(start, next(code, len(file.lines))) if simple.match(file.lines[n])]
    if others:
        return inserted(file, others[-1] + 1, [line])
    gap = [""] * (2 if language(path) == "python" else 1)
    return inserted(file, start, ["", line] if start else [line, *gap])


def _is_defined(project: Project, name: str) -> bool:
    pattern = re.compile(rb"(?m)^\s*(?:\w+ )*%s\b[^=\n(]*=" % name.encode())
    return any(pattern.search(file.data) for file in project.holding(name).values())


def _home(project: Project, request: Request) -> str | None:
    modules = sorted(
        (path for path in project.paths if path.endswith(".py")),
        key=lambda path: (path.count("/"), path),
    )
    modules = [path for path in modules if not (is_test(path) or is_docs(path))]
    for path in modules:
        stem = re.escape(PurePath(path).stem)
        ending = r"\b" if stem in _SETTINGS_MODULES else r"(?:\.py| module| file)"
        if request.says(rf"\b(?:to|in|into) (?:the )?(?:\w+/)*{stem}{ending}") and (
            not request.says(rf"\buse .*\b{stem}\b") or stem in _SETTINGS_MODULES
        ):
            return path
    usual = [path for path in modules if PurePath(path).stem in _SETTINGS_MODULES]
    for path, file in project.read(usual if request.says("setting|config") else []).items():
        if re.search(rb"(?m)^[A-Z][A-Z_]+\b.*=", file.data):
            return path
    return None


def _spots(places: list[Place]) -> Iterator[Spot]:
    for place in places:
        for number in place.lines:
            if not (place.symbol and number in place.symbol.docstring):
                code = split_comment(place.path, bare(place.file.lines[number]))[0]
                yield from (Spot(place, number, found) for found in re.finditer(LITERAL, code))


def _fit(label: str, spoken: list[str]) -> float:
    """How much of the label the words spell, allowing for `min`, `delim` and `POOLSIZE`."""
    if label.lower() in spoken:
        return 2.0
    parts = name_terms(label)[:-1] or name_terms(label)
    parts = tuple(part for part in parts if part != "default" or part in spoken)
    joined = "".join(spoken)
    found = sum(
        part in joined if len(part) > 3 else any(each.startswith(part) for each in spoken)
        for part in parts
    )
    return found / len(parts) * (1 + math.log(found) / 2) if found else 0.0


def _kind(literal: str) -> str:
    return "text" if literal[0] in "\"'" else "truth" if literal.isalpha() else "number"


def _spelled_like(new: str, old: str) -> str:
    if _kind(new) == "truth":
        return new.title() if old.istitle() else new.lower()
    if _kind(new) == "text":
        return new if old[0] in new[1:-1] else old[0] + new[1:-1] + old[0]
    return f"{new}.0" if "." in old and "." not in new else new
