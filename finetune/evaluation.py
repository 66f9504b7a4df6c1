"""Let weights write their first patch for a triple, and compare it with the real one."""

from collections.abc import Sequence
from typing import NamedTuple

from daft_agent.diff import File, Files
from daft_agent.finetune.lessons import Lesson
from daft_agent.guard.intent import Intent
from daft_agent.guard.judge import Guard
from daft_agent.guard.scope import Scope
from daft_agent.guard.screen import guarded
from daft_agent.guard.weights import load_weights
from daft_agent.loras import Lora
from daft_agent.proposal import Proposal
from daft_agent.propose.drafts import NEXT_HUNK, Edit, first_draft
from daft_agent.propose.tuned import WIDTH
from daft_agent.propose.writer import Writer
from daft_agent.runtime import TunableRuntime
from daft_agent.syntax import language, program


class Outcome(NamedTuple):
    resolved: bool
    """The files have the syntax trees that the real edit gave them. No test is run."""
    has_patch: bool
    unrelated: bool
    """The patch changes a file that the real edit left alone."""
    unrelated_guarded: bool
    is_multi_hunk: bool
    is_typescript: bool


def attempt(runtime: TunableRuntime, lora: Lora | None, lesson: Lesson) -> Outcome:
    """Untuned weights rewrite the code, as the `file` arm does."""
    objective = lora.card.objective if lora else "file"
    draft = first_draft(objective, lesson.draft.excerpts)
    writer = Writer(runtime, lesson.prompt, draft, lora.folder if lora else None)
    written = filter(None, writer.write(1 if objective == "file" else WIDTH))
    _, edit = max(written, key=lambda each: each[0], default=(0.0, {}))
    before = {excerpt.path: excerpt.file for excerpt in draft.excerpts.values()}
    instruction = lesson.triple.instruction
    proposal, real = (
        Proposal(instruction, before, _edited(lesson, each)) for each in (edit, lesson.edit)
    )
    screened = guarded([proposal], Guard(load_weights(), Scope()), Intent(instruction), None)
    related = set(real.patch.paths)
    return Outcome(
        is_same_program(proposal.after, real.after),
        bool(proposal.patch),
        not related.issuperset(proposal.patch.paths),
        any(not related.issuperset(each.patch.paths) for each in screened),
        is_multi_hunk(lesson),
        is_typescript(lesson),
    )


def is_multi_hunk(lesson: Lesson) -> bool:
    parts = first_draft("diff", lesson.draft.excerpts).reply(lesson.edit)
    return len(lesson.edit) > 1 or NEXT_HUNK in parts


def is_typescript(lesson: Lesson) -> bool:
    paths = (lesson.draft.excerpts[label].path for label in lesson.edit)
    return any(language(path) in ("typescript", "tsx") for path in paths)


def shares(outcomes: Sequence[Outcome]) -> dict[str, tuple[int, int]]:
    """Each measure as a count, and what it is counted among."""
    patches = [each for each in outcomes if each.has_patch]
    groups = {
        "resolved": [each.resolved for each in outcomes],
        "single_hunk": [each.resolved for each in outcomes if not each.is_multi_hunk],
        "multi_hunk": [each.resolved for each in outcomes if each.is_multi_hunk],
        "typescript": [each.resolved for each in outcomes if each.is_typescript],
        "unrelated_guard_off": [each.unrelated for each in patches],
        "unrelated_guard_on": [each.unrelated_guarded for each in patches],
    }
    return {name: (sum(group), len(group)) for name, group in groups.items()}


def _edited(lesson: Lesson, edit: Edit) -> Files:
    return {
        excerpt.path: excerpt.edited(excerpt.changes(edit.get(label, excerpt.text)) or {})
        for label, excerpt in lesson.draft.excerpts.items()
    }


def is_same_program(ours: Files, real: Files) -> bool:
    def identity(path: str, file: File) -> object:
        return program(path, file.data) or file

    return all(identity(path, ours[path]) == identity(path, file) for path, file in real.items())
