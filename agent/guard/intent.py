"""What an instruction asks for that would otherwise be off target."""

import re
from functools import cached_property

from daft_agent.errors import DaftError
from daft_agent.words import names_path, terms

MAX_CHARACTERS = 200_000
WIDE_TRAILER = "Scope: wide"
_SHORT_MESSAGE = 400

# Patterns are for lower-case text.
# "Fix whitespace" is about the code's own; "Strip whitespace from names" is not.
_AS_THE_POINT = r"(?= *(?:$|[.,;:()]|and\b|(?:fix|change|issue|error|tweak|nit)\w*))"
# "Remove the cache" asks for something; "remove_item" and "split()" are only names.
_AS_A_WORD = r"[a-z]*\b(?![(`])"
_CLEANING = (
    rf"^\W*(?:clean|tidy)[a-z]*\b|\b(?:clean[- ]?ups?|tidy){_AS_THE_POINT}|\blint(?:ers?|ing|s)?\b"
)
_LAYOUT = (
    rf"{_CLEANING}|^\W*(?:style|format)\b(?!\()|(?:^|\b(?:run|apply|with|to|use|bump) )black\b"
    r"|\b(?:re-?format|(?:auto|code )[- ]?format|reindent|code ?style|stylistic|cosmetic|pep[- ]?8"
    r"|ruff\b|prettier|biome|(?:go|rust)?fmt\b(?!\.)|eslint|flake8|pre-commit)"
)
_LAYOUT_SUBJECT = (
    r"\b(?:format(?:ting|ted|ter)?|white[- ]?spaces?|style|(?:de)?indent\w*|crlf|eol|new ?lines?"
    r"|line[- ](?:end|length|break)\w*|(?:blank|empty|long) lines?|spacing|spaces|tabs|(?:re)?wrap"
    r"|quotes|commas|align\w*)\b"
)
_COMMENTS = rf"{_CLEANING}|\b(?:licen[cs]e|copyright)|^\W*(?:docs?[:(]|refactor)"
_COMMENT_SUBJECT = r"\b(?:comment\w*|doc(?:s|strings?|umentation)|typos?|todos?|fixmes?|notes?)\b"
_PROSE = (
    r"\b(?:add|write|update|fix|correct|reword|remove|in)\b.{0,20}\b(?:comment|docstring)|spelling"
)
_DELETION = rf"\b(?:remov|delet|drop|simplif|unused|dead|obsolete|rid\b){_AS_A_WORD}"
_RESHAPING = (
    r"\b(?:clean|refactor|simpl|mov(?:e|ing)|deprecat|revert|rm\b|replac|rewrit|renam|inlin|kill"
    rf"|split|extract|no longer|unnecessary|migrat){_AS_A_WORD}"
)
_OUTPUT = rf"\b(?:debug|print|log(?:s|ging|ged)?\b|trace\b|verbose|breakpoint|console){_AS_A_WORD}"
_CREATION = rf"\b(?:add|write|creat|implement|new\b|introduc|script|example|demo){_AS_A_WORD}"
_SWEEP = (
    r"\b(?:typos|grammar|various|assorted|some|several|few|more|misc\w*|minor|small|issues|errors"
    r"|warnings|failures|deprecations|compat\w*|bump|upgrade|pin|mypy|typing|types|dependencies"
    r"|type (?:hints|annotations)|refactor\w*|moderni[sz]e|re-?work\w*|adapt|release|todos|fixes"
    r"|updates|improvements|tweaks)\b|\b(?:support|drop|for) \D{0,25}\d\.\d"
)
_WIDE = (
    r"\b(?:everywhere|throughout|(?:repo|repository|project|package|tree|codebase)[- ]wide"
    r"|(?:across|whole|entire) (?:the |all |our )?"
    r"(?:package|project|repo|tree|board|files|modules|code ?base)"
    r"|(?:all|every) (?:the )?(?:source |python )?"
    r"(?:file|module|usage|occurrence|call ?site|caller))"
)
_FAULT = (
    r"\b(?:bug\w*|fix\w*|repair|wrong\w*|incorrect\w*|broken|fail\w*|mistake|off.by.one"
    r"|too (?:much|many|few|high|low)|(?:not|n't) work\w*)\b"
)
_CHANGE = r"\b(?:add|write|implement|rename|make|use|replace|change|remove|handle|raise) \w"
_EMPTY_TALK = """wip fixes fixup squash amend update change tweak misc minor stuff work progress tmp
    temp commit small various things save checkpoint again try oops address review feedback
    improvements improve first initial done some other edits code few"""
