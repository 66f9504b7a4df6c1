"""Periodic training: when a background run is due, and how it keeps out of the user's way."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil

from daft_agent.config import load_settings
from daft_agent.errors import DaftError
from daft_agent.finetune.runs import Runs
from daft_agent.finetune.triples import Triples
from daft_agent.priority import wait_for_repairs
from daft_agent.repo.git import Repo

SWITCH = "auto-train"
"""A file and no git setting, so that the post-commit git hook can test it at no cost."""
_GLANCE_SECONDS = 0.2
_BATTERY_SECONDS = 30
_OVERTIME_SECONDS = 900
"""For loading and for the gate."""


class PausedError(DaftError):
    """A background run has to stop, and will go on from its checkpoint."""


class Trigger(NamedTuple):
    on: bool
    new_triples: int
    needed: int
    waiting_for: str | None
    """None when a run is due."""


def switch(repo: Repo, on: bool) -> None:
    if on:
        repo.state_file(SWITCH).touch()
    else:
        (repo.state_dir / SWITCH).unlink(missing_ok=True)


def trigger(triples: Triples) -> Trigger:
    repo, runs = triples.repo, Runs(triples.repo)
    on, needed = (repo.state_dir / SWITCH).exists(), load_settings(repo).train_after
    newest = (runs.last() or {}).get("newest_triple", 0)
    new = sum(each > newest for each in triples.ids())
    waits = {
        "`daft-agent train --auto on`": not on,
        "the run that is under way": runs.is_running,
        f"{needed - new} more triples": new < needed,
        "mains power": _is_on_battery(),
    }
    return Trigger(on, new, needed, next((what for what, holds in waits.items() if holds), None))


def start_if_due(triples: Triples) -> None:
    if (triples.repo.state_dir / SWITCH).exists() and trigger(triples).waiting_for is None:
        # -P: the current folder is the user's repository, and must not supply modules.
        subprocess.Popen(
            [sys.executable, "-P", "-m", "daft_agent", "train", "--if-due"],
            cwd=triples.repo.root,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


@contextmanager
def in_the_background(minutes: float) -> Iterator[None]:
    """Lowest priority; asleep while any `fix` runs; stopped on battery, and at the time limit."""
    os.nice(19)
    with suppress(AttributeError, OSError):  # Linux only
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    started = checked = time.monotonic()

    def glance(*_: object) -> None:
        nonlocal checked
        wait_for_repairs()
        if time.monotonic() > started + 60 * minutes + _OVERTIME_SECONDS:
            raise PausedError("the time limit was reached")
        if time.monotonic() > checked + _BATTERY_SECONDS:
            checked = time.monotonic()
            if _is_on_battery():
                raise PausedError("the machine is on battery")
        signal.setitimer(signal.ITIMER_REAL, _GLANCE_SECONDS)

    signal.signal(signal.SIGALRM, glance)
    glance()
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _is_on_battery() -> bool:
    battery = psutil.sensors_battery()
    return battery is not None and battery.power_plugged is False
