"""Rename a variable within its function, or anything else wherever it is used.

Uses are told apart by syntax and imports, not by types. Where that cannot be sure, it declines.
"""

from __future__ import annotations

import keyword
import re
import sys
from io import TextIOWrapper
from pathlib import PurePath
from typing import TYPE_CHECKING

from daft_agent import paths as kinds
from daft_agent.diff import File, Files, to_bytes
from daft_agent.errors import DeclinedError
from daft_agent.locate.places import Place
from daft_agent.refactor.lines import spliced
from daft_agent.refactor.project import Project
from daft_agent.refactor.request import Request
from daft_agent.refactor.uses import Use, uses_in
from daft_agent.syntax import ancestors, language, text_of
from daft_agent.words import identifiers

if TYPE_CHECKING:
    from tree_sitter import Node

_FAMILIES = {"typescript": "javascript", "tsx": "javascript", "cpp": "c"}
_BUILT_IN_MEMBERS = {
    *(name for kind in (str, list, dict, set, TextIOWrapper, PurePath) for name in dir(kind)),
    "push", "length", "map", "filter", "size", "has", "then", "len", "toString", "String", "Error",
}  # fmt: skip


def rename(project: Project, request: Request, places: list[Place]) -> Files:
    """The changed files. None, if the request names nothing that the code defines."""
    changed: dict[str, File] = {}
    for words, new in request.renamings:
        now = Project(project.repo, {**project.unsaved, **changed})
        for old in words:
            uses = [use for each in now.holding(old).items() for use in uses_in(*each, old)]
            if binding := _meant(uses, request, places):
                changed |= _Renaming(now, request, old, new, binding).files(uses)
                break
    return changed


def _meant(uses: list[Use], request: Request, places: list[Place]) -> Use | None:
    """Of the bindings of the name, the one in the scope that the request speaks of."""
    spoken = set(identifiers(request.text))

    def fit(use: Use) -> tuple[bool, bool, bool, int]:
        line, is_local = use.node.start_point[0], bool(use.role == "name" and use.function)
        ranks = (n for n, each in enumerate(places) if each.path == use.path and line in each.lines)
        rank = next(ranks, len(places))
        scope = places[rank] if rank < len(places) else None
        is_spoken_of = bool(scope and (scope.name if is_local else scope.owner) in spoken)
        return is_spoken_of, not kinds.is_test(use.path), not is_local, -rank

    return max((use for use in uses if use.is_binding), key=fit, default=None)


