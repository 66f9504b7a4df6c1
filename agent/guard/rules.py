"""The guard rules of plug-ins.

A search for plug-ins takes a third of a git hook's time, so its result is kept until a folder on
the import path or a plug-in's file changes.
"""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from daft_agent.diff import FilePatch, Hunk
from daft_agent.errors import PluginError, call_extension

Rule = tuple[str, str]
"""A name, and `module:function`."""


def find_rules(state_dir: Path | None) -> Sequence[Rule]:
    memo = state_dir / "rules.json" if state_dir else None
    with suppress(OSError, ValueError):
        if memo:
            files, stamps, known = json.loads(memo.read_bytes())
            if stamps == _stamps(files):
                return [(name, function) for name, function in known]
    from daft_agent.plugins import installed

    plugins = installed()
    rules: list[Rule] = plugins.given("guard_rules")
    files = [plugin.file for plugin in plugins.all if plugin.file]
    with suppress(OSError):
        if memo and not any(plugin.faults for plugin in plugins.all):
            memo.parent.mkdir(mode=0o700, exist_ok=True)
            memo.write_text(json.dumps([files, _stamps(files), rules]))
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
