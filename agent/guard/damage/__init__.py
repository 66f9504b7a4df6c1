"""Changes that are off target whatever the task, unless the instruction asks for them.

The rules' patterns are compiled on first use, because most commits need few of them.
"""

from daft_agent.diff import FilePatch, Hunk
from daft_agent.guard.damage import cosmetic, leftovers, losses
from daft_agent.guard.damage.context import Context
from daft_agent.paths import is_generated

__all__ = ["Context", "find_damage"]

_RULES = (
    losses.placeholder,
    cosmetic.layout,
    cosmetic.lost_comment,
    leftovers.debugging,
    losses.lost_code,
)


def find_damage(context: Context, change: FilePatch, hunk: Hunk | None) -> str | None:
    """What is wrong with the hunk, in words that say what to take back."""
    # An absolute path is no damage: `diff -u` writes them.
    if {"..", ".git"} & set(f"{change.old_path}/{change.new_path}".lower().split("/")):
        return "reaches outside the work tree"
    if change.old_path is None:
        return leftovers.scratch_file(context, change)
    if hunk is None or change.new_path is None or is_generated(change.path):
        return None
    return next(filter(None, (rule(context, change, hunk) for rule in _RULES)), None)
