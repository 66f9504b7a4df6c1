"""Decide, on the runtime that will serve it, whether a new LoRA replaces the active weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import NamedTuple

from daft_agent.errors import DaftError
from daft_agent.finetune.general import general_triples, is_repaired
from daft_agent.finetune.lessons import Lesson, Teacher
from daft_agent.loras import Lora
from daft_agent.plugins import installed
from daft_agent.runtime import Query, Report, TunableRuntime
from daft_agent.triple import Triple

_LEAST_GAIN = 0.01
_SWAPPED, _OWN_SHARE = 6, 0.75
# The general set is small, and a harmless LoRA moves it this much.
_TOLERATED_REPAIRS, _TOLERATED_LOSS = 1, 0.05


class Mark(NamedTuple):
    """One set of weights on one lesson."""

    loss: float
    """-log p of the whole reply."""
    written_loss: float
    """The part of it that falls on new text."""


class Verdict(NamedTuple):
    promoted: bool
    reason: str
    loss_before: float
    loss_after: float
    held_out: int
    held_out_better: int
    general: int
    general_loss_before: float
    general_loss_after: float
    repairs_before: int | None
    """None when the losses have already decided."""
    repairs_after: int | None
    judged_on: str


def open_tunable(model: str | None, report: Report) -> TunableRuntime:
    report("Loading the model as it is served")
    runtime = installed().open_runtime(model, report)
    if not isinstance(runtime, TunableRuntime):
        runtime.close()
        raise DaftError(f"the runtime of {model} cannot load a LoRA")
    return runtime


def mark(runtime: TunableRuntime, lora: Lora | None, lesson: Lesson) -> Mark:
    runtime.read(Query(lesson.prompt[:-1], 0))
    queries = [Query(lesson.prompt + lesson.reply[:-1], len(lesson.reply))]
    (rows,) = runtime.branch_tuned(queries, lora.folder) if lora else runtime.branch(queries)
    losses = -rows[range(len(rows)), lesson.reply]
    return Mark(float(losses.sum()), float(losses[lesson.written].sum()))


def _writing(lesson: Lesson, source: Lesson) -> Lesson:
    """`lesson` up to its first new text, and then the first new text of `source`."""
    start, first = lesson.written[0], source.written[0]
    text = [source.reply[n] for index, n in enumerate(source.written) if n == first + index]
    written = list(range(start, start + len(text)))
    return replace(lesson, reply=lesson.reply[:start] + text, written=written)


@dataclass
class Gate:
    runtime: TunableRuntime
    active: Lora | None
    """None for the untuned model."""
    new: Lora
    report: Report

    def judge(self, held_out: Sequence[Triple]) -> Verdict:
        general = list(general_triples())
        own, tokens, _ = self._marks(held_out, "held-out triples")
        others, _, written = self._marks(general, "general repairs")
        before, after = (sum(mark.loss for mark in side) / tokens for side in own)
        better = sum(fresh.loss < old.loss for old, fresh in zip(*own, strict=True))
        old, fresh = (sum(mark.written_loss for mark in side) / written for side in others)
        rules = {
            "its held-out diffs fit other triples as well as their own": self._fits(held_out),
            "its loss on the held-out triples is no lower": after <= before * (1 - _LEAST_GAIN),
            "it is better on too few of the held-out triples": 2 * better > len(held_out),
            "its loss on the general repairs is higher": fresh <= old + _TOLERATED_LOSS,
        }
        repairs: tuple[int, int] | tuple[None, None] = None, None
        if all(rules.values()):
            repairs = self._repairs(self.active, general), self._repairs(self.new, general)
            rules["it makes fewer general repairs"] = repairs[1] >= repairs[0] - _TOLERATED_REPAIRS
        broken = [reason for reason, holds in rules.items() if not holds]
        figures = before, after, len(held_out), better, len(general), old, fresh
        reason = " and ".join(broken)
        return Verdict(not broken, reason, *figures, repairs[0], repairs[1], self._setting)

    def _fits(self, triples: Sequence[Triple]) -> bool:
        """Whether each triple's first new line is likelier in its own place than in the next's.

        Learning the diff's format lowers the loss even on triples whose targets are shuffled.
        """
        teacher = Teacher(self.runtime, self.new.card.objective)
        lessons = [each for each in teacher.lessons(triples) if each.written][:_SWAPPED]
        own = foreign = 0.0
        for lesson, other in zip(lessons, lessons[1:] + lessons[:1], strict=True):
            own += mark(self.runtime, self.new, _writing(lesson, lesson)).written_loss
            foreign += mark(self.runtime, self.new, _writing(lesson, other)).written_loss
        return len(lessons) < 2 or own <= foreign * _OWN_SHARE

    @property
    def _setting(self) -> str:
        return f"{type(self.runtime).__name__} {version('daft-agent')}"

    def _marks(self, triples: Sequence[Triple], what: str) -> tuple[list[list[Mark]], int, int]:
        """Each side's marks; the number of diff tokens, and of those that are new text."""
        marks: list[list[Mark]] = [[], []]
        tokens = written = 0
        for number, triple in enumerate(triples, 1):
            self.report(f"Comparing the loss on {what}: {number} of {len(triples)}")
            for side, lora in zip(marks, (self.active, self.new), strict=True):
                teacher = Teacher(self.runtime, lora.card.objective if lora else "diff")
                side.append(mark(self.runtime, lora, teacher.lesson(triple)))
            diff = Teacher(self.runtime).lesson(triple)
            tokens, written = tokens + len(diff.reply), written + len(diff.written)
        return marks, tokens, written

    def _repairs(self, lora: Lora | None, triples: Sequence[Triple]) -> int:
        """A LoRA's count is taken from its card, if the same release and runtime made it."""
        earlier = lora.card.result if lora else {}
        if earlier.get("judged_on") == self._setting and earlier["repairs_after"] is not None:
            return int(earlier["repairs_after"])
        count, whose = 0, "new" if lora is self.new else "active"
        for number, triple in enumerate(triples, 1):
            self.report(f"Repairing with the {whose} weights: {number} of {len(triples)}")
            count += is_repaired(self.runtime, lora, triple)
        return count
