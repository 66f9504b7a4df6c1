"""Definitions in source files, and whether two texts are the same program."""

from __future__ import annotations

import ast
import importlib
import json
import re
import warnings
from collections.abc import Iterator
from functools import cache, lru_cache
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from daft_agent.paths import suffix

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_LANGUAGES = {
    "python": "py pyi", "javascript": "js jsx mjs cjs", "typescript": "ts mts cts", "tsx": "tsx",
    "go": "go", "rust": "rs", "java": "java", "c": "c", "cpp": "h cc cpp cxx hpp hh",
}  # fmt: skip
_BY_SUFFIX = {ending: name for name, endings in _LANGUAGES.items() for ending in endings.split()}
_FUNCTIONS = {
    "function_definition", "function_declaration", "generator_function_declaration",
    "method_definition", "method_declaration", "constructor_declaration", "function_item",
}  # fmt: skip
_CLASSES = {
    "class_definition", "class_declaration", "abstract_class_declaration", "interface_declaration",
    "enum_declaration", "impl_item", "trait_item", "struct_item", "class_specifier", "type_spec",
}  # fmt: skip
_PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
# The servers parse in two threads, and CPython 3.11 keeps one recursion count for both.
_PARSING = Lock()
_FUNCTION_VALUES = {"arrow_function", "function_expression"}


class Symbol(NamedTuple):
    """A function or class. Ranges count lines from zero."""

    name: str
    lines: range
    is_function: bool
    docstring: range


def language(path: str) -> str | None:
    return _BY_SUFFIX.get(suffix(path))


@lru_cache(maxsize=4)  # every candidate of a search asks about the same old file
def symbols(path: str, data: bytes) -> list[Symbol]:
    """Classes, and the functions that are not inside another function, outermost first."""
    name = language(path)
    return list(_symbols(_parser(name).parse(data).root_node)) if name else []


def program(path: str, data: bytes) -> str | None:
    """A value that texts share when only layout and comments differ. None if it does not parse."""
    name = language(path)
    try:
        if name == "python":
            return ast.dump(parse_python(data))
        if suffix(path) == "json":
            return json.dumps(json.loads(data))
        if suffix(path) == "toml":
            import tomllib

            return repr(tomllib.loads(data.decode("utf-8-sig")))
    except _PARSE_ERRORS:
        return None
    if name is None:
        return repr(data)
    root = _parser(name).parse(data).root_node
    return None if root.has_error else repr(list(_leaves(root)))


def parses(path: str, data: bytes) -> bool:
    if language(path) != "python":
        return program(path, data) is not None
    try:
        parse_python(data)
    except _PARSE_ERRORS:
        return False
    return True


def error_count(path: str, data: bytes) -> int:
    """For files that we cannot parse whole."""
    name = language(path)
    tree = str(_parser(name).parse(data).root_node) if name else ""
    return len(re.findall(r"\((?:ERROR|MISSING)\b", tree))


def parse_python(data: bytes) -> ast.Module:
    with _PARSING, warnings.catch_warnings(action="ignore"):
        return ast.parse(data)


@cache
def _parser(name: str) -> Parser:
    from tree_sitter import Language, Parser

    if name in ("typescript", "tsx"):
        grammar = getattr(importlib.import_module("tree_sitter_typescript"), f"language_{name}")
    else:
        grammar = importlib.import_module(f"tree_sitter_{name}").language
    return Parser(Language(grammar()))


def _symbols(root: Node) -> Iterator[Symbol]:
    pending = [root]
    while pending:
        node = pending.pop()
        value = node.child_by_field_name("value")
        is_function = node.type in _FUNCTIONS or bool(value and value.type in _FUNCTION_VALUES)
        if is_function or node.type in _CLASSES:
            whole = (
                node.parent if node.parent and node.parent.type == "decorated_definition" else node
            )
            yield Symbol(_name(node), _lines(whole), is_function, _docstring(node))
        if not is_function:
            pending += [
                child
                for child in reversed(node.named_children)
                if child.child_count > 1 or child.named_child_count
            ]


def _name(node: Node) -> str:
    for field in ("name", "declarator", "key", "type"):
        if child := node.child_by_field_name(field):
            return _name(child)
    return (node.text or b"").decode(errors="replace")[:80]


def _lines(node: Node) -> range:
    return range(node.start_point[0], node.end_point[0] + bool(node.end_point[1]))


def _docstring(node: Node) -> range:
    """The first statement that is a bare string, if it has its lines to itself."""
    body = node.child_by_field_name("body")
    statements = body.named_children if body and body.type == "block" else []
    for statement in statements[:-1][:3]:
        is_string = [child.type for child in statement.children] == ["string"]
        if is_string and statement.type == "expression_statement":
            neighbours = (statement.prev_sibling or node, statement.next_sibling or node)
            if all(other.start_point[0] not in _lines(statement) for other in neighbours):
                return _lines(statement)
    return range(0)


def _leaves(root: Node) -> Iterator[bytes | None]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.child_count and "string" not in node.type:
            pending += reversed(node.children)
        elif "comment" not in node.type:
            yield node.text
