"""Hooks for Claude Code and Cursor: tell the agent which of its hunks to take back.

Each prompt takes a snapshot, so that the agent is never told to undo what the user did before.
"""

import hashlib
import json
import shutil
import sys
import time
from pathlib import Path
from typing import Any

from daft_agent.cli.verdicts import describe
from daft_agent.guard.check import check
from daft_agent.repo.changes import staged, with_everything_staged
from daft_agent.repo.git import Repo

_PROMPTS_KEPT = 4
_STALE_SECONDS = 7 * 24 * 3600


def claude(_: list[str]) -> int:
    event = json.load(sys.stdin.buffer)
    turn = _Turn(Path(event["cwd"]), event["session_id"])
    if event["hook_event_name"] == "UserPromptSubmit":
        turn.begin(event["prompt"])
    elif not event.get("stop_hook_active") and (advice := turn.advice()):
        print(json.dumps({"decision": "block", "reason": advice}))
    return 0


def cursor(_: list[str]) -> int:
    event = json.load(sys.stdin.buffer)
    turn = _Turn(Path(event["workspace_roots"][0]), event["conversation_id"])
    answer: dict[str, Any] = {}
    if event["hook_event_name"] == "beforeSubmitPrompt":
        turn.begin(event["prompt"])
        answer["continue"] = True
    elif (
        event.get("status") == "completed"
        and not event.get("loop_count")
        and (advice := turn.advice())
    ):
        answer["followup_message"] = advice
    print(json.dumps(answer))
    return 0


class _Turn:
    def __init__(self, folder: Path, conversation: str) -> None:
        self._repo = Repo.open(folder)
        self._folder = (
            self._repo.state_file("agents") / hashlib.sha256(conversation.encode()).hexdigest()[:16]
        )
        self._notes = self._folder / "turn.json"

    def begin(self, prompt: str) -> None:
        # "Yes, do that" means little without what came before.
        earlier = json.loads(self._notes.read_bytes())["prompts"] if self._notes.exists() else []
        for folder in self._folder.parent.glob("*"):
            if folder == self._folder or folder.stat().st_mtime < time.time() - _STALE_SECONDS:
                shutil.rmtree(folder)
        tree = with_everything_staged(self._repo, self._folder).text("write-tree")
        self._notes.write_text(
            json.dumps({"tree": tree, "prompts": [prompt, *earlier][:_PROMPTS_KEPT]})
        )

    def advice(self) -> str | None:
        if not self._notes.exists():
            return None
        notes = json.loads(self._notes.read_bytes())
        now = with_everything_staged(self._repo, self._folder)
        rejected = check(now, staged(now, notes["tree"]), "\n\n".join(notes["prompts"])).rejected
        if not rejected:
            return None
        lines = (f"- {describe(verdict)}" for verdict in rejected)
        request = "These hunks look off target. Take back each of yours, or say why it is needed:"
        return "\n".join([request, *lines])
