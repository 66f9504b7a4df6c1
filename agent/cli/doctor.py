"""`daft-agent doctor`."""

import json
import re
import shutil
import subprocess
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from importlib.util import find_spec
from typing import cast

from daft_agent.cli.arguments import add_json
from daft_agent.cli.output import printable
from daft_agent.errors import DaftError, call_extension
from daft_agent.hookspecs import Health
from daft_agent.plugins import installed
from daft_agent.repo.git import Repo
from daft_agent.store import check_store
from daft_agent.verify.sandbox import find_sandbox

_GET_LLAMA = (
    ". If llama-cpp-python will not compile, install a C++ compiler (Debian: build-essential; "
    "macOS: xcode-select --install), or one of the prebuilt wheels that its README lists. "
    "check, hooks, mine and fix with a server work without it"
)


def configure(parser: ArgumentParser) -> None:
    add_json(parser)


def run(args: Namespace) -> int:
    checks = dict(_checks())
    if args.json:
        print(json.dumps({name: health._asdict() for name, health in checks.items()}))
    for name, (ok, detail) in () if args.json else checks.items():
        print(printable(f"{name:9}{'ok' if ok else 'to do':7}{detail}"))
    return 0


def _checks() -> Iterator[tuple[str, Health]]:
    yield "git", _git()
    yield "fix", _tier("llama", "llama_cpp", more=_GET_LLAMA)
    yield "train", _tier("train", "torch", "peft", "lightgbm")
    yield "refit", _tier("train", "lightgbm")
    yield "serve", _tier("editors", "pygls", "acp", "mcp")
    sandbox, advice = find_sandbox(), "install bubblewrap, or give --no-sandbox with --test"
    yield "sandbox", Health(bool(sandbox), sandbox.name if sandbox else advice)
    repo = None
    try:
        repo = Repo.open()
        yield "store", Health(True, check_store(repo))
    except DaftError as error:
        yield "store", Health(False, str(error))
    for name, function in installed().given("checkups"):
        try:
            yield name, cast(Health, call_extension(f"the checkup {name}", function, repo))
        except DaftError as error:
            yield name, Health(False, str(error))


def _git() -> Health:
    if not shutil.which("git"):
        return Health(False, "install git")
    printed = subprocess.run(["git", "--version"], capture_output=True, text=True).stdout
    return Health(True, re.sub(r"^git ", "", printed.strip()))


def _tier(tier: str, *modules: str, more: str = "") -> Health:
    if all(map(find_spec, modules)):
        return Health(True, f"the {tier} tier is installed")
    return Health(False, f"in a clone of daft-agent, run: pip install '.[{tier}]'{more}")
