"""The calls, in Python, that an edit to a signature has broken."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from daft_agent.diff import File, Files, to_bytes
from daft_agent.refactor.imports import stays_sound
from daft_agent.refactor.lines import offset_of, spliced
from daft_agent.refactor.project import Project
from daft_agent.syntax import language, parse_python, parses

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Signature(NamedTuple):
    name: str
    """As callers spell it: for `__init__`, the class."""
    arguments: ast.arguments
    is_method: bool

    def __str__(self) -> str:
        return f"{self.name}({ast.unparse(self.arguments)})"

    def takes(self, call: ast.Call) -> bool:
        if any(isinstance(each, ast.Starred) for each in call.args) or not all(
            each.arg for each in call.keywords
        ):
            return True
        own, given = self.arguments, [each.arg for each in call.keywords]
        names = [each.arg for each in own.posonlyargs + own.args][self.is_method :]
        left = names[len(call.args) :]
        optional = [each.arg for each in own.kwonlyargs]
        required = left[: max(len(left) - len(own.defaults), 0)]
        required += [
            name for name, value in zip(optional, own.kw_defaults, strict=True) if not value
        ]
        return (
            bool(own.vararg or len(call.args) <= len(names))
            and bool(own.kwarg or set(given) <= {*left, *optional})
            and set(required) <= set(given)
        )


class BrokenCall(NamedTuple):
    path: str
    file: File
    call: ast.Call
    signature: Signature

    @property
    def lines(self) -> range:
        return range(self.call.lineno - 1, self.call.end_lineno or 0)

    def only_arguments_differ(self, new: File) -> bool:
        old_rest, new_rest = (
            _without_arguments(self.path, each, self.signature.name) for each in (self.file, new)
        )
        return old_rest == new_rest

    def with_argument(self, name: str, value: str) -> File | None:
        """None unless the value means something there."""
        given: list[ast.expr | ast.keyword] = [*self.call.args, *self.call.keywords]
        last = max(given, key=lambda each: (each.lineno, each.col_offset), default=self.call)
        start = offset_of(self.file, (last.end_lineno or 1) - 1)
        offset = start + (last.end_col_offset or 0) - (not given)
        text = ", " * bool(given) + f"{name}={value}"
        new = spliced(self.file, {(offset, offset): to_bytes(text)})
        return new if stays_sound(self.path, self.file, new) else None


def broken_calls(project: Project, before: Files, after: Files) -> list[BrokenCall]:
    """Calls by that name which fitted the old signature, and do not fit the new one."""
    broken = []
    for path in before.keys() & after.keys():
        old, new = (_signatures(path, files[path]) for files in (before, after))
        for key in sorted(old.keys() & new.keys()):
            if str(old[key]) == str(new[key]):
                continue
            for other, file in {**project.holding(new[key].name), **after}.items():
                if other != path and key in _signatures(other, file):
                    continue
                broken += [
                    BrokenCall(other, file, call, new[key])
                    for call in _calls(_tree(other, file), new[key].name)
                    if old[key].takes(call) and not new[key].takes(call)
                ]
    return broken


def _without_arguments(path: str, file: File, name: str) -> list[str]:
    tree = _tree(path, file)
    for call in _calls(tree, name):
        call.args, call.keywords = [], []
    return [
        ast.dump(each) for each in tree.body if not isinstance(each, ast.Import | ast.ImportFrom)
    ]


def _tree(path: str, file: File) -> ast.Module:
    is_usable = language(path) == "python" and parses(path, file.data)
    return parse_python(file.data if is_usable else b"")


def _signatures(path: str, file: File) -> dict[tuple[str, str], Signature]:
    tree = _tree(path, file)
    scopes = [("", tree.body)]
    scopes += [(node.name, node.body) for node in tree.body if isinstance(node, ast.ClassDef)]
    return {
        (owner, node.name): Signature(
            owner if node.name == "__init__" else node.name,
            node.args,
            bool(owner) and "staticmethod" not in map(ast.unparse, node.decorator_list),
        )
        for owner, body in scopes
        for node in body
        if isinstance(node, Function)
    }


def _calls(tree: ast.Module, name: str) -> Iterator[ast.Call]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and name in (
            getattr(node.func, part, "") for part in ("id", "attr")
        ):
            yield node
