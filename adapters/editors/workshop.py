"""What every server shares: one warm model, and repairs that run beside the event loop."""

from __future__ import annotations

import asyncio
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from threading import Event
from typing import NamedTuple

from daft_agent.config import load_settings
from daft_agent.diff import File, Files
from daft_agent.errors import DaftError
from daft_agent.locate.clues import Focus
from daft_agent.plugins import installed
from daft_agent.proposal import Proposal
from daft_agent.repo.git import Repo
from daft_agent.repo.worktree import read_files
from daft_agent.runtime import AnyRuntime, Report, StoppableRuntime


class Job(NamedTuple):
    repo: Repo
    instruction: str
    paths: tuple[str, ...] = ()
    unsaved: Files = {}  # noqa: RUF012 (never changed)
    focus: Focus | None = None


class NoFixError(DaftError):
    """The search has ended with no proposal."""


class Workshop:
    """Repairs run one at a time. Settings and the active LoRA are read afresh for each."""

    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1, "repair")
        self._loaded: tuple[str | None, AnyRuntime] | None = None

    async def propose(self, job: Job, report: Callable[[str], Awaitable[None] | None]) -> Proposal:
        """`report` is called on the event loop. Cancelling the caller stops the work."""
        loop, stop = asyncio.get_running_loop(), Event()
        steps: asyncio.Queue[str | None] = asyncio.Queue()

        def relay(text: str) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(steps.put_nowait, text)

        work = loop.run_in_executor(self._worker, self._propose, job, relay, stop)
        work.add_done_callback(lambda _: steps.put_nowait(None))
        try:
            while (step := await steps.get()) is not None:
                if (sending := report(step)) is not None:
                    await sending
            return await work
        except OSError as error:
            raise DaftError(str(error)) from error
        finally:
            stop.set()
            work.cancel()

    def _propose(self, job: Job, report: Report, stop: Event) -> Proposal:
        from daft_agent.pipeline import Editing, repair  # not before `initialize` is answered

        def open_runtime(model: str | None, report: Report) -> AnyRuntime:
            runtime = self._warm(model, report)
            if isinstance(runtime, StoppableRuntime):
                runtime.stop_on(stop)
            return runtime

        with repair(
            job.repo,
            job.instruction,
            job.paths,
            load_settings(job.repo),
            report=report,
            open_runtime=open_runtime,
            editing=Editing(job.unsaved, job.focus, stop),
        ) as search:
            if proposal := next(search.proposals, None):
                return proposal
            places = ", ".join(f"{each.path}:{each.lines.start + 1}" for each in search.places[:3])
            raise NoFixError(f"No fix found. The likeliest places: {places}")

    def _warm(self, model: str | None, report: Report) -> AnyRuntime:
        if self._loaded and self._loaded[0] != model:
            self._loaded[1].close()
            self._loaded = None
        self._loaded = self._loaded or (model, installed().open_runtime(model, report))
        return self._loaded[1]


def as_file(repo: Repo, path: str, text: str) -> File:
    """A buffer as it would be saved: editors hide a byte order mark, and know no mode."""
    saved = read_files(repo.root, [path]).get(path, File(b""))
    has_mark = saved.data.startswith(BOM_UTF8) and not text.startswith("\ufeff")
    return replace(saved, data=BOM_UTF8 * has_mark + text.encode(errors="replace"))


def as_text(file: File) -> str:
    return file.data.decode("utf-8-sig", "replace")


def verdict_on_tests(proposal: Proposal) -> str:
    if proposal.tests_pass is None:
        return "Nothing was tested."
    return "It passes the tests." if proposal.tests_pass else "It FAILS the tests."
