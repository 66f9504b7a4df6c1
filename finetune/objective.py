"""The DAFT objective: the loss on the reply's tokens, plus λ times the expected Ω.

Ω of the gold diff is a constant, and would change no gradient. So wherever a file may be opened,
the model is also run on the header of each file that should stay shut, and the probabilities of
those headers are summed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from peft import PeftModel

from daft_agent.adapters.runtimes.token_tree import TokenTree
from daft_agent.finetune.lessons import Lesson


class Terms(NamedTuple):
    """Sums over the lessons."""

    surprise: torch.Tensor
    """-log p(reply)."""
    omega: torch.Tensor

    def loss(self, weight: float) -> torch.Tensor:
        return self.surprise + weight * self.omega


def terms(model: PeftModel, lessons: Sequence[Lesson], with_omega: bool = True) -> Terms:
    """The base model reads the prompts, with no gradient. The LoRA acts on the replies alone."""
    tree = TokenTree()
    ends = [tree.add(lesson.prompt[:-1])[-1] for lesson in lessons]
    with torch.no_grad(), model.disable_adapter():
        tree.feed(model, [])
    first = len(tree)

    def steps(lesson: Lesson, end: int, tokens: list[int], start: int) -> list[tuple[int, int]]:
        """Each token from `start` on, with the row that predicts it."""
        cells = tree.add([lesson.prompt[-1], *tokens[:-1]], end, unfed=len(tokens))
        return [(cell - first, token) for cell, token in zip(cells, tokens, strict=True)][start:]

    pairs = list(zip(lessons, ends, strict=True))
    gold = [step for lesson, end in pairs for step in steps(lesson, end, lesson.reply, 0)]
    strays = [
        (steps(lesson, end, lesson.reply[:position] + tokens, position), lesson.expected_files)
        for lesson, end in pairs
        for position, tokens in (lesson.openings if with_omega else ())
    ]
    rows = tree.feed(model, range(first, len(tree)))
    # One lookup, because each has a gradient as large as all the rows.
    wanted = [gold, *(path for path, _ in strays)]
    cells, tokens = zip(*(step for path in wanted for step in path), strict=True)
    reply, *headers = torch.split(rows[list(cells), list(tokens)], [len(path) for path in wanted])
    omega = (scores.sum().exp() / k for scores, (_, k) in zip(headers, strays, strict=True))
    return Terms(-reply.sum(), sum(omega, reply.new_zeros(())))
