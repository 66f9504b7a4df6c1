"""Each time that a file spells a name, with the part that the name plays there."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from daft_agent.diff import File, to_bytes
from daft_agent.syntax import CLASSES, ancestors, is_function, nodes_spelling, text_of
from daft_agent.words import identifiers

if TYPE_CHECKING:
    from tree_sitter import Node

_MEMBER_FIELDS = ("attribute", "property", "field")
_BINDING_FIELDS = ("left", "name", "declarator", "pattern")
_CALLS = ("call", "call_expression", "method_invocation", "macro_invocation")
_PATTERNS = ("pattern_list", "tuple_pattern", "expression_list", "as_pattern_target")


class Use(NamedTuple):
    path: str
    node: Node
    span: tuple[int, int]
    role: Literal["name", "member", "keyword", "text"]

    @property
    def function(self) -> Node | None:
        """The outermost function that it is inside of. A function's own name is not."""
        around = filter(is_function, ancestors(self.node))
        inside = [each for each in around if not self.is_name_of(each)]
        return inside[-1] if inside else None

    @property
    def owner(self) -> Node | None:
        around = (each for each in ancestors(self.node) if each.type in CLASSES)
        return next((each for each in around if not self.is_name_of(each)), None)

    def is_name_of(self, node: Node) -> bool:
        child: Node | None = node
        while child and child != self.node:
            child = child.child_by_field_name("name") or child.child_by_field_name("declarator")
        return child is not None

    @property
    def is_parameter(self) -> bool:
        parent = self.node.parent
        if parent is None or "parameter" not in parent.type:
            return False
        return self.node not in map(parent.child_by_field_name, ("value", "type"))

    @property
    def is_binding(self) -> bool:
        node, parent = self.node, self.node.parent
        if self.role == "member" and parent:
            node, parent = parent, parent.parent
        while parent and parent.type in _PATTERNS:
            node, parent = parent, parent.parent
        if self.role in ("keyword", "text") or parent is None or self.import_line:
            return False
        is_use = parent.type in _CALLS or re.search("binary|_operator|generic_|scoped", parent.type)
        is_target = node in map(parent.child_by_field_name, (*_BINDING_FIELDS, "alias"))
        return self.is_parameter or (is_target and not is_use)

    @property
    def import_line(self) -> str:
        statements = (each for each in ancestors(self.node) if re.match("import|use_", each.type))
        return " ".join(map(text_of, statements))

    @property
    def receiver(self) -> str:
        """The last word before the dot."""
        first = self.node.parent and self.node.parent.named_child(0)
        return "".join(identifiers(text_of(first))[-1:]) if first else ""


def uses_in(path: str, file: File, name: str) -> Iterator[Use]:
    for node, span in nodes_spelling(path, file.data, to_bytes(name)):
        parent = node.parent
        if parent is None or "identifier" not in node.type:
            yield Use(path, node, span, "text")
        elif parent.type == "keyword_argument" and parent.named_child(0) == node:
            yield Use(path, node, span, "keyword")
        else:
            is_member = node in map(parent.child_by_field_name, _MEMBER_FIELDS) or (
                parent.type == "method_invocation" and node.start_byte > parent.start_byte
                and node == parent.child_by_field_name("name")
            )  # fmt: skip
            yield Use(path, node, span, "member" if is_member else "name")
