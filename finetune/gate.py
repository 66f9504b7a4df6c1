"""Decide, on the runtime that will serve it, whether a new LoRA replaces the active weights."""

import tomllib
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from daft_agent.diff import File, compare
from daft_agent.errors import DaftError
from daft_agent.finetune.lessons import Lesson, Teacher
from daft_agent.loras import Lora
from daft_agent.plugins import installed
from daft_agent.propose.prompt import SYSTEM, render
from daft_agent.runtime import Query, Report, TunableRuntime
from daft_agent.triple import Triple

_LEAST_GAIN = 0.01
_TOLERATED_REPAIRS = 1
_TOLERATED_LOSS = 1.2
"""The set is small, and a harmless LoRA moves it this much."""


class Mark(NamedTuple):
    """One set of weights on one lesson."""

    loss: float
    """-log p of the whole reply."""
    written_loss: float
    """The part of it that falls on new text."""
    is_exact: bool
    """Whether greedy decoding gives the reply."""


class Verdict(NamedTuple):
    promoted: bool
    reason: str
    loss_before: float
    loss_after: float
    held_out: int
    held_out_better: int
    general: int
    repairs_before: int
    repairs_after: int
    general_loss_before: float
    general_loss_after: float


def open_tunable(model: str | None, report: Report) -> TunableRuntime:
    report("Loading the model as it is served")
    runtime = installed().open_runtime(model, report)
    if not isinstance(runtime, TunableRuntime):
        runtime.close()
        raise DaftError(f"the runtime of {model} cannot load a LoRA")
    return runtime


def general_triples() -> Iterator[Triple]:
    text = (files("daft_agent.finetune") / "data" / "general.toml").read_text("utf-8")
    repair: dict[str, Any]
    for repair in tomllib.loads(text)["repair"]:
        texts = repair["code"], repair["code"].replace(repair["old"], repair["new"])
        before, after = ({repair["path"]: File(text.encode())} for text in texts)
        yield Triple(before, repair["instruction"], compare(before, after))


def judge(
    runtime: TunableRuntime,
    active: Lora | None,
    new: Lora,
    held_out: Sequence[Triple],
    report: Report,
) -> Verdict:
    """`active` is None for the untuned model."""
    general, sides = list(general_triples()), (active, new)
    own, tokens, _ = _marks(runtime, sides, held_out, "held-out triples", report)
    others, _, written = _marks(runtime, sides, general, "general repairs", report)
    before, after = (sum(mark.loss for mark in side) / tokens for side in own)
    better = sum(fresh.loss < old.loss for old, fresh in zip(*own, strict=True))
    losses = [sum(mark.written_loss for mark in side) / written for side in others]
    repairs = [sum(mark.is_exact for mark in side) for side in others]
    if active is None:
        report("Trying the untuned model's own rewrites")
        repairs[0] = sum(_rewrites_exactly(runtime, triple) for triple in general)
    rules = {
        "its loss on the held-out triples is no lower": after <= before * (1 - _LEAST_GAIN),
        "it is better on too few of the held-out triples": 2 * better > len(held_out),
        "it makes fewer of the general repairs": repairs[1] >= repairs[0] - _TOLERATED_REPAIRS,
        "its loss on the general repairs is higher": losses[1] <= losses[0] * _TOLERATED_LOSS,
    }
    broken = [reason for reason, holds in rules.items() if not holds]
    figures = before, after, len(held_out), better, len(general), repairs[0], repairs[1]
    return Verdict(not broken, " and ".join(broken), *figures, losses[0], losses[1])


def _marks(
    runtime: TunableRuntime,
    sides: Sequence[Lora | None],
    triples: Sequence[Triple],
    what: str,
    report: Report,
) -> tuple[list[list[Mark]], int, int]:
    """Each side's marks; the number of diff tokens, and of those that are new text."""
    marks: list[list[Mark]] = [[] for _ in sides]
    tokens = written = 0
    for number, triple in enumerate(triples, 1):
        report(f"Comparing on {what}: {number} of {len(triples)}")
        for side, lora in zip(marks, sides, strict=True):
            lesson = Teacher(runtime, lora.card.objective if lora else "diff").lesson(triple)
            side.append(mark(runtime, lora, lesson))
        diff = Teacher(runtime).lesson(triple)
        tokens, written = tokens + len(diff.reply), written + len(diff.written)
    return marks, tokens, written


def mark(runtime: TunableRuntime, lora: Lora | None, lesson: Lesson) -> Mark:
    runtime.read(Query(lesson.prompt[:-1], 0))
    queries = [Query(lesson.prompt + lesson.reply[:-1], len(lesson.reply))]
    (rows,) = runtime.branch_tuned(queries, lora.folder) if lora else runtime.branch(queries)
    losses = -rows[range(len(rows)), lesson.reply]
    written = float(losses[lesson.written].sum())
    return Mark(float(losses.sum()), written, _is_greedy(rows, lesson.reply))


def _rewrites_exactly(runtime: TunableRuntime, triple: Triple) -> bool:
    """An untuned model is served with a rewrite, so that is what a first LoRA has to match."""
    lesson = Teacher(runtime).lesson(triple)
    ((label, text),) = lesson.edit.items()
    excerpt = lesson.draft.excerpts[label]
    rendering = render(excerpt, triple.instruction)
    prompt = runtime.chat_frame(SYSTEM)[0] + runtime.encode(rendering.code(excerpt.text))
    text = excerpt.without_docstrings().text_after(excerpt.changes(text) or {})
    reply = runtime.encode(rendering.code(text))
    scored = len(reply) - len(runtime.encode(rendering.opening))
    rows = runtime.read(Query(prompt + rendering.turn(runtime) + reply[:-1], scored))
    return _is_greedy(rows, reply[-scored:])


def _is_greedy(rows: NDArray[np.float32], tokens: list[int]) -> bool:
    return bool((rows.argmax(axis=1) == tokens).all())
