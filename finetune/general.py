"""The general repair set, and how much of it `fix` gets right at the first try with no test."""

import tomllib
from collections.abc import Iterator
from importlib.resources import files

from daft_agent.budget import Budget
from daft_agent.diff import File, apply, compare
from daft_agent.finetune.evaluation import is_same_program
from daft_agent.locate.clues import Clues
from daft_agent.locate.places import split_file
from daft_agent.loras import Lora
from daft_agent.propose.stream import LocalModel
from daft_agent.refactor.imports import Imports
from daft_agent.runtime import Runtime
from daft_agent.triple import Triple

_SECONDS = 3600
"""Never reached: the result must not depend on how busy the machine is."""


def general_triples() -> Iterator[Triple]:
    text = (files("daft_agent.finetune") / "data" / "general.toml").read_text("utf-8")
    for repair in tomllib.loads(text)["repair"]:
        texts = repair["code"], repair["code"].replace(repair["old"], repair["new"])
        before, after = ({repair["path"]: File(text.encode())} for text in texts)
        yield Triple(before, repair["instruction"], compare(before, after))


def is_repaired(runtime: Runtime, lora: Lora | None, triple: Triple) -> bool:
    ((path, file),) = triple.before.items()
    *_, place = split_file(path, file)
    model = LocalModel(runtime, lora, Budget(_SECONDS), lambda _: None)
    first = next(model.proposals([place], Clues(triple.instruction), Imports()), None)
    return first is not None and is_same_program(first.after, apply(triple.patch, triple.before))
