"""Edits from a model behind a server, which gives text and no probabilities."""

import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from daft_agent.budget import Budget
from daft_agent.guard.intent import Intent
from daft_agent.locate.clues import Clues
from daft_agent.locate.places import Place
from daft_agent.proposal import Proposal
from daft_agent.propose.additions import Ending
from daft_agent.propose.excerpt import Excerpt
from daft_agent.propose.framing import frame, narrow
from daft_agent.propose.prompt import SYSTEM, render
from daft_agent.propose.reply import blocks, read_reply
from daft_agent.propose.sieve import Sieve
from daft_agent.refactor.imports import Imports
from daft_agent.refactor.lines import indent_of
from daft_agent.refactor.request import Request
from daft_agent.runtime import ChatRuntime, Message, Report

# A server with a window of 4,096 tokens may cut a longer exchange without a word.
_CODE_TOKENS, _TEXT_TOKENS, _FEEDBACK_TOKENS = 1200, 700, 150
_TEMPERATURES = (0.0, 0.4, 0.8)
_RIVAL_MARGIN = 1.5
_FORMAT = (
    "Reply with the whole new text of each excerpt that you change, "
    "in a fenced block below the name of its file. Change nothing else."
)


@dataclass(frozen=True)
class ChatModel:
    runtime: ChatRuntime
    budget: Budget
    report: Report
    expected_files: int
    last_failure: Callable[[], str]
    """What the test printed for the last proposal."""

    def proposals(self, places: list[Place], clues: Clues, imports: Imports) -> Iterator[Proposal]:
        intent = Intent(clues.instruction)
        left = list(frame(places, clues, intent, _count, _CODE_TOKENS))
        while left and self.budget.left:
            shown = self._together(left)
            left = [each for each in left if each not in shown.values()]
            yield from self._rounds(shown, clues, intent, imports)

    def write(self, prompt: str, start: str, ending: Ending, _is_code: bool) -> Iterator[str]:
        opening, _, head = start.partition("\n")
        asked = f"{prompt}\nBegin with:\n{start}" if head.strip() else prompt
        for temperature in _TEMPERATURES:
            for _, code in blocks(self._ask(asked, temperature))[:1]:
                first = re.search(rf"(?m)^[ \t]*{re.escape(head.strip().partition('(')[0])}", code)
                code = textwrap.dedent(code[first.start() if first else 0 :])
                if whole := ending(f"{opening}\n{textwrap.indent(code, indent_of(head))}\n```"):
                    yield whole

    def _together(self, excerpts: list[Excerpt]) -> dict[str, Excerpt]:
        """The best excerpt, and close rivals from as many files as the request may need."""
        shown, room = dict[str, Excerpt](), _CODE_TOKENS
        for each in excerpts:
            is_close = each.score > excerpts[0].score - _RIVAL_MARGIN * self.expected_files
            fits = _count(each.text) <= room and len(shown) <= self.expected_files
            if not shown or (is_close and fits and each.path not in shown):
                shown[each.path], room = each, room - _count(each.text)
        return shown

    def _rounds(
        self, shown: dict[str, Excerpt], clues: Clues, intent: Intent, imports: Imports
    ) -> Iterator[Proposal]:
        code = "\n\n".join(
            f"{path}\n{render(each).code(each.text)}" for path, each in shown.items()
        )
        failure = f"\nThis test fails:\n{clues.failure}" * bool(clues.failure)
        text = narrow(f"{clues.instruction}\n{clues.context}".strip(), code, _count, _TEXT_TOKENS)
        # What a request needs may be in any of several files, so only one alone is held to it.
        request = None if clues.failure else Request(clues.request if len(shown) == 1 else "")
        feedback = ""
        sieves = {path: Sieve(each, intent, imports, request) for path, each in shown.items()}
        for temperature in _TEMPERATURES:
            self.report(f"Asking about {', '.join(each.title for each in shown.values())}")
            reply = self._ask(f"{code}\n\n{text}{failure}{feedback}\n\n{_FORMAT}", temperature)
            changes = read_reply(reply, shown)
            files = {path: sieves[path].passes(each) for path, each in changes.items()}
            after = {path: file for path, file in files.items() if file}
            if after and after == files:
                before = {path: shown[path].file for path in after}
                proposal = Proposal(
                    clues.instruction, before, after, -temperature, self.runtime.name
                )
                yield proposal
                feedback = self._feedback(proposal, code)

    def _feedback(self, proposal: Proposal, code: str) -> str:
        lines = "".join(re.findall(r"(?m)^[-+](?![-+]{2} ).*\n", str(proposal.patch)))
        tried, result = (
            narrow(each, code, _count, _FEEDBACK_TOKENS) for each in (lines, self.last_failure())
        )
        return f"\n\nThis edit was tried, and is wrong:\n{tried}\n{result}".rstrip()

    def _ask(self, prompt: str, temperature: float) -> str:
        messages = [Message("system", SYSTEM), Message("user", prompt)]
        return (
            self.runtime.chat(messages, temperature, self.budget.left) if self.budget.left else ""
        )


def _count(text: str) -> int:
    """The server's tokenizer is unknown. Code takes about three bytes a token."""
    return len(text.encode(errors="replace")) // 3 + 1
