"""`daft-agent models`."""

import json
from argparse import ArgumentParser, Namespace

from daft_agent.adapters.runtimes.catalogue import CATALOGUE
from daft_agent.adapters.runtimes.weights import cached_path
from daft_agent.cli.arguments import add_json
from daft_agent.cli.output import note
from daft_agent.config import load_settings
from daft_agent.plugins import installed
from daft_agent.repo.git import Repo


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--fetch",
        nargs="?",
        const="",
        metavar="MODEL",
        help="get a model ready now; without MODEL, the one that fix uses",
    )
    add_json(parser)


def run(args: Namespace) -> int:
    if args.fetch is not None:
        runtime = installed().open_runtime(args.fetch or load_settings(Repo.find()).model, note)
        runtime.close()
        note(f"{runtime.name} is ready.")
    models = [
        {"name": name, **entry._asdict(), "ready": cached_path(entry.repository).exists()}
        for name, entry in CATALOGUE.items()
    ]
    if args.json:
        print(json.dumps({"models": models}))
        return 0
    for model in models:
        print(f"{model['name']:20}{'ready' if model['ready'] else '':7}{model['about']}")
    return 0
