"""The method's experiment: untuned, `file`, `diff` and `daft`, each trained for the same time.

All that is finished stays in the output folder, so a stopped run goes on where it was.
"""

import json
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import islice, tee
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from scipy.stats import binomtest

from daft_agent.adapters.runtimes.torch_tokenizer import HubTokenizer
from daft_agent.adapters.runtimes.weights import find_folder
from daft_agent.atomic import replace_file
from daft_agent.errors import DaftError
from daft_agent.finetune.evaluation import Outcome, attempt, is_multi_hunk, is_typescript, shares
from daft_agent.finetune.export import export
from daft_agent.finetune.gate import open_tunable
from daft_agent.finetune.lessons import Lesson, Teacher
from daft_agent.finetune.memory import check_memory
from daft_agent.finetune.starter import starter_triples
from daft_agent.finetune.trainer import Plan, Trainer
from daft_agent.finetune.training import FRESH_RATE
from daft_agent.loras import Card, Lora
from daft_agent.plugins import installed
from daft_agent.repo.git import Repo
from daft_agent.runtime import Report, TunableRuntime
from daft_agent.triple import Triple

_DEV_PERCENT, _TEST_PERCENT = 5, 25
_CANDIDATES_PER_TASK = 12
_TRAINED_WITH_DISTRACTOR = 0.5


