"""`daft-agent plugins`."""

import json
from argparse import ArgumentParser, Namespace

from daft_agent.cli.arguments import add_json
from daft_agent.cli.output import printable
from daft_agent.plugins import installed


def configure(parser: ArgumentParser) -> None:
    add_json(parser)


def run(args: Namespace) -> int:
    listed = []
    for plugin in installed().all:
        parts = {kind: [each.name for each in given] for kind, given in plugin.gives.items()}
        parts |= {"events": list(plugin.hears), "faults": plugin.faults}
        listed.append({"name": plugin.name, "package": plugin.package, **parts})
        if not args.json:
            print(printable(f"{plugin.name} ({plugin.package})"))
            for kind, names in parts.items():
                if names:
                    print(printable(f"  {kind.replace('_', ' ')}: {', '.join(names)}"))
    if args.json:
        print(json.dumps({"plugins": listed}))
    return 0