_ISSUE_MARKUP = re.compile(r"```|<!--|^#+ |^\*\*|^Traceback|^>>> |^\| ", re.MULTILINE)
_TRAILER = re.compile(r"(?im)^(?:[\w-]+-by|change-id|cc):.*$")
_WAIVER = re.compile(rf"(?im)^{WIDE_TRAILER}\s*$|^This reverts commit [0-9a-f]{{7}}")


def without_trailers(message: str) -> str:
    return _TRAILER.sub("", message).strip()


class Intent:
    """Each question is answered when it is first asked: a git hook has no time for the others."""

    def __init__(self, instruction: str) -> None:
        if len(instruction) > MAX_CHARACTERS:
            raise DaftError(f"the text is over the limit of {MAX_CHARACTERS:,} characters")
        self.text = without_trailers(instruction)
        self.title = self.text.partition("\n")[0]
        self.is_issue = bool(_ISSUE_MARKUP.search(self.text))
        """An issue's title describes a fault, and asks for no upkeep."""
        self.waives_guard = bool(_WAIVER.search(instruction))

    @cached_property
    def _request(self) -> str:
        """A long issue mentions many things in passing, so only its title counts."""
        if len(self.text) <= _SHORT_MESSAGE:
            return self.text
        listed = [] if self.is_issue else re.findall(r"(?m)^[-*] .{0,100}$", self.text)
        return "\n".join([self.title[:_SHORT_MESSAGE], *listed])

    def _says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self._request.lower(), re.MULTILINE))

    def _is_about(self, subject: str) -> bool:
        return not self.is_issue and self._says(subject + _AS_THE_POINT)

    @cached_property
    def layout(self) -> bool:
        return self._says(_LAYOUT) or self._is_about(_LAYOUT_SUBJECT)

    @cached_property
    def mentions_layout(self) -> bool:
        return self._says(_LAYOUT_SUBJECT)

    @cached_property
    def comments(self) -> bool:
        return self._says(_COMMENTS) or self._is_about(_COMMENT_SUBJECT)

    @cached_property
    def mentions_comments(self) -> bool:
        return self._says(_COMMENT_SUBJECT)

    @cached_property
    def prose(self) -> bool:
        """Whether comments or docstrings are themselves the thing to edit."""
        return self._says(_PROSE)

    @cached_property
    def deletion(self) -> bool:
        return self._says(_DELETION)

    @cached_property
    def removal(self) -> bool:
        """Whether code may go, or go elsewhere."""
        return self.deletion or self._says(_RESHAPING)

    @cached_property
    def output(self) -> bool:
        return self._says(_OUTPUT)

    @cached_property
    def creation(self) -> bool:
        return self._says(_CREATION)

    @cached_property
    def fault(self) -> bool:
        """Whether it reports that something is wrong, and does not say what to change."""
        return self._says(_FAULT) and not self._says(_CHANGE)

    @cached_property
    def sweeping(self) -> bool:
        """Whether it is upkeep, whose edits are scattered and have little in common."""
        return self.layout or bool(not self.is_issue and re.search(_SWEEP, self.title.lower()))

    @cached_property
    def wide(self) -> bool:
        return self.waives_guard or self._says(_WIDE)

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(terms(self.text))

    @cached_property
    def is_vague(self) -> bool:
        """Whether it gives no ground to judge relevance, like "wip"."""
        is_fixup = self.title.startswith(("fixup!", "squash!", "amend!"))
        return is_fixup or not {term for term in self.terms if term.isascii()} - {
            *terms(_EMPTY_TALK)
        }

    @property
    def limits_scope(self) -> bool:
        return not (self.wide or self.is_vague)

    def names(self, path: str) -> bool:
        return names_path(self.text, path)

    def asks_for(self, path: str) -> bool:
        """Whether the request itself names the file, and not just a traceback below it."""
        return names_path(self._request, path)

    def speaks_of(self, text: str) -> bool:
        words = set(terms(text))
        return len(words & self.terms) >= max(len(words) / 2, 1)
