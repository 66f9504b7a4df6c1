"""Make triples by putting bugs into a real function: the edit is the way back."""

import random
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from daft_agent.diff import File, compare, to_bytes
from daft_agent.guard.lexing import split_comment
from daft_agent.locate.places import Place
from daft_agent.refactor.imports import undefined
from daft_agent.syntax import language, parses, program
from daft_agent.triple import Triple

_SWAPS = [
    group.split("|")
    for group in (
        " < | <= | > ", " > | >= | < ", " <= | < | >= ", " >= | > | <= ", " == | != ", " != | == ",
        " === | !== ", " !== | === ", " + | - | * ", " - | + ", " * | + | / ", " / | * | // ",
        " // | / | % ", " % | // | / ", " ** | * ", " += | -= | = ", " -= | += ", " *= | += ",
        " and | or ", " or | and ", " not in | in ", " is not | is ", "True|False", "False|True",
        "true|false", "false|true", "min(|max(", "max(|min(", "any(|all(", "all(|any(",
        "sum(|max(|len(", "sorted(|list(", "set(|list(", "int(|float(|round(", "len(|sum(",
        ".lower(|.upper(", ".upper(|.lower(", ".startswith(|.endswith(", ".endswith(|.startswith(",
        ".append(|.extend(", ".extend(|.append(", ".keys(|.values(", ".values(|.keys(",
        ".lstrip(|.rstrip(", ".rstrip(|.lstrip(", "break|continue", "continue|break",
    )
] + [[" && ", " || "], [" || ", " && "]]  # fmt: skip
_OMISSIONS = re.compile(
    r"\bnot (?!in\b)| [-+] 1\b| (?:and|or|&&|\|\|) [^()]+?(?:\([^()]*\))?(?=:$| \{$|$)|\[::-1\]"
    r"|\.(?:lower|upper|strip|copy|trim)\(\)|, (?:reverse|key|default)=\w+"
)
_WRAPPER = re.compile(
    r"(?<![\w.])(?:abs|sorted|set|list|int|str|reversed|len)\(((?:[^(),]|\([^()]*\))+)\)"
)
_NUMBER = re.compile(r"(?<![\w.])\d+(?![\w.])")
_NAME = re.compile(r"(?<![\w.])[a-z_]\w*(?![\w(]|=(?!=))")
_BOUND = re.compile(r"\b([a-z_]\w*)(?=(?:, \w+)* (?:[-+:]?= |in |of ))")
_STRING = re.compile(r'"[^"]*"' r"|'[^']*'|`[^`]*`")
_DECLARATION = re.compile(r"\s*(?:@|(?:async |export )?(?:def|func|function|class|import|from) )")
_REQUESTS = (
    "Fix the bug in {}", "Fix {}", "{} gives wrong results", "There is a bug in `{}`",
    "{}() returns the wrong value", "Fix bugs in {}.", "`{}` does not work as it should",
)  # fmt: skip
_DESCRIBED_SHARE = 0.15
_PAIRED_SHARE = 0.25
"""Of the functions; one of their triples has two bugs."""
_TRIES = 12


class _Bug(NamedTuple):
    start: int
    end: int
    lines: list[str]
    request: str = ""
    """How someone who knows the fix might ask for it."""


def inject(place: Place, chance: random.Random, count: int) -> list[Triple]:
    """Up to `count` triples from one function, each with a bug on a line of its own."""
    lines = place.file.lines[place.lines.start : place.lines.stop]
    injector, bugs = _Injector(place, chance), dict[int, _Bug]()
    for _ in range(_TRIES * count):
        if len(bugs) < count and (bug := injector.bug()):
            start, end = bug.start - place.lines.start, bug.end - place.lines.start
            if _is_sound(place.path, lines, [*lines[:start], *bug.lines, *lines[end:]]):
                bugs[bug.start] = bug
    groups = [[bug] for bug in bugs.values()]
    if len(groups) > 1 and chance.random() < _PAIRED_SHARE:
        first, second = sorted(groups[0] + groups[-1])
        groups[-1] = [first, second] if first.end <= second.start else groups[-1]
    return [_triple(place, group, chance) for group in groups]


def _triple(place: Place, bugs: list[_Bug], chance: random.Random) -> Triple:
    lines = list(place.file.lines)
    for bug in reversed(bugs):
        lines[bug.start : bug.end] = bug.lines
    broken = File(to_bytes("".join(lines)))
    instruction = chance.choice(_REQUESTS).format(place.name)
    if all(bug.request for bug in bugs) and chance.random() < _DESCRIBED_SHARE:
        instruction = f"In {place.name}, {', and '.join(bug.request for bug in bugs)}"
    before = {place.path: broken}
    return Triple(before, instruction, compare(before, {place.path: File(place.file.data)}))


def _is_sound(path: str, old: list[str], new: list[str]) -> bool:
    """Whether the bug changes the function, and only a run could show it."""
    if old == new or language(path) != "python":
        return old != new
    texts = [to_bytes("if 1:\n" * (old[0][0] in " \t") + "".join(each)) for each in (old, new)]
    if not all(parses(path, text) for text in texts):
        return False
    before, after = (undefined(File(text)) for text in texts)
    return program(path, texts[0]) != program(path, texts[1]) and after <= before


