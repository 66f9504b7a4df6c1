"""The public API of daft-agent. Each name loads on first use, so that git hooks start fast."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from daft_agent.config import Settings as Settings
    from daft_agent.config import load_settings as load_settings
    from daft_agent.diff import read_patch as read_patch
    from daft_agent.edits import accept as accept
    from daft_agent.edits import record as record
    from daft_agent.edits import reject as reject
    from daft_agent.edits import undo as undo
    from daft_agent.errors import DaftError as DaftError
    from daft_agent.guard.check import check as check
    from daft_agent.locate.clues import Focus as Focus
    from daft_agent.locate.finder import find_files as find_files
    from daft_agent.pipeline import Editing as Editing
    from daft_agent.pipeline import repair as repair
    from daft_agent.proposal import Proposal as Proposal
    from daft_agent.repo.git import Repo as Repo

_HOMES = {
    "DaftError": "errors",
    "Editing": "pipeline",
    "Focus": "locate.clues",
    "Proposal": "proposal",
    "Repo": "repo.git",
    "Settings": "config",
    "accept": "edits",
    "check": "guard.check",
    "find_files": "locate.finder",
    "load_settings": "config",
    "read_patch": "diff",
    "record": "edits",
    "reject": "edits",
    "repair": "pipeline",
    "undo": "edits",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
