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
CLASSES = {
    "class_definition", "class_declaration", "abstract_class_declaration", "interface_declaration",
    "enum_declaration", "impl_item", "trait_item", "struct_item", "class_specifier", "type_spec",
}  # fmt: skip
_PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
# The servers parse in two threads, and CPython 3.11 keeps one recursion count for both.
_PARSING = Lock()
_WRAPPERS = {"decorated_definition", "export_statement", "lexical_declaration"}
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
    return list(_symbols(parse(path, data))) if language(path) else []


def parse(path: str, data: bytes) -> Node:
    """The syntax tree of a file in one of our languages."""
    return _parser(language(path) or "").parse(data).root_node


def nodes_spelling(path: str, data: bytes, word: bytes) -> Iterator[tuple[Node, tuple[int, int]]]:
    """Each time that the file spells the word: the smallest node around it, and its bytes."""
    if language(path):
        root = parse(path, data)
        for found in re.finditer(
            rb"(?<![\w$\x80-\xff])%s(?![\w$\x80-\xff])" % re.escape(word), data
        ):
            yield root.descendant_for_byte_range(*found.span()) or root, found.span()


def ancestors(node: Node) -> Iterator[Node]:
    while parent := node.parent:
        yield (node := parent)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="surrogateescape") if node else ""


def is_function(node: Node) -> bool:
    value = node.child_by_field_name("value")
    return node.type in _FUNCTIONS or bool(value and value.type in _FUNCTION_VALUES)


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
    root = parse(path, data)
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
    tree = str(parse(path, data)) if language(path) else ""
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
        is_callable = is_function(node)
        if is_callable or node.type in CLASSES:
            whole = _statement(node)
            comment = _comment_above(whole)
            lines = range((comment or _lines(whole)).start, _lines(whole).stop)
            yield Symbol(_name(node), lines, is_callable, _docstring(node) or comment)
        if not is_callable:
            pending += [
                child
                for child in reversed(node.named_children)
                if child.child_count > 1 or child.named_child_count
            ]


def _statement(node: Node) -> Node:
    """With its decorators, or the `export const` in front of it."""
    while node.parent and node.parent.type in _WRAPPERS:
        node = node.parent
    return node


def _comment_above(node: Node) -> range:
    """Outside Python, that is where a function is described."""
    start = end = node.start_point[0]
    while (above := node.prev_sibling) and "comment" in above.type and text_of(above)[0] == "/":
        is_alone = (
            not above.prev_named_sibling
            or _lines(above.prev_named_sibling).stop <= above.start_point[0]
        )
        if not (is_alone and _lines(above).stop == start):
            break
        node, start = above, above.start_point[0]
    return range(start, end) or range(0)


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
