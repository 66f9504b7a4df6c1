"""Cheap checks that keep broken and repeated candidates from costing a test run."""

import ast
import re
from collections import Counter
from functools import cached_property

from pyflakes import messages
from pyflakes.checker import Checker

from daft_agent.diff import File, split_lines, to_bytes, to_text
from daft_agent.guard.intent import Intent
from daft_agent.guard.lexing import comments
from daft_agent.propose.credibility import is_credible
from daft_agent.propose.excerpt import Excerpt
from daft_agent.propose.trimming import trimmed
from daft_agent.refactor.imports import Imports
from daft_agent.refactor.lines import Changes, bare
from daft_agent.refactor.request import Request
from daft_agent.syntax import error_count, language, parse_python, parses, program

_FAULTS = (
    messages.UndefinedName, messages.UndefinedLocal, messages.ReturnOutsideFunction,
    messages.YieldOutsideFunction, messages.ContinueOutsideLoop, messages.BreakOutsideLoop,
    messages.DuplicateArgument, messages.RedefinedWhileUnused,
)  # fmt: skip
_MAX_LINES_LOST = 6
# A `return` above the rest of its block, in any language.
_CUT_OFF = re.compile(r"(?m)^([ \t]+)return\b.*(?<![{(\[,])\n+\1(?!case\b|default\b|function\b)\w")

_Fault = tuple[type | None, str]


class Sieve:
    def __init__(
        self, excerpt: Excerpt, intent: Intent, imports: Imports, request: Request | None
    ) -> None:
        """`request` is None where a test decides what is credible."""
        self._imports, self._request = imports, request
        self._excerpt, self._intent, self._path = excerpt, intent, excerpt.path
        self._tried: set[int] = set()
        self._is_python = language(self._path) == "python"
        self._parsed = parses(self._path, excerpt.file.data)
        self._whole = _Stretch(self._path, excerpt.file.data, intent, imports, ())

    def passes(self, changes: Changes) -> File | None:
        """The edited file, if it is new, parses and uses no name that does not exist."""
        changes = trimmed(changes, self._excerpt, self._request, self._imports.promised)
        key = hash(tuple(sorted(changes.items())))
        lost = len(changes) - sum(map(len, changes.values()))
        if key in self._tried or (lost > _MAX_LINES_LOST and not self._intent.deletion):
            return None
        self._tried.add(key)
        is_garbled = any("\ufffd" in line for lines in changes.values() for line in lines)
        if is_garbled and "\ufffd" not in self._excerpt.text:
            return None
        text = self._excerpt.text_after(changes)
        if not all(name in text for name in self._imports.promised):
            return None
        if self._request and not is_credible(self._request, self._excerpt.text, text):
            return None
        if len(_CUT_OFF.findall(text)) > len(_CUT_OFF.findall(self._excerpt.text)):
            return None
        span = self._excerpt.span
        # In a large file, nearly all candidates can be turned down without parsing the rest of it.
        is_local = self._local is not None and all(number in span for number in changes)
        if is_local and self._local and not self._local.accepts(self._span_text(changes)):
            return None
        file = self._excerpt.edited(changes)
        if not (parses(self._path, file.data) if is_local else self._whole.accepts(file.data)):
            return None
        stretch = self._local if is_local and self._local else self._whole
        return (
            self._imports.added(self._path, self._excerpt.file, file)
            if stretch.lacks_names or not self._is_python
            else file
        )

    @cached_property
    def _local(self) -> "_Stretch | None":
        file, text = self._excerpt.file, self._span_text({})
        if not (self._is_python and self._parsed and parses(self._path, text)):
            return None
        *_, module = Checker(parse_python(file.data), withDoctest=False).deadScopes
        return _Stretch(self._path, text, self._intent, self._imports, tuple(module))

    def _span_text(self, changes: Changes) -> bytes:
        lines, span = self._excerpt.file.lines, self._excerpt.span
        text = "\n".join(line for n in span for line in changes.get(n, (bare(lines[n]),)))
        return to_bytes(f"class _:\n{text}" if lines[span.start][0] in " \t" else text)


class _Stretch:
    """Some code, and the versions of it that have been seen. `outside` names what it may use."""

    def __init__(
        self, path: str, old: bytes, intent: Intent, imports: Imports, outside: tuple[str, ...]
    ) -> None:
        self._imports = imports
        self.lacks_names = False
        """Whether the last version needs an import."""
        self._path, self._old, self._intent, self._outside = path, old, intent, outside

    def accepts(self, data: bytes) -> bool:
        identity = self._identity(data)
        if identity is None or identity in self._seen:
            return False
        self._seen.add(identity)
        if self._old_faults is None:
            return True
        new = (self._faults(data) or Counter()) - self._old_faults
        self.lacks_names = bool(new)
        return all(
            kind is messages.UndefinedName and self._imports.can_supply(self._path, name)
            for kind, name in new
        )

    @cached_property
    def _seen(self) -> set[int | None]:
        return {self._identity(self._old)}

    @cached_property
    def _old_faults(self) -> Counter[_Fault] | None:
        return self._faults(self._old)

    @cached_property
    def _old_errors(self) -> int:
        return 0 if language(self._path) == "python" else error_count(self._path, self._old)

    def _identity(self, data: bytes) -> int | None:
        code = program(self._path, data)
        # Where our parser fails on valid code, such as C with macros, an edit must add no error.
        if code is None and not (
            self._old_errors and error_count(self._path, data) <= self._old_errors
        ):
            return None
        if code is None or self._intent.layout:
            return hash(data)
        return hash(
            (
                code,
                *(comments(self._path, split_lines(to_text(data))) if self._intent.prose else ()),
            )
        )

    def _faults(self, data: bytes) -> Counter[_Fault] | None:
        if language(self._path) != "python" or not parses(self._path, data):
            return None
        tree = parse_python(data)
        found = Checker(tree, builtins=self._outside, withDoctest=False).messages
        faults = [
            (type(each), "".join(each.message_args[:1]))
            for each in found
            if isinstance(each, _FAULTS)
        ]
        return Counter([*faults, *_unreachable(tree)])


def _unreachable(tree: ast.Module) -> list[_Fault]:
    """A line put above a `return` is fine; a `return` put above the rest of a block is not."""
    jumps = (ast.Return, ast.Raise, ast.Break, ast.Continue)
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.stmt))
    blocks = (getattr(node, name, []) for node in statements for name in ("body", "orelse"))
    return [
        (None, "unreachable")
        for block in blocks
        if any(isinstance(each, jumps) for each in block[:-1])
    ]
