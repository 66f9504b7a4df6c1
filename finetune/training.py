"""One whole run: check → choose → train → export → gate → promote."""

from __future__ import annotations

import gc
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from daft_agent.adapters.runtimes.torch_model import release_memory
from daft_agent.adapters.runtimes.torch_tokenizer import HubTokenizer
from daft_agent.adapters.runtimes.weights import find_folder
from daft_agent.errors import DaftError
from daft_agent.finetune import course as courses
from daft_agent.finetune.course import Course
from daft_agent.finetune.export import export
from daft_agent.finetune.gate import Gate, open_tunable
from daft_agent.finetune.lessons import Lesson, Teacher
from daft_agent.finetune.memory import check_memory
from daft_agent.finetune.runs import Runs
from daft_agent.finetune.shards import read_shards, shard_files
from daft_agent.finetune.starter import starter_triples
from daft_agent.finetune.trainer import Plan, Progress, Trainer
from daft_agent.finetune.triples import Triples
from daft_agent.loras import Card, Lora, Loras
from daft_agent.plugins import installed
from daft_agent.repo.git import Repo
from daft_agent.runtime import Report
from daft_agent.signals import uninterrupted

FRESH_RATE, CONTINUED_RATE = 8e-4, 3e-4
_KEPT_REFUSALS = 3


@dataclass(frozen=True)
class Request:
    model: str | None
    minutes: float
    objective: str
    omega_weight: float
    shards: Path | None = None
    starter: tuple[Repo, ...] = ()


@dataclass
class Training:
    repo: Repo
    triples: Triples
    request: Request
    report: Report
    is_main: bool
    """False in all but the first process of `accelerate launch`."""

    def run(self) -> dict[str, Any] | None:
        """What was measured, in the main process."""
        request, loras, runs = self.request, Loras(self.repo), Runs(self.repo)
        plugins = installed()
        factory, model = plugins.split_model(request.model)
        if factory.name == "openai":
            raise DaftError("a server's model cannot be trained here; give --model a local one")
        base, folder = find_folder(model, self.report)
        active = loras.active(base)
        goes_on = active and (active.card.objective == "file") == (request.objective == "file")
        parent = active if goes_on and not request.starter else None
        teacher = Teacher(HubTokenizer(folder), request.objective)
        self.report("Preparing the triples")
        course = self._course(teacher, parent, (base, parent.name if parent else None))
        check_memory(base, folder)
        if self.is_main:  # so that the gate cannot fail to start after training
            open_tunable(request.model or base, self.report).close()
        card = Card(base, request.objective, parent=parent.name if parent else None)
        progress = self._train(folder, parent, course, card)
        if not self.is_main:
            return None
        gc.collect()
        release_memory()

        with closing(open_tunable(request.model or base, self.report)) as runtime:
            new = Lora.open(runs.candidate)
            verdict = Gate(runtime, active, new, self.report).judge(course.held_out)
        result = {
            **verdict._asdict(),
            **asdict(progress),
            "skipped": dict(teacher.skipped + self.triples.unloadable),
        }
        created = datetime.now(UTC).isoformat(timespec="seconds")
        replace(new.card, created=created, result=result).save(new.folder)
        with uninterrupted():
            lora = loras.add(new.folder)
            if verdict.promoted:
                loras.use(base, lora.name)
            runs.discard_unfinished()
            _drop_old_refusals(loras)
        if verdict.promoted:
            plugins.tell("promoted", repo=self.repo, lora=lora)
        return {**result, "lora": lora.name, "folder": str(lora.folder), "base": base}

    def _course(self, teacher: Teacher, parent: Lora | None, start: object) -> Course:
        request = self.request
        if request.shards:
            files = shard_files(request.shards)
            stamps = [(str(file), file.stat().st_mtime_ns) for file in files]
            course = courses.from_stream(read_shards(files, teacher.skipped), teacher, stamps)
        elif request.starter:
            heads = [repo.commit_id("HEAD") for repo in request.starter]
            course = courses.from_stream(starter_triples(request.starter), teacher, heads)
        else:
            ids = Runs(self.repo).pinned(self.triples.ids())
            learned = set(parent.card.triples if parent else ())
            course = courses.from_store(self.triples, ids, learned, teacher)
        return course._replace(
            key=repr((course.key, start, request.objective, request.omega_weight))
        )

    def _train(self, folder: Path, parent: Lora | None, course: Course, card: Card) -> Progress:
        runs, learned = Runs(self.repo), list[int | None]()
        self.report(f"Loading {card.base}")
        trainer = Trainer(folder, parent.folder if parent else None)
        rate = CONTINUED_RATE if parent else FRESH_RATE
        plan = Plan(self.request.minutes * 60, self.request.omega_weight, rate, course.size)
        checkpoint = runs.checkpoint(course.key)
        if checkpoint.exists():
            self.report("Going on from where the last run stopped.")
        lessons = _noting(course.lessons, learned)
        trainer.run(lessons, plan, checkpoint, partial(self._show, plan))
        if self.is_main:
            ids = {*filter(None, learned[: trainer.progress.lessons])}
            card = replace(card, triples=sorted(ids.union(parent.card.triples if parent else ())))
            shutil.rmtree(runs.candidate, ignore_errors=True)
            export(trainer.model, folder, card, runs.candidate)
        trainer.group.destroy_process_group()
        return trainer.progress

    def _show(self, plan: Plan, progress: Progress) -> None:
        share = progress.share(plan)
        minutes, seconds = divmod(round(progress.seconds / share * (1 - share)), 60)
        self.report(
            f"Step {progress.steps}, {progress.lessons} triples, loss {progress.loss:.3f}, "
            f"{minutes}:{seconds:02} left"
        )


def _drop_old_refusals(loras: Loras) -> None:
    used = {name for names in loras.history().values() for name in names}
    unused = [each for each in loras.all() if each.name not in used]
    refused = [each for each in unused if each.card.result.get("promoted") is False]
    for lora in refused[:-_KEPT_REFUSALS]:
        loras.remove(lora.name)


def _noting(lessons: Iterable[Lesson], ids: list[int | None]) -> Iterator[Lesson]:
    for lesson in lessons:
        ids.append(lesson.triple.id)
        yield lesson
