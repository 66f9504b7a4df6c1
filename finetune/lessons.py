"""Turn triples into tokens: the prompt that `fix` uses, and the reply that makes the edit."""

import random
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import NamedTuple

from daft_agent.finetune.narrowing import MAX_FILES, Target, UnusableError, narrow_triple
from daft_agent.guard.intent import Intent
from daft_agent.guard.omega import costly_files, expected_files
from daft_agent.guard.weights import load_weights
from daft_agent.propose.drafts import Draft, Edit, first_draft, header
from daft_agent.propose.excerpt import Excerpt
from daft_agent.propose.framing import CODE_TOKENS, narrow
from daft_agent.propose.prompt import labelled, tuned_prompt
from daft_agent.runtime import Tokenizer
from daft_agent.triple import Triple
from daft_agent.words import terms

_SHORT_CODE_TOKENS = 150
"""Context is cut to this where the changed lines allow: reading is most of the cost."""
_INSTRUCTION_TOKENS = 80
_DIFF_TOKENS = 200
_REMEMBERED_EXCERPTS = 64
_DISTRACTOR_TOKENS = 80


class Opening(NamedTuple):
    """After `position` tokens of the reply, `tokens` would open a file that counts towards Ω."""

    position: int
    tokens: list[int]


@dataclass(frozen=True)
class Lesson:
    triple: Triple
    draft: Draft
    edit: Edit
    prompt: list[int]
    reply: list[int]
    written: list[int]
    """The positions in the reply of the new text, which cannot be copied from the prompt."""
    openings: list[Opening]
    expected_files: int


@dataclass
class Teacher:
    """Distractors are excerpts from earlier triples that share words with this one."""

    tokenizer: Tokenizer
    objective: str = "daft"
    distracted: float = 0.15
    """The share of prompts with a distractor."""
    skipped: Counter[str] = field(default_factory=Counter)
    _earlier: deque[tuple[Excerpt, set[str]]] = field(
        default_factory=lambda: deque(maxlen=_REMEMBERED_EXCERPTS)
    )

    def lessons(self, triples: Iterable[Triple]) -> Iterator[Lesson]:
        for triple in triples:
            try:
                yield self.lesson(triple)
            except UnusableError as error:
                self.skipped[str(error)] += 1

    def lesson(self, triple: Triple) -> Lesson:
        try:
            targets = narrow_triple(triple, self._count, _SHORT_CODE_TOKENS)
        except UnusableError:
            targets = narrow_triple(triple, self._count, CODE_TOKENS)
        code = targets[0].excerpt.text
        instruction = narrow(triple.instruction, code, self._count, _INSTRUCTION_TOKENS)
        excerpts = labelled(self._with_distractor(targets, instruction))
        texts = {target.excerpt.path: target.text for target in targets}
        edit = {label: texts[each.path] for label, each in excerpts.items() if each.path in texts}
        # Judged by the diff in every arm, so that all arms learn from the same triples.
        diff = first_draft("diff", excerpts).reply(edit)
        if sum(len(part.tokens(self.tokenizer)) for part in diff) > _DIFF_TOKENS:
            raise UnusableError("too_long")
        draft, intent = first_draft(self.objective, excerpts), Intent(instruction)
        return Lesson(
            triple,
            draft,
            edit,
            tuned_prompt(self.tokenizer, excerpts, instruction, ""),
            *self._reply(draft, edit, intent),
            expected_files(load_weights().files, intent),
        )

    def _count(self, text: str) -> int:
        return len(self.tokenizer.encode(text))

    def _with_distractor(self, targets: list[Target], instruction: str) -> list[Excerpt]:
        excerpts = [target.excerpt for target in targets]
        chance = random.Random(instruction + excerpts[0].text)
        words, paths = set(terms(instruction + excerpts[0].text)), {each.path for each in excerpts}
        others = [(each, known) for each, known in self._earlier if each.path not in paths]
        if self._count(excerpts[0].text) <= _DISTRACTOR_TOKENS:
            self._earlier.append((excerpts[0], set(terms(excerpts[0].text))))
        if others and len(excerpts) < MAX_FILES and chance.random() < self.distracted:
            excerpts.append(max(others, key=lambda other: len(words & other[1]))[0])
        chance.shuffle(excerpts)
        return excerpts

    def _reply(
        self, draft: Draft, edit: Edit, intent: Intent
    ) -> tuple[list[int], list[int], list[Opening]]:
        unedited = {each.path: label for label, each in draft.excerpts.items() if label not in edit}
        costly = {unedited[path] for path in costly_files(unedited, intent)}
        reply: list[int] = []
        written: list[int] = []
        openings: list[Opening] = []
        for part in draft.reply(edit):
            headers = {label: header(label).tokens(self.tokenizer) for label in draft.openable}
            for label in sorted(costly & headers.keys()):
                others = (tokens for other, tokens in headers.items() if other != label)
                shared = max(
                    (len(commonprefix([headers[label], each])) for each in others), default=0
                )
                openings.append(Opening(len(reply), headers[label][: shared + 1]))
            tokens = part.tokens(self.tokenizer)
            if draft.free and part.marker == draft.free[0]:
                written += range(len(reply) + self._count(part.marker), len(reply) + len(tokens))
            reply += tokens
            draft = draft.after(part)
        return reply, written, openings
