"""`daft-agent train`."""

import json
import os
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, redirect_stderr, suppress
from pathlib import Path
from typing import Any

from daft_agent.cli.arguments import add_json, add_model
from daft_agent.cli.output import note
from daft_agent.cli.progress import Progress
from daft_agent.config import load_settings, positive
from daft_agent.errors import DaftError, needing_tier
from daft_agent.finetune import schedule
from daft_agent.finetune.kept import catch_up
from daft_agent.finetune.runs import Runs
from daft_agent.finetune.triples import Triples, describe_skipped, open_triples, require_enough
from daft_agent.repo.git import Repo
from daft_agent.runtime import Report

LAMBDA = 0.1


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--minutes", metavar="N", type=positive, help="time to train, before the gate (default 20)"
    )
    parser.add_argument("--objective", choices=("daft", "diff", "file"), default="daft")
    parser.add_argument(
        "--lambda",
        dest="weight",
        metavar="X",
        type=positive,
        default=LAMBDA,
        help=f"the weight of Ω in the daft objective (default {LAMBDA})",
    )
    add_model(parser)
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--starter",
        metavar="REPO",
        nargs="*",
        type=Path,
        help="train a first LoRA on small commits and injected bugs; default: this repository's",
    )
    source.add_argument(
        "--shards", metavar="PATH", type=Path, help="stream the triples from JSON Lines files"
    )
    source.add_argument(
        "--auto", choices=("on", "off"), help="train in the background as new triples come in"
    )
    source.add_argument(
        "--if-due", action="store_true", help="be that background run, if one is due now"
    )
    add_json(parser)


def run(args: Namespace) -> int:
    repo = Repo.open(Path.cwd(), bare_ok=True)
    if args.auto:
        return _switch(repo, args)
    runs = Runs(repo)
    args.minutes = args.minutes or load_settings(repo).train_minutes
    with open_triples(repo) as triples, ExitStack() as stack:
        if os.environ.get("RANK", "0") != "0" and "WORLD_SIZE" in os.environ:
            _train(triples, args, lambda _: None, is_main=False)
            return 0
        catch_up(triples)
        if args.if_due and schedule.trigger(triples).waiting_for:
            return 0
        stack.enter_context(runs.exclusive())
        if args.if_due:
            with suppress(OSError):  # Ctrl-C in the terminal of the commit is not meant for us
                os.setsid()
            stack.enter_context(redirect_stderr(stack.enter_context(runs.log.open("w"))))
            stack.enter_context(schedule.in_the_background(args.minutes))
        result = _recorded(triples, runs, args)
    print(json.dumps(result) if args.json else _describe(result))
    return 0


def _switch(repo: Repo, args: Namespace) -> int:
    schedule.switch(repo, args.auto == "on")
    with open_triples(repo) as triples:
        catch_up(triples)
        state = schedule.trigger(triples)
        schedule.start_if_due(triples)
    if args.json:
        print(json.dumps(state._asdict()))
    elif state.on:
        print(f"Every {state.needed} new triples now start a background run.")
        note("Your own commits count once `daft-agent hooks install` has run.")
    else:
        print("No further background run will start.")
    return 0


def _recorded(triples: Triples, runs: Runs, args: Namespace) -> dict[str, Any]:
    newest, progress = max(triples.ids(), default=0), Progress()
    try:
        with progress.shown():
            result = _train(triples, args, progress)
    except DaftError as error:
        # A failure that would only repeat waits for more triples.
        if args.if_due and not isinstance(error, schedule.PausedError):
            runs.record(f"failed: {error}", newest)
        raise
    assert result
    runs.record(_outcome(result), newest)
    return result


def _train(
    triples: Triples, args: Namespace, report: Report, is_main: bool = True
) -> dict[str, Any] | None:
    if not args.shards and args.starter is None:
        if os.environ.get("WORLD_SIZE", "1") != "1":
            raise DaftError("several processes need --shards or --starter")
        require_enough(len(triples.ids()), {})
    report("Starting torch")
    # Threads that spin while they wait run ten times slower beside any other busy program.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    with needing_tier("train"):
        from daft_agent.finetune.training import Request, Training
    repo = triples.repo
    sources = [Repo.open(folder, bare_ok=True) for folder in args.starter or ()]
    request = Request(
        args.model or load_settings(repo).model,
        args.minutes,
        args.objective,
        args.weight if args.objective == "daft" else 0.0,
        args.shards,
        () if args.starter is None else tuple(sources or [repo]),
    )
    return Training(repo, triples, request, report, is_main).run()


def _outcome(result: dict[str, Any]) -> str:
    verdict = (
        "passed the gate and was activated"
        if result["promoted"]
        else f"was refused: {result['reason']}"
    )
    return f"{result['lora']} {verdict}"


def _describe(result: dict[str, Any]) -> str:
    lines = [
        "Trained on {lessons} triples in {steps} steps{left_out}.",
        "Loss on {held_out} held-out triples: {loss_before:.3f} → {loss_after:.3f}",
        "Loss on {general} general repairs: {general_loss_before:.3f} → {general_loss_after:.3f}",
    ]
    if result["repairs_after"] is not None:
        lines.append("Of those, repaired: {repairs_before} → {repairs_after}")
    text = "\n".join(lines).format(**result, left_out=describe_skipped(result["skipped"]))
    return f"{text}\n{_outcome(result)}."
