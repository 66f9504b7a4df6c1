"""The guard rules of plug-ins.

A search for plug-ins takes a third of a git hook's time, so its result is kept until a folder on
the import path or a plug-in's file changes.
"""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from daft_agent.diff import FilePatch, Hunk
from daft_agent.errors import PluginError, call_extension
from daft_agent.repo.git import Repo

_MEMO = "rules.json"

Rule = tuple[str, str]
"""A name, and `module:function`."""


def find_rules(repo: Repo | None) -> Sequence[Rule]:
    with suppress(OSError, ValueError):
        if repo:
            files, stamps, known = json.loads((repo.state_dir / _MEMO).read_bytes())
            if stamps == _stamps(files):
                return [(name, function) for name, function in known]
    from daft_agent.plugins import installed

    plugins = installed()
    rules: list[Rule] = plugins.given("guard_rules")
    files = [plugin.file for plugin in plugins.all if plugin.file]
    with suppress(OSError):
        if repo and not any(plugin.faults for plugin in plugins.all):
            repo.state_file(_MEMO).write_text(json.dumps([files, _stamps(files), rules]))
    return rules


def _stamps(files: list[str]) -> dict[str, int]:
    # Without -P the path starts with the script's folder, which a git hook's does not have.
    paths = [*sys.path[not sys.flags.safe_path :], *files]
    return {path: os.stat(path).st_mtime_ns for path in paths if os.path.exists(path)}  # noqa: PTH110, PTH116


def objection(
    rules: Sequence[Rule], change: FilePatch, hunk: Hunk | None, instruction: str
) -> str | None:
    """The first rule's reason to reject the hunk. A rule that fails rejects it."""
    for name, function in rules:
        try:
            reason = call_extension(f"the guard rule {name}", function, change, hunk, instruction)
        except PluginError as error:
            error.warn()
            return str(error)
        if reason:
            return f"{name}: {reason}"
    return None
