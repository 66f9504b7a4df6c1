"""A runtime that always wants to write a given reply, for testing what surrounds a model."""

import os
import time
from itertools import islice

import numpy as np

from daft_agent.config import Settings
from daft_agent.pipeline import repair
from daft_agent.plugins import RuntimeFactory, hookimpl

END, TURN = 256, 257


class Scripted:
    name, window, width = "scripted", 8192, 16

    def __init__(self, reply):
        self.reply = list(reply.encode())
        self.longest = 0

    def encode(self, text):
        return list(text.encode(errors="replace"))

    def piece(self, token):
        return bytes([token]) if token < END else b""

    def chat_frame(self, system):
        return [END], [TURN]

    def read(self, query):
        tokens = list(query.tokens)
        self.longest = max(self.longest, len(tokens))
        rows = np.full((query.scored, 272), -30, np.float32)
        rows[:, END + 2 :] = -20
        for row, end in zip(
            rows, range(len(tokens) - query.scored + 1, len(tokens) + 1), strict=True
        ):
            row[self._next(tokens[:end])] = 0
        return rows

    def _next(self, tokens):
        if TURN not in tokens:
            return END
        answer = bytes(t for t in tokens[tokens.index(TURN) + 1 :] if t < END)
        written = list(answer.split(b"\n", 1 + answer.startswith(b"Here is"))[-1])
        on_script = written == self.reply[: len(written)] and len(written) < len(self.reply)
        return self.reply[len(written)] if on_script else END

    def branch(self, queries):
        return [self.read(query) for query in queries]

    def close(self):
        pass


class Replies(Scripted):
    """For each (cue, reply), writes the reply if the prompt, or the answer so far, has the cue."""

    def __init__(self, *replies):
        super().__init__("")
        self.replies = [(cue.encode(), reply.encode()) for cue, reply in replies]

    def _next(self, tokens):
        if TURN not in tokens:
            return END
        turn = tokens.index(TURN)
        prompt, answer = (
            bytes(t for t in part if t < END) for part in (tokens[:turn], tokens[turn:])
        )
        for cue, reply in self.replies:
            if cue in prompt + answer:
                is_rewrite = answer.startswith(b"Here is")
                written = answer.split(b"\n", 2)[-1] if is_rewrite else answer.partition(cue)[2]
                return reply[len(written)] if reply[:-1].startswith(written) else END
        return END


def propose(project, instruction, reply, paths=(), report=lambda _: None, first=False, **settings):
    """Every proposal that the pipeline makes of the reply."""
    runtime = reply if isinstance(reply, Scripted) else Scripted(reply)
    with repair(
        project.repo,
        instruction,
        paths,
        Settings(**settings),
        report=report,
        open_runtime=lambda *_: runtime,
    ) as search:
        return list(islice(search.proposals, 1 if first else None))


class Slow(Scripted):
    """Takes a fifth of a second for each call, and finds nothing for a long time."""

    def read(self, query):
        time.sleep(0.2)
        return super().read(query)


def open_echo(model, report):
    """`--model echo:REPLY`. With NOISY set it prints, as a careless library would."""
    os.write(1, b"noise from C\n" * bool(os.environ.get("NOISY")))
    return Slow("x" * 200) if model == "slow" else Scripted(model + "\n```")


@hookimpl
def daft_agent_runtimes():
    return [RuntimeFactory("echo", "scripted:open_echo")]