class _Injector:
    """The usual kinds of slip: a wrong operator, value, variable or call; too little; too much."""

    def __init__(self, place: Place, chance: random.Random) -> None:
        assert place.symbol
        self._lines, self._chance = place.file.lines, chance
        self._is_python = language(place.path) == "python"
        body = range(max(place.lines.start + 1, place.symbol.docstring.stop), place.lines.stop)
        # Strings are blanked out, so that columns stay true and no pattern matches inside one.
        self._code = {
            n: _STRING.sub(lambda found: '"' * len(found[0]), code).rstrip()
            for n in body
            if (code := split_comment(place.path, self._lines[n])[0]).strip()
            and not _DECLARATION.match(code)
            and not code.lstrip().startswith(("raise ", "throw ", "warn", '"', "'"))
        }
        signature = re.search(r"\((.*)\)", self._lines[self._header(place)])
        parameters = re.findall(r"(?:^|, )\**([a-z_]\w*)", signature[1] if signature else "")
        bound = _BOUND.findall("\n".join(self._code.values()))
        self._names = sorted({*parameters, *bound} - {"self", "cls", "_", "not"})

    def _header(self, place: Place) -> int:
        return next((n for n in place.lines if place.name in self._lines[n]), place.lines.start)

    def bug(self) -> _Bug | None:
        kinds: dict[Callable[[int, str], Iterator[_Bug]], int] = {
            self._operators: 5, self._values: 4, self._variables: 3, self._omissions: 3,
            self._lost_lines: 1, self._excess: 3,
        }  # fmt: skip
        (kind,) = self._chance.choices(list(kinds), list(kinds.values()))
        found = [bug for number, code in self._code.items() for bug in kind(number, code)]
        return self._chance.choice(found) if found else None

    def _put(self, number: int, span: tuple[int, int], text: str) -> _Bug:
        line = self._lines[number]
        right, wrong = line[slice(*span)].strip(" .(,"), text.strip(" .(,")
        request = f"use `{right}` instead of `{wrong}`"
        if not (right and wrong):
            request = f"the `{right}` is missing" if right else f"remove the `{wrong}`"
        return _Bug(number, number + 1, [line[: span[0]] + text + line[span[1] :]], request)

    def _operators(self, number: int, code: str) -> Iterator[_Bug]:
        for right, *wrong in _SWAPS:
            for found in re.finditer(r"\b" * right[0].isalpha() + re.escape(right), code):
                if (chosen := self._chance.choice(wrong)) != " // " or self._is_python:
                    yield self._put(number, found.span(), chosen)

    def _values(self, number: int, code: str) -> Iterator[_Bug]:
        for found in _NUMBER.finditer(code):
            value = abs(int(found[0]) + self._chance.choice((-1, 1, 1)))
            yield self._put(number, found.span(), str(value))

    def _variables(self, number: int, code: str) -> Iterator[_Bug]:
        for found in self._uses(code):
            if others := [name for name in self._names if name != found[0]]:
                yield self._put(number, found.span(), self._chance.choice(others))

    def _uses(self, code: str) -> list[re.Match[str]]:
        bound = {found.start() for found in _BOUND.finditer(code)}
        names = _NAME.finditer(code)
        return [found for found in names if found[0] in self._names and found.start() not in bound]

    def _omissions(self, number: int, code: str) -> Iterator[_Bug]:
        for found in _OMISSIONS.finditer(code):
            yield self._put(number, found.span(), "")
        for found in _WRAPPER.finditer(code):
            yield self._put(number, found.span(), self._lines[number][slice(*found.span(1))])

    def _lost_lines(self, number: int, code: str) -> Iterator[_Bug]:
        following = self._code.get(number + 1, "")
        if re.fullmatch(r"\s*(?:\w+ [-+*/]+= .*|\w+\.\w+\(.*\);?|break|continue)", code):
            yield _Bug(number, number + 1, [])
        elif re.fullmatch(r"\s*if .*:", code) and re.match(r"\s*(return|continue)\b", following):
            yield _Bug(number, number + 2, [], f"handle the case `{code.strip()[3:-1]}`")

    def _excess(self, number: int, code: str) -> Iterator[_Bug]:
        choose, line = self._chance.choice, self._lines[number]
        indent, name = line[: len(line) - len(line.lstrip())], choose(self._names or ["0"])
        numbers = [
            *re.finditer(r"\blen\(\w+\)|(?<=\[)[a-z_]\w*(?=[]:])|(?<=range\()\w+\b(?!\()", code)
        ]
        numbers += self._uses(code) if re.search(r" [-+*/%<>]+=? ", code) else []
        for found in numbers:
            yield self._put(number, (found.end(),) * 2, choose((" + 1", " - 1", f" + {name}")))
        if self._is_python and (found_if := re.fullmatch(r"\s*(?:if|elif|while) (.*):", code)):
            extra = choose((f" and {name}", f" or not {name}", f" and {name} > 0"))
            yield self._put(number, (found_if.end(1),) * 2, extra)
        if changed := re.match(r"\s*(\w+)(?:( [-+]= )|(\.(?:append|add)\()).*[\w)\]]$", code):
            extra = f"{changed[0].strip().partition(changed[2] or changed[3])[0]}"
            extra += f"{changed[2]}{name}" if changed[2] else f"{changed[3]}{name})"
            yield _Bug(number, number + 1, [line, f"{indent}{extra}\n"])
