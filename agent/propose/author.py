"""Have a local model write new code, from a given start."""

from collections.abc import Iterator

import numpy as np

from daft_agent.budget import Budget
from daft_agent.propose.additions import Ending
from daft_agent.propose.prompt import SYSTEM
from daft_agent.runtime import Query, Runtime

_MAX_TOKENS = 600
_VERSIONS = 4
_CHOICES = 6
# They take as long to write as the code, and nothing checks them.
_ASIDES = (b"#", b"//", b"/*", b'"""', b"'''")


def write_code(
    runtime: Runtime, prompt: str, start: str, ending: Ending, budget: Budget, is_code: bool
) -> Iterator[str]:
    """The likeliest text, and then others that leave it where the model was least sure."""
    before, between = runtime.chat_frame(SYSTEM)
    context = before + runtime.encode(prompt) + between + runtime.encode(start)
    room = min(_MAX_TOKENS, runtime.window - len(context))
    forks: list[tuple[float, list[int]]] = [(0.0, [])]
    for _ in range(_VERSIONS):
        if not forks:
            return
        forks.sort(reverse=True)
        cost, tokens = forks.pop()
        while len(tokens) < room and budget.left:
            row = runtime.read(Query(context + tokens))[0]
            choices = sorted(np.argpartition(row, -_CHOICES)[-_CHOICES:], key=lambda n: -row[n])
            plain = [n for n in choices if not runtime.piece(n).lstrip().startswith(_ASIDES)]
            best, *others = map(int, (is_code and plain) or choices)
            forks += [(cost + row[best] - row[other], [*tokens, other]) for other in others[:1]]
            tokens = [*tokens, best]
            text = start + b"".join(map(runtime.piece, tokens)).decode(errors="replace")
            if (whole := ending(text)) is not None:
                yield whole
            if whole is not None or not runtime.piece(best):
                break
