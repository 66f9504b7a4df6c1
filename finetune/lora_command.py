"""`daft-agent lora`."""

import json
from argparse import ArgumentParser, Namespace

from daft_agent.cli.arguments import add_json, add_model
from daft_agent.cli.output import note, printable
from daft_agent.errors import DaftError
from daft_agent.finetune.standing import base_model, standings
from daft_agent.loras import NONE, Loras
from daft_agent.repo.git import Repo
from daft_agent.store import open_store


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=("list", "use", "rollback", "remove"))
    parser.add_argument(
        "names", metavar="NAME", nargs="*", default=[], help="for use also a folder, or none"
    )
    add_model(parser)
    add_json(parser)


def run(args: Namespace) -> int:
    repo = Repo.open(bare_ok=True)
    loras, base = Loras(repo), base_model(repo, args.model)
    if args.action in ("list", "rollback") and not args.model:
        base = loras.last_base(base)
    if args.action in ("use", "remove") and not args.names:
        raise DaftError(f"`lora {args.action}` takes a name; see `daft-agent lora list`")
    if args.action == "use":
        base = _use(loras, args.names[-1], base, bool(args.model))
    elif args.action == "rollback":
        loras.rollback(base)
    elif args.action == "remove":
        for name in args.names:
            loras.remove(name)
    with open_store(repo) as store:
        listed = standings(repo, store, base)
    active = next(each.name for each in listed if each.active and each.base == base)
    if args.json:
        print(
            json.dumps(
                {"base": base, "active": active, "loras": [each._asdict() for each in listed]}
            )
        )
    elif args.action == "list":
        print(*(printable(str(each)) for each in listed), sep="\n")
    else:
        print(printable(f"{base} now runs {'untuned' if active == NONE else f'with {active}'}."))
    return 0


def _use(loras: Loras, name: str, base: str, is_base_given: bool) -> str:
    """Activate the LoRA for its own base model, which is returned."""
    lora = loras.find(name)
    if lora and not is_base_given:
        base = lora.card.base
    if lora and (cause := lora.misfit(base)):
        raise DaftError(cause)
    if lora and not lora.card.result.get("promoted"):
        note(f"{lora.name} did not pass the gate; `daft-agent lora rollback` takes it off again.")
    loras.use(base, loras.adopt(lora).name if lora else NONE)
    return base
