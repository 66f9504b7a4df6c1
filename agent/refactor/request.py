"""What a short request asks for, where code can do it or check it. The rest is the model's."""

import re
from functools import cached_property
from typing import NamedTuple

from daft_agent.words import STOP_WORDS, identifiers

LITERAL = (
    r"(?<![\w.'\"])(?:\"[^\"\n]*\"|'[^'\n]*'|-?\d[\d_]*(?:\.\d+)?|[Tt]rue|[Ff]alse)(?!\w|\.\d)"
)
_NAME = r"[^\W\d]\w*"
_ADDING = (
    r"(?i:\b(?:add|write|implement|create|give|need|define|introduce|new|want|provide)s?\b(?!\())"
)
_KIND = r"(?i:function|method|helper|property|class|exception|func)"
_PARAMETER = r"(?i:param(?:eter)?|arg(?:ument)?|kwarg|option|flag)"
_FILLER = STOP_WORDS - {"add", "get"} | {
    "argument", "attribute", "call", "called", "constant", "field", "helper", "method", "name",
    "named", "parameter", "poor", "property", "rename", "renamed", "variable", "local", "please",
    "keyword", "optional", "required", "boolean", "extra", "another", "static", "private", "public",
    "everywhere", "change", "update", "needs", "small", "simple", "utility", "second", "third",
    "bad", "confusing", "async", "docstring", "docstrings",
}  # fmt: skip
_TYPESET = str.maketrans("\xa0\n\u201c\u201d\u2018\u2019", "  \"\"''")
_KINDS = {"helper": "function", "func": "function", "exception": "class"}
_LEAD = r"(?: \w+)??(?: an?)?(?: new| small| static| private| public| simple)?"
_DEFINITIONS = (
    rf"{_LEAD}(?: helper)? (?P<kind>{_KIND}),? (?:called |named )?(?:\w+\.)?(?P<name>{_NAME})",
    rf"{_LEAD} (?:\w+\.)?(?P<name>{_NAME})(?:\([^()]*\))? (?P<kind>{_KIND})\b",
    rf"{_LEAD} (?P<name>__[a-z]+__)(?P<kind>)",
    rf"(?: \w+(?= an? ))? (?:an? )?(?:\w+\.)?"
    rf"(?P<name>{_NAME}(?=\()|\w*[a-z][_A-Z\d]\w+(?=,| (?:on|to|that|which)))"
    r"(?P<kind>)",
)
_OLD_TO_NEW = rf"(?:\b(?:to|as|into)\b|->|=>|→) *(?:just )?(?:{_NAME}\.)?({_NAME})"
_RENAMING = re.compile(
    rf"(?i:\brename (?![(=])|\b(?:change|update) the name\b|\bbe renamed\b).*?{_OLD_TO_NEW}"
    # "It should be called twice" gives no name.
    rf"|\b(?:be named|(?:be called|call it)(?= \w+[_A-Z]\w)) ({_NAME})"
)
_MALFUNCTION = r"\b(?:crash|fail|break|does ?n.t|does not|cannot|can't)"
_CONDITION = re.compile(
    r"(?i)\b(?:if|when|unless|whenever|only|add|by \d+|remove|crash\w*"
    r"|raises|returns|gives|prints|shows)\b"
)
_SETTING = re.compile(
    r"(?i)\b(?:chang|set|bump|rais|lower|increas|decreas|reduc|updat|make\b|switch|use\b|should"
    r"|turn)"
)
_OLD_VALUE = re.compile(r"(?i)\b(?:from|not|instead of|rather than|currently|is|was) $")
_UNIT = re.compile(r"(?i) ?(?:%|(?:min\w*|hours?|days?|weeks?|ms|milli\w*|[kmg]i?b?|percent)\b)")


class Definition(NamedTuple):
    name: str
    kind: str
    """`function`, `method`, `property` or `class`; empty if the text does not say."""
    parameters: str | None


