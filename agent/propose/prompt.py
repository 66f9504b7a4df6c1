"""Render prompts, for inference and training alike.

The code comes first, to be searched before the rest is read. A change to `tuned_prompt`, or to
the replies in `drafts.py`, needs a new `loras.PROMPT_VERSION`.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from daft_agent.paths import suffix
from daft_agent.propose.excerpt import Excerpt
from daft_agent.runtime import Tokenizer
from daft_agent.syntax import language

SYSTEM = "You are an expert programmer."


class Rendering(NamedTuple):
    """The user's turn is `opening`, the excerpt, `closing` and `request`. The reply is `answer`,
    `opening`, the new excerpt without its docstrings, and `closing`."""

    opening: str
    closing: str
    request: str
    answer: str

    def code(self, text: str) -> str:
        return self.opening + text + self.closing

    def turn(self, tokenizer: Tokenizer) -> list[int]:
        """From the end of the code to the start of its rewrite."""
        _, between = tokenizer.chat_frame(SYSTEM)
        return tokenizer.encode(self.request) + between + tokenizer.encode(self.answer)


def render(excerpt: Excerpt, instruction: str = "", failure: str = "") -> Rendering:
    longest = max(map(len, re.findall("`+", excerpt.text)), default=0)
    fence = "`" * max(longest + 1, 3)
    kind = language(excerpt.path) or suffix(excerpt.path)
    request = f"\n{instruction}\nThis test fails:\n{failure}" if failure else f"\n{instruction}"
    answer = f"Here is the {'corrected' if failure else 'updated'} code:\n"
    return Rendering(f"{fence}{kind}\n", f"\n{fence}", request, answer)


def labelled(excerpts: Sequence[Excerpt]) -> dict[str, Excerpt]:
    """Each excerpt, of a file of its own, by its file's name; by its path where names repeat."""
    names = [excerpt.path.rpartition("/")[2] for excerpt in excerpts]
    return {
        ascii(name if names.count(name) == 1 else excerpt.path)[1:-1]: excerpt
        for name, excerpt in zip(names, excerpts, strict=True)
    }


def tuned_prompt(
    tokenizer: Tokenizer, excerpts: Mapping[str, Excerpt], instruction: str, failure: str
) -> list[int]:
    """Labels follow their code, so that the first excerpt is read once for search and LoRA."""
    tokens, between = tokenizer.chat_frame(SYSTEM)
    for index, (label, excerpt) in enumerate(excerpts.items()):
        rendering = render(excerpt, instruction, failure)
        code = tokenizer.encode("\n" * bool(index) + rendering.code(excerpt.text))
        tokens = tokens + code + tokenizer.encode(f" {label}")
    return tokens + tokenizer.encode(rendering.request) + between