@dataclass
class Experiment:
    repos: Sequence[Repo]
    model: str | None
    folder: Path
    minutes: float
    tasks: int
    grid: Sequence[float]
    report: Report

    def run(self) -> dict[str, Any]:
        self._claim_folder()
        self._base, self._weights = find_folder(installed().split_model(self.model)[1], self.report)
        self._tokenizer = HubTokenizer(self._weights)
        check_memory(self._base, self._weights)
        self.report("Making the triples")
        for_dev, for_test, *for_arms = tee(starter_triples(self.repos), 4 + len(self.grid))
        dev = self._tasks(for_dev, "dev", max(self.tasks // 5, 2))
        test = self._tasks(for_test, "test", self.tasks)
        plans = [("file", 0.0), ("diff", 0.0), *(("daft", weight) for weight in self.grid)]
        file, diff, *grid = (
            self._arm(*plan, triples) for plan, triples in zip(plans, for_arms, strict=True)
        )
        with closing(open_tunable(self.model or self._base, self.report)) as runtime:
            tried = self._outcomes(runtime, {lora.name: lora for lora in grid}, dev, "dev")
            # Most resolved, then fewest unrelated files; of equals, the first that was given.
            daft = max(grid, key=lambda lora: _merit(tried[lora.name]))
            arms = {"untuned": None, "file": file, "diff": diff, "daft": daft}
            outcomes = self._outcomes(runtime, arms, test, "test")
        result: dict[str, Any] = {
            "base": self._base,
            "lambda": self.grid[grid.index(daft)],
            "dev": {name: shares(each) for name, each in tried.items()},
            "arms": {name: shares(each) for name, each in outcomes.items()},
            "triples_trained": {
                name: lora.card.result["lessons"] for name, lora in arms.items() if lora
            },
            "mcnemar": {
                name: mcnemar(outcomes["daft"], each)
                for name, each in outcomes.items()
                if name != "daft"
            },
        }
        (self.folder / "result.json").write_text(json.dumps(result, indent=1))
        _plot(result["arms"], self.folder / "result.svg")
        return result

    def _claim_folder(self) -> None:
        heads = [repo.commit_id("HEAD") for repo in self.repos]
        settings, file = (
            json.dumps([heads, self.model, self.minutes, self.tasks]),
            self.folder / "settings.json",
        )
        self.folder.mkdir(parents=True, exist_ok=True)
        if any(self.folder.iterdir()) and not (file.exists() and file.read_text() == settings):
            raise DaftError(f"{self.folder} is not empty, and holds no run with these settings")
        file.write_text(settings)

    def _tasks(self, triples: Iterator[Triple], split: str, count: int) -> list[Lesson]:
        """Each with a distractor. Multi-hunk and TypeScript tasks get a third each, if they can."""
        own = (triple for triple in triples if _split_of(triple) == split)
        lessons = Teacher(self._tokenizer, distracted=1.0).lessons(own)
        pool = islice(lessons, count * _CANDIDATES_PER_TASK)
        found = [each for each in pool if len(each.draft.excerpts) > len(each.edit)]
        found.sort(key=lambda each: zlib.crc32(bytes(each.triple.patch)))
        kinds = (list(filter(kind, found))[: count // 3] for kind in (is_multi_hunk, is_typescript))
        chosen = {id(each): each for group in (*kinds, found) for each in group}
        if not chosen:
            raise DaftError(f"these repositories give no {split} task; name more, or larger ones")
        return list(chosen.values())[:count]

    def _arm(self, objective: str, weight: float, triples: Iterator[Triple]) -> Lora:
        folder = self.folder / (f"daft-{weight:g}" if weight else objective)
        if not folder.exists():
            own = (triple for triple in triples if _split_of(triple) == "train")
            lessons = Teacher(self._tokenizer, objective, _TRAINED_WITH_DISTRACTOR).lessons(own)
            trainer, checkpoint = Trainer(self._weights), self.folder / f"{folder.name}.safetensors"
            trainer.run(
                lessons,
                Plan(self.minutes * 60, weight, FRESH_RATE),
                checkpoint,
                lambda now: self.report(
                    f"Training {folder.name}: step {now.steps}, loss {now.loss:.3f}"
                ),
            )
            aside = self.folder / "partial"
            shutil.rmtree(aside, ignore_errors=True)
            card = Card(self._base, objective, result=asdict(trainer.progress))
            export(trainer.model, self._weights, card, aside)
            aside.replace(folder)
            checkpoint.unlink()
        return Lora.open(folder)

    def _outcomes(
        self, runtime: TunableRuntime, arms: dict[str, Lora | None], tasks: list[Lesson], split: str
    ) -> dict[str, list[Outcome]]:
        """Task by task, so that all arms share the reading of each prompt."""
        file = self.folder / f"{split}.json"
        done: dict[str, list[Any]] = json.loads(file.read_bytes()) if file.exists() else {}
        keys = {name: lora.name if lora else name for name, lora in arms.items()}
        for number, task in enumerate(tasks):
            self.report(f"Solving {split} task {number + 1} of {len(tasks)}")
            for name, lora in arms.items():
                if len(outcomes := done.setdefault(keys[name], [])) <= number:
                    outcomes.append(attempt(runtime, lora, task))
            replace_file(file, json.dumps(done).encode())
        return {name: [Outcome(*each) for each in done[key]] for name, key in keys.items()}


def mcnemar(first: Sequence[Outcome], second: Sequence[Outcome]) -> dict[str, float]:
    """The exact two-sided test, on the tasks that only one of the two resolved."""
    pairs = [(a.resolved, b.resolved) for a, b in zip(first, second, strict=True)]
    wins, losses = pairs.count((True, False)), pairs.count((False, True))
    chance = float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0
    return {"wins": wins, "losses": losses, "p": chance}


def _split_of(triple: Triple) -> str:
    """By file, so that no function is on both sides."""
    percent = zlib.crc32(ascii(triple.patch.paths).encode()) % 100
    return (
        "dev"
        if percent < _DEV_PERCENT
        else "test"
        if percent < _DEV_PERCENT + _TEST_PERCENT
        else "train"
    )


def _merit(outcomes: list[Outcome]) -> tuple[int, int]:
    return sum(each.resolved for each in outcomes), -sum(each.unrelated for each in outcomes)


def _plot(arms: dict[str, dict[str, tuple[int, int]]], target: Path) -> None:
    measures = list(arms["daft"])
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    axes = figure.subplots()
    for index, (name, found) in enumerate(arms.items()):
        percents = [100 * count / (total or 1) for count, total in found.values()]
        places = [place + (index - 1.5) / 5 for place in range(len(measures))]
        axes.bar_label(axes.bar(places, percents, 0.19, label=name), fmt="%.0f", fontsize=8)
    axes.set_xticks(
        range(len(measures)),
        [each.replace("_guard", "\nguard").replace("_", " ") for each in measures],
    )
    axes.set_ylabel("% of tasks, or of patches")
    axes.margins(y=0.12)
    figure.legend(loc="outside upper center", ncols=len(arms), frameon=False)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(target, metadata={"Date": None, "Creator": None})