class Request:
    def __init__(self, text: str) -> None:
        self.text = text
        self._plain = re.sub(r"`|(?<=\w)\(\)(?= (?:to|as|->)\b| ->)", "", text.translate(_TYPESET))

    @cached_property
    def literals(self) -> list[re.Match[str]]:
        return list(re.finditer(LITERAL, self._plain))

    @cached_property
    def renamings(self) -> list[tuple[list[str], str]]:
        """For each, the words that may be the old name, likeliest first, and the new name."""
        plain = re.sub(rf"[\"']({_NAME})[\"']", r"\1", self._plain)
        found = _RENAMING.search(plain)
        if found is None or self.says(_MALFUNCTION):
            return []
        new, rest = found[1] or found[2], plain[found.end() :]
        before = plain[: found.end() - len(new)].replace("name of", "")
        scope = rf"(?i:\b(?:in|inside|within|of|on|from) (?:the )?(?:{_KIND} )?[\w./]+)"
        words = [
            each for each in identifiers(re.sub(scope, "", before)) if each.lower() not in _FILLER
        ]
        if not words or new in _FILLER or re.match(r"\.\w|/", rest):
            return []
        further = re.findall(rf"(?:,|\band) (?:rename )?({_NAME}) {_OLD_TO_NEW}", rest)
        return [(words[::-1], new), *(([old], name) for old, name in further if old not in _FILLER)]

    @cached_property
    def new_paths(self) -> list[str]:
        """The files that it may ask to create. They may exist already."""
        path = r"((?:[\w.-]*/)*[\w.-]*\.[A-Za-z]\w*)(?![\w(/])"
        between = r"an?|new|empty|(?:\w+ )?(?:file|module|script)|called|named|at"
        asked = (
            rf"(?i:\b(?:create|add|write|new|generate|make(?= a))(?: (?:{between}),?)*:?) {path}"
        )
        kept = rf"(?i:\b(?:in|into|to) (?:an? )?new (?:file |module )?(?:called |named )?){path}"
        found = re.findall(asked, self._plain) + re.findall(kept, self._plain)
        if self.says(r"^\W*(?:please )?create\b"):
            found += re.findall(rf" (?:in|at|as) {path}", self._plain)
        return [each.removeprefix("./") for each in found]

    @cached_property
    def parameter(self) -> str | None:
        """The name of a parameter to add."""
        if not re.search(rf"{_ADDING}|(?i:\b(?:take|accept))", self._plain):
            return None
        named = self._first_name(
            rf"({_NAME})(?:=\S+)? (?:keyword )?{_PARAMETER}\b",
            rf"\b{_PARAMETER},? (?:called |named )?(?!default(?:s|ing| {LITERAL}))({_NAME})",
        )
        # Elsewhere these words only describe a name.
        plain = re.search(rf"\b(name|method|field|attribute|variable) {_PARAMETER}\b", self._plain)
        return named or (plain[1] if plain else None)

    @cached_property
    def passed_value(self) -> str | None:
        """What callers are to pass for the parameter: as it says, or its only literal."""
        said = re.findall(rf"(?i:\bpass\w*) ({LITERAL})", self._plain)
        values = set(said or (each[0] for each in self.literals))
        return values.pop() if len(values) == 1 else None

    @cached_property
    def definition(self) -> Definition | None:
        """A function or class to add. It may turn out to exist already."""
        asked = re.search(_ADDING, self._plain)
        for pattern in _DEFINITIONS:
            if found := asked and re.match(pattern, self._plain[asked.end() :]):
                name, kind = found["name"], found["kind"].lower()
                listed = re.search(rf"\b{name}\(([^()]*)\)", self._plain)
                is_prose = name.lower() in _FILLER or re.fullmatch("[a-z]{3,}ing", name)
                if (listed or not is_prose) and not name.isupper():
                    return Definition(name, _KINDS.get(kind, kind), listed[1] if listed else None)
        return None

    @cached_property
    def user(self) -> str | None:
        """The function that is to use what is added."""
        return self._first_name(rf"\b(?:use|call) it (?:in|from) (?:the )?(?:\w+\.)?({_NAME})")

    @cached_property
    def constants(self) -> list[str]:
        """Names in capitals that it may ask to define."""
        if not re.search(rf"{_ADDING}|(?i:\b(?:extract|move|replace|constant))", self._plain):
            return []
        code = re.sub(LITERAL, "", self._plain)
        return re.findall(
            r"\b_?[A-Z][A-Z\d]*(?:_[A-Z\d]+)+\b|\b[A-Z]{4,}(?= ?=| setting| const)", code
        )

    def value_of(self, constant: str) -> str | None:
        """The literal after the name, or else the first one."""
        start = self._plain.find(constant)
        later = [each for each in self.literals if each.start() > start and not self.is_old(each)]
        return next((each[0] for each in later + self.literals), None)

    @cached_property
    def new_value(self) -> str | None:
        """The value that something is to have, if that is all that it asks."""
        if _CONDITION.search(self._plain) or not _SETTING.search(self._plain):
            return None
        new = [each for each in self.literals if not self.is_old(each)]
        if len(new) == 2 and re.search(r"\b(?:to|with) $", self._plain[: new[1].start()]):
            new = new[1:]
        # A unit may need converting, which takes judgement.
        return new[0][0] if len(new) == 1 and not _UNIT.match(self._plain, new[0].end()) else None

    def is_old(self, literal: re.Match[str]) -> bool:
        return bool(_OLD_VALUE.search(self._plain[: literal.start()]))

    @cached_property
    def is_about_sharing(self) -> bool:
        """Whether it sounds like the fault that a mutable default causes."""
        return self.says(
            r"mutable|\bshar(?:e[sd]?|ing)\b|\b(?:between|across) (?:\w+ )?(?:call|instance)"
            r"|\btwice"
            r"|remember|accumulat|\bleak|persist|\b(?:previous|earlier|first|second|other) call"
            r"|\b(?:list|dict\w*|set) (?:\w+ ){0,2}default|default (?:list|dict|arg)"
        )

    def for_each(self, names: list[str]) -> dict[str, str]:
        """Where it joins some of `names` with "and": the request for each of them alone."""
        item = rf"(?:\w+\.)?(?:{'|'.join(map(re.escape, names))})\b(?:\(\))?"
        run = re.search(rf"\b{item}(?:, {item})*,? and (?:in )?{item}", self._plain)
        if not (names and run) or self.says(rf"(?:call\w*|use|like|between) {re.escape(run[0])}"):
            return {}
        start, end = self._plain[: run.start()], self._plain[run.end() :]
        end = re.sub(r"^((?: should| must)?) (?:both|all|each)\b", r"\1", end)
        listed = [name for name in dict.fromkeys(identifiers(run[0])) if name in names]
        return {name: start + name + end for name in listed} if len(listed) > 1 else {}

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self._plain, re.IGNORECASE))

    def _first_name(self, *patterns: str) -> str | None:
        names = (name for pattern in patterns for name in re.findall(pattern, self._plain))
        return next((name for name in names if name.lower() not in _FILLER), None)
