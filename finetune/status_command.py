"""`daft-agent status`."""

import json
from argparse import ArgumentParser, Namespace

from daft_agent.cli.arguments import add_json, add_model
from daft_agent.cli.output import printable
from daft_agent.finetune.kept import catch_up
from daft_agent.finetune.runs import Runs
from daft_agent.finetune.schedule import trigger
from daft_agent.finetune.standing import base_model, standings
from daft_agent.finetune.triples import open_triples
from daft_agent.repo.git import Repo


def configure(parser: ArgumentParser) -> None:
    add_model(parser)
    add_json(parser)


def run(args: Namespace) -> int:
    repo = Repo.open(bare_ok=True)
    base, runs = base_model(repo, args.model), Runs(repo)
    with open_triples(repo) as triples:
        catch_up(triples)
        counts, due, loras = (
            triples.counts(),
            trigger(triples),
            standings(repo, triples.store, base),
        )
    last, is_running = runs.last(), runs.is_running
    if args.json:
        facts = {"model": base, "triples": sum(counts.values()), "sources": counts}
        training = {"running": is_running, "last_run": last, "next_run": due._asdict()}
        print(json.dumps({**facts, **training, "loras": [each._asdict() for each in loras]}))
        return 0
    sources = ", ".join(f"{count} {source}" for source, count in counts.items())
    now = "a run is under way" if is_running else "a stopped run will go on" * runs.is_unfinished
    rows = {
        "Model": base,
        "Triples": f"{sum(counts.values())}{sources and f' ({sources})'}; {due.new_triples} new",
        "Now": now,
        "Last run": f"{last['ended']}: {last['outcome']}" if last else "none",
        "Next run": f"waits for {due.waiting_for}"
        if due.waiting_for
        else "due; the next commit or fix starts it",
    }
    print(*(printable(f"{name:10}{text}") for name, text in rows.items() if text), sep="\n")
    print("LoRAs", *(printable(str(each)) for each in loras), sep="\n")
    return 0
