"""`daft-agent eval`."""

import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from daft_agent.cli.arguments import add_json, add_model, count
from daft_agent.cli.output import printable
from daft_agent.cli.progress import Progress
from daft_agent.config import Settings, load_settings, positive
from daft_agent.errors import DaftError, needing_tier
from daft_agent.finetune.kept import catch_up
from daft_agent.finetune.shards import read_shards, shard_files
from daft_agent.finetune.triples import open_triples
from daft_agent.loras import NONE, Loras
from daft_agent.repo.git import Repo
from daft_agent.runtime import Report

_TASKS = 40
_GRID = [0.1, 0.03, 0.3]


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        type=Path,
        default=[],
        help="JSON Lines triples, or for --experiment repositories; default: this repository's",
    )
    parser.add_argument(
        "--tasks", metavar="N", type=count, help=f"default {_TASKS}; for SWE-bench, all"
    )
    parser.add_argument(
        "--lora", action="append", help="weights to score; default: none, and the active LoRA"
    )
    add_model(parser)
    add_json(parser)
    swe = parser.add_argument_group("SWE-bench")
    swe.add_argument(
        "--swe-bench", metavar="TASKS", type=Path, help="answer the tasks in this file"
    )
    swe.add_argument("--clones", metavar="FOLDER", type=Path, help="holds each as OWNER/NAME")
    swe.add_argument("--predictions", metavar="FILE", type=Path, help="where the answers go")
    swe.add_argument(
        "--budget", metavar="SECONDS", type=positive, default=Settings.budget, help="for each task"
    )
    group = parser.add_argument_group("the method's experiment")
    group.add_argument("--experiment", metavar="FOLDER", type=Path, help="run it, and write there")
    group.add_argument(
        "--minutes", metavar="N", type=positive, default=10.0, help="for each arm (default 10)"
    )
    group.add_argument(
        "--lambda",
        dest="grid",
        metavar="X",
        type=positive,
        action="append",
        help=f"a weight of Ω to try (default {', '.join(map(str, _GRID))})",
    )


def run(args: Namespace) -> int:
    if args.swe_bench or args.clones or args.predictions:
        return _predict(args)
    args.tasks = args.tasks or _TASKS
    with (progress := Progress()).shown():
        result = _experiment(args, progress) if args.experiment else _score(args, progress)
    if args.json:
        print(json.dumps(result))
        return 0
    arms = result["arms"]
    print(printable(" " * 21 + "".join(f"{name:>12}" for name in arms)))
    for measure in next(iter(arms.values())):
        cells = "".join("{} of {}".format(*found[measure]).rjust(12) for found in arms.values())
        print(f"{measure.replace('_', ' '):21}{cells}")
    for name, test in result.get("mcnemar", {}).items():
        print("daft against {}: {wins} wins, {losses} losses, p = {p:.3f}".format(name, **test))
    if args.experiment:
        print(printable(f"λ = {result['lambda']}. The plot is {args.experiment / 'result.svg'}."))
    return 0


def _predict(args: Namespace) -> int:
    from daft_agent.finetune.swebench import predict, read_tasks

    if not (args.swe_bench and args.clones and args.predictions):
        raise DaftError("--swe-bench, --clones and --predictions go together")
    settings = Settings(args.model, budget=args.budget, lora=args.lora[0] if args.lora else None)
    with (progress := Progress()).shown():
        tasks = read_tasks(args.swe_bench)[: args.tasks]
        result = predict(tasks, args.clones, args.predictions, settings, progress)
    summary = "{patches} of {tasks} tasks have a patch.".format(**result)
    print(json.dumps(result) if args.json else summary)
    return 0


def _experiment(args: Namespace, report: Report) -> dict[str, Any]:
    with needing_tier("train"):
        from daft_agent.finetune.experiment import Experiment
    repos = [Repo.open(folder, bare_ok=True) for folder in args.paths or [None]]
    model, grid = args.model or "smollm2-360m", list(dict.fromkeys(args.grid or _GRID))
    return Experiment(repos, model, args.experiment, args.minutes, args.tasks, grid, report).run()


def _score(args: Namespace, report: Report) -> dict[str, Any]:
    with needing_tier("llama"):
        from daft_agent.finetune.evaluation import Outcome, attempt, shares
        from daft_agent.finetune.gate import open_tunable
        from daft_agent.finetune.lessons import Teacher
    repo = Repo.open(bare_ok=True)
    files = [file for path in args.paths for file in shard_files(path)]
    model = args.model or load_settings(repo).model
    with open_triples(repo) as triples, closing(open_tunable(model, report)) as runtime:
        catch_up(triples)
        loras = [Loras(repo).active(runtime.name, name) for name in args.lora or [NONE, None]]
        arms = {lora.name if lora else NONE: lora for lora in loras}
        learned = {each for lora in loras if lora for each in lora.card.triples}
        unseen = (each for each in triples.ids() if each not in learned)
        stream = read_shards(files, Counter()) if files else triples.load(unseen)
        tasks = list(islice(Teacher(runtime, distracted=1.0).lessons(stream), args.tasks))
        if not tasks:
            raise DaftError("there is no usable triple that the LoRAs have not learned from")
        outcomes: dict[str, list[Outcome]] = {name: [] for name in arms}
        for number, task in enumerate(tasks, 1):
            report(f"Solving task {number} of {len(tasks)}")
            for name, lora in arms.items():
                outcomes[name].append(attempt(runtime, lora, task))
    return {"base": runtime.name, "arms": {name: shares(each) for name, each in outcomes.items()}}