class _Renaming:
    def __init__(self, project: Project, request: Request, old: str, new: str, meant: Use) -> None:
        self._project, self._request, self._old, self._new = project, request, old, new
        self._meant, self._holders = meant, project.holding(old)
        # A plain word in a comment or a page may mean anything.
        self._is_distinct = bool(re.search(r"\w_|_\w|[a-z][A-Z]", old))

    def files(self, uses: list[Use]) -> Files:
        meant = self._meant
        if keyword.iskeyword(self._new):
            raise self._declined(f"{self._new} is a keyword")
        uses = [use for use in uses if _family(use.path) == _family(meant.path)]
        is_local = meant.role == "name" and meant.function
        if is_local:
            chosen = self._local(uses)
        elif meant.role == "member" or meant.owner or meant.node.type == "field_identifier":
            chosen = self._member(uses)
        else:
            chosen = self._global(uses)
        self._check_free(chosen, meant.function if is_local else None)
        spans: dict[str, dict[tuple[int, int], bytes]] = {}
        for use in chosen:
            spans.setdefault(use.path, {})[use.span] = self._replacement(use, bool(is_local))
        files = {path: spliced(self._holders[path], each) for path, each in spans.items()}
        return files | (self._pages() if self._is_distinct and not is_local else {})

    def _replacement(self, use: Use, is_local: bool) -> bytes:
        """`{old}` in JavaScript is both a key and a variable, and the key stays."""
        keeps_key = is_local and use.node.type.startswith("shorthand_property")
        return to_bytes(f"{self._old}: " * keeps_key + self._new)

    def _local(self, uses: list[Use]) -> list[Use]:
        meant, function = self._meant, self._meant.function
        assert function
        inside = [use for use in uses if use.path == meant.path and use.function == function]
        chosen = [use for use in inside if use.role == "name" or self._is_mention(use)]
        if any(use.is_parameter for use in chosen):
            is_constructor = _name_of(function) == "__init__"
            callee = _name_of(meant.owner if is_constructor else function)
            chosen += [use for use in uses if use.role == "keyword" and _callee(use) == callee]
        return chosen

    def _member(self, uses: list[Use]) -> list[Use]:
        owner = _name_of(self._meant.owner)
        is_member = [
            use for use in uses if use.node.type == "field_identifier"
            or (use.role == "member" and not self._is_standard_module(use))
            or (use.role == "name" and use.owner and not self._is_shadowed(use, uses)
                and (not use.function or _family(use.path) in ("java", "c")))
        ]  # fmt: skip
        strangers = {
            _name_of(use.owner)
            for use in is_member
            if use.is_binding and use.owner and owner not in identifiers(_header(use.owner))
        }
        is_asked_alone = owner in identifiers(self._request.text)
        if self._old in _BUILT_IN_MEMBERS or (strangers and is_asked_alone):
            other = min(strangers, default="a built-in type")
            raise self._declined(f"{other} has that name too, and their uses cannot be told apart")
        fields = [use for use in uses if use.role == "keyword" and _callee(use) == owner]
        has_constructor = any(use.is_parameter and _name_of(use.owner) == owner for use in uses)
        return is_member + ([] if has_constructor else fields) + [*filter(self._is_mention, uses)]

    def _global(self, uses: list[Use]) -> list[Use]:
        home = self._meant.path
        rivals = {
            use.path
            for use in uses
            if use.is_binding and use.role == "name" and not (use.function or use.owner)
        } - {home}
        # In C, a declaration and its definition are one thing in two files.
        rivals = set() if _family(home) == "c" else rivals
        others = {_module(path) for path in rivals} - {_module(home)}
        foreign = rivals | {
            use.path
            for use in uses
            if use.role == "name" and use.import_line and not self._imports_ours(use, others)
        }

        def is_ours(use: Use) -> bool:
            if use.role == "member":
                return self._is_our_module(use, others)
            if use.role == "text":
                return use.path not in foreign and (self._is_mention(use) or self._is_export(use))
            is_own_member = use.is_binding and use.owner and not use.function
            is_hidden = use.path in foreign or is_own_member or self._is_shadowed(use, uses)
            return use.role == "name" and not is_hidden

        return list(filter(is_ours, uses))

    def _is_standard_module(self, use: Use) -> bool:
        is_imported = b"import %s" % to_bytes(use.receiver) in self._holders[use.path].data
        return is_imported and use.receiver in sys.stdlib_module_names

    def _imports_ours(self, use: Use, others: set[str]) -> bool:
        words = set(identifiers(use.import_line))
        is_relative = re.search(r"from [\"']?\.", use.import_line)
        return (
            bool(is_relative or words & self._project.modules - {self._old}) and not words & others
        )

    def _is_our_module(self, use: Use, others: set[str]) -> bool:
        text = self._holders[use.path].data.decode(errors="replace")
        alias = (
            rf"(?m)^\s*(?:import|from) .*\b{re.escape(use.receiver)}\b.*|^\t\".*|.*= require\(.*"
        )
        lines = " ".join(re.findall(alias, text))
        words = set(identifiers(lines))
        is_imported = use.receiver in words and words & self._project.modules
        is_ours = is_imported or use.receiver in self._meant.path.partition(".")[0].split("/")
        is_submodule = use.receiver in self._project.modules and "." in text_of(
            use.node.prev_named_sibling
        )
        return bool(is_ours or is_submodule) and use.receiver not in others

    @staticmethod
    def _is_shadowed(use: Use, uses: list[Use]) -> bool:
        function = use.function
        if function is None or re.search(rf"\bglobal .*\b{text_of(use.node)}\b", text_of(function)):
            return False
        # A default value is read outside the function: `def f(limit=limit)`.
        if not use.is_parameter and use.node.parent and "parameter" in use.node.parent.type:
            return False
        near = (each for each in uses if each.path == use.path and each.role == "name")
        return any(each.is_binding and each.function == function for each in near)

    def _is_mention(self, use: Use) -> bool:
        """In a comment or a docstring. Any other string may be data."""
        around = [each.type for each in (use.node, *ancestors(use.node))][:3]
        is_prose = "comment" in around[0] or around[1:] == ["string", "expression_statement"]
        line = self._holders[use.path].lines[self._line_of(use)].lstrip()
        return use.role == "text" and is_prose and (self._is_distinct or line.startswith(">>>"))

    def _line_of(self, use: Use) -> int:
        return self._holders[use.path].data.count(b"\n", 0, use.span[0])

    def _is_export(self, use: Use) -> bool:
        """An entry of `__all__`, a type in quotes, or the dotted path that a mock takes."""
        text, around = text_of(use.node), list(ancestors(use.node))
        if re.fullmatch(rf"(?:\w+\.)+{self._old}", text):
            return text.split(".")[-2] in self._project.modules
        is_listed = text == self._old and any(
            text_of(each).startswith("__all__") for each in around[:-1]
        )
        return is_listed or any(each.type == "type" for each in around)

    def _pages(self) -> dict[str, File]:
        word = re.compile(rb"(?<!\w)%s(?!\w)" % to_bytes(self._old))
        return {
            path: File(word.sub(to_bytes(self._new), file.data), file.mode)
            for path, file in self._holders.items()
            if kinds.is_prose(path) and not kinds.is_changelog(path)
        }

    def _check_free(self, chosen: list[Use], function: Node | None) -> None:
        roles = {use.role for use in chosen if use.is_binding}
        for path in {use.path for use in chosen if use.role in roles}:
            for use in uses_in(path, self._holders[path], self._new):
                is_near = function is None or (
                    path == self._meant.path and use.span[0] in range(*function.byte_range)
                )
                if use.role in roles and is_near:
                    raise self._declined(
                        f"{path}:{self._line_of(use) + 1} uses {self._new} already"
                    )

    def _declined(self, cause: str) -> DeclinedError:
        return DeclinedError(f"{self._old} cannot safely be renamed: {cause}.")


def _family(path: str) -> str | None:
    return _FAMILIES.get(language(path) or "", language(path))


def _module(path: str) -> str:
    return PurePath(path).stem


def _name_of(node: Node | None) -> str:
    return text_of(node and node.child_by_field_name("name"))


def _header(owner: Node) -> str:
    return text_of(owner).partition("\n")[0]


def _callee(use: Use) -> str:
    call = next((each for each in ancestors(use.node) if each.type == "call"), None)
    return "".join(identifiers(text_of(call and call.named_child(0)))[-1:])
