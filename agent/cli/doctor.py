"""`daft-agent doctor`."""

import json
import shutil
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec

from daft_agent.cli.arguments import add_json
from daft_agent.verify.sandbox import find_sandbox

_GET_LLAMA = (
    "in a clone of daft-agent, run: pip install '.[llama]'. If llama-cpp-python will not compile, "
    "install a C++ compiler (Debian: build-essential; macOS: xcode-select --install), or one of "
    "the prebuilt wheels that its README lists. check, hooks and mine work without it"
)


def configure(parser: ArgumentParser) -> None:
    add_json(parser)


def _tier(command: str, tier: str, *modules: str) -> tuple[str, str | None, str]:
    found = f"the {tier} tier is installed" if all(map(find_spec, modules)) else None
    return command, found, f"in a clone of daft-agent, run: pip install '.[{tier}]'"


def run(args: Namespace) -> int:
    sandbox = find_sandbox()
    checks = [
        ("git", shutil.which("git"), "install git"),
        ("fix", find_spec("llama_cpp") and "the llama tier is installed", _GET_LLAMA),
        _tier("train", "train", "torch", "peft", "lightgbm"),
        _tier("serve", "editors", "pygls", "acp", "mcp"),
        _tier("refit", "train", "lightgbm"),
        (
            "sandbox",
            sandbox and sandbox.name,
            "install bubblewrap, or give --no-sandbox with --test",
        ),
    ]
    if args.json:
        print(
            json.dumps(
                {
                    name: {"ok": bool(found), "detail": found or advice}
                    for name, found, advice in checks
                }
            )
        )
        return 0
    for name, found, advice in checks:
        print(f"{name:9}{'ok' if found else 'missing':9}{found or advice}")
    return 0
