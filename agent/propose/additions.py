"""New functions and classes. A small model writes these better alone than in a rewrite."""

import builtins
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from daft_agent.diff import Files
from daft_agent.locate.places import Place
from daft_agent.refactor.imports import Imports
from daft_agent.refactor.lines import bare, indent_of, indented_like, inserted
from daft_agent.refactor.project import Project
from daft_agent.refactor.request import Definition, Request
from daft_agent.syntax import language, parses, symbols
from daft_agent.words import identifiers

_EXAMPLE_LINES = 14
_NEIGHBOURS = 10
FENCE = "```"

Ending = Callable[[str], str | None]
"""Takes the text so far. Gives what to keep of it, once it is whole."""
Write = Callable[[str, str, Ending, bool], Iterator[str]]
"""From a prompt, the reply's start, its ending and whether it is code, to whole replies."""


@dataclass(frozen=True)
class Additions:
    project: Project
    request: Request
    imports: Imports
    write: Write

    def edits(self, places: list[Place]) -> Iterator[Files] | None:
        """None if the request asks for no new definition."""
        wanted = self.request.definition
        if wanted is None or not places or not language(places[0].path):
            return None
        owner = self._owner(wanted, places)
        spoken = set(identifiers(self.request.text)) - {wanted.name}
        neighbours = [each for each in places[:_NEIGHBOURS] if each.name in spoken]
        home = (owner or neighbours or places)[0]
        taken = [each.name for each in owner or symbols(home.path, home.file.data)]
        if wanted.name in taken or not (wanted.kind or self._is_unknown(wanted.name)):
            return None
        return self._methods(wanted, owner) if owner else self._functions(wanted, home)

    def _is_unknown(self, name: str) -> bool:
        """To add `print(x)` is to add a call. A name that nothing calls yet is to be defined."""
        called = re.compile(rb"\b%s\(" % re.escape(name.encode()))
        is_called = any(called.search(file.data) for file in self.project.holding(name).values())
        return name.startswith("__") or not (is_called or hasattr(builtins, name))

    def _owner(self, wanted: Definition, places: list[Place]) -> list[Place]:
        """The places of the class that is to get a method, best first."""
        spoken = set(identifiers(self.request.text))
        named = [each for each in places if each.owner in spoken and each.symbol]
        if wanted.kind in ("method", "property"):
            named = named or [each for each in places if each.owner and each.symbol]
        if wanted.kind in ("function", "class") or not named:
            return []
        return [
            each for each in places if (each.path, each.owner) == (named[0].path, named[0].owner)
        ]

    def _methods(self, wanted: Definition, members: list[Place]) -> Iterator[Files]:
        methods = sorted(
            (each for each in members if each.symbol), key=lambda each: each.lines.start
        )
        last, owner = methods[-1], members[0].owner
        first = next((each for each in methods if each.name in ("__init__", "constructor")), last)
        opens = re.compile(rf"(?:class|impl|struct|trait|interface)\b.*\b{re.escape(owner)}\b")
        headers = [bare(line) for line in last.file.lines[: last.lines.start] if opens.search(line)]
        shown = [*headers[-1:], *_example(first, self.request)]
        return self._definitions(wanted, last, shown, f"the new method of {owner}")

    def _functions(self, wanted: Definition, near: Place) -> Iterator[Files]:
        found = symbols(near.path, near.file.data)
        around = [each for each in found if near.lines.start in each.lines] or found[-1:]
        lines = around[0].lines if around else range(0, len(near.file.lines))
        is_model = near.name in identifiers(self.request.text) and not near.owner
        shown = _example(near, self.request) if is_model else []
        return self._definitions(wanted, Place(near.path, near.file, lines), shown, "the new code")

    def _definitions(
        self, wanted: Definition, above: Place, shown: list[str], what: str
    ) -> Iterator[Files]:
        path, file = above.path, above.file
        indent, opening = indent_of(file.lines[above.lines.start]), f"{FENCE}{language(path)}\n"
        context = "\n".join([opening + "\n".join(shown), FENCE, ""]) if shown else ""
        prompt = f"{context}{self.request.text}\nWrite only {what}, in {language(path)}."
        start = opening + (
            _header(wanted, indent)
            if language(path) == "python"
            else self._opening(wanted, above, indent)
        )
        gap = [""] * (2 if language(path) == "python" and not indent else 1)
        for text in self.write(prompt, start, partial(_block, indent), True):
            new = inserted(file, above.lines.stop, [*gap, *indented_like(file, text.split("\n"))])
            is_defined = any(each.name == wanted.name for each in symbols(path, new.data))
            if (
                is_defined
                and parses(path, new.data)
                and (whole := self.imports.added(path, file, new))
            ):
                yield {path: whole}

    def _opening(self, wanted: Definition, above: Place, indent: str) -> str:
        """How the definition starts, in the words of the one above it."""
        if language(above.path) == "go" and wanted.kind != "class":
            receivers = re.findall(r"(?m)^func (\(\w+ \*?(\w+)\) )", "".join(above.file.lines))
            spoken = identifiers(self.request.text) if wanted.kind != "function" else []
            receiver = next((text for text, name in receivers if name in spoken), "")
            return f"func {receiver}{wanted.name}("
        found = re.search(r"(?m)^[ \t]*(export )?(?:async )?function ", above.text)
        is_alike = found and wanted.kind in ("", "function")
        return (
            f"{indent}{found[1] or ''}function {wanted.name}("
            if found and is_alike
            else indent[:-1]
        )


def _header(wanted: Definition, indent: str) -> str:
    if wanted.kind == "class":
        return f"class {wanted.name}"
    given = [each.strip() for each in (wanted.parameters or "").split(",") if each.strip()]
    listed = ", ".join(["self"] * bool(indent and "self" not in given) + given)
    closing = "):" * (wanted.parameters is not None or wanted.kind == "property")
    decorator = f"{indent}@property\n" * (wanted.kind == "property")
    return f"{decorator}{indent}def {wanted.name}({listed}{closing}"


def _example(place: Place, request: Request) -> list[str]:
    """The place's first lines, and those that share a name with the request."""
    docstring = place.symbol.docstring if place.symbol else ()
    lines = [bare(place.file.lines[n]) for n in place.lines if n not in docstring]
    lines = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
    spoken = set(identifiers(request.text))
    return (
        lines[:_EXAMPLE_LINES]
        + [line for line in lines[_EXAMPLE_LINES:] if spoken & set(identifiers(line))][:3]
    )


def _block(indent: str, text: str) -> str | None:
    """The first definition, once a line has come that is no part of it."""
    lines, has_body = text.split("\n")[1:], False
    for number, line in enumerate(lines):
        is_outer = line.strip() and len(indent_of(line)) <= len(indent)
        if is_outer and line.lstrip()[0] == "}":
            return "\n".join(lines[: number + 1]) if number + 1 < len(lines) else None
        if line.startswith(FENCE) or (is_outer and has_body and line.lstrip()[0] not in ")]"):
            return "\n".join(lines[:number]).rstrip()
        has_body = has_body or bool(line.strip() and not is_outer)
    return None
