"""The plug-in hooks, and the values that they return.

A plug-in hands over names; what they point at is imported only when it is used.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, NamedTuple, Protocol

import pluggy

if TYPE_CHECKING:
    from daft_agent.diff import FilePatch, Hunk
    from daft_agent.loras import Lora
    from daft_agent.proposal import Proposal
    from daft_agent.repo.git import Repo

hookspec = pluggy.HookspecMarker("daft_agent")
hookimpl = pluggy.HookimplMarker("daft_agent")


class CommandModule(Protocol):
    def configure(self, parser: ArgumentParser) -> None: ...

    def run(self, args: Namespace) -> int: ...


class Command(NamedTuple):
    name: str
    summary: str
    module: str
    """The name of a module with the functions of CommandModule."""


class RuntimeFactory(NamedTuple):
    name: str
    """`--model NAME:REST` chooses this runtime. Any other model goes to the one named "llama"."""
    function: str
    """`module:function`, from REST (None for the default) and a Report to a Runtime."""


class Extension(NamedTuple):
    name: str
    function: str
    """`module:function`. The hook that returns it names the function's type."""


class Editor(Protocol):
    def __call__(self) -> None:
        """Serve until the editor hangs up."""


class ContextSource(Protocol):
    def __call__(self, repo: Repo, instruction: str, /) -> str:
        """More that is known of the problem. It helps to find the place, and the model reads it."""


class GuardRule(Protocol):
    def __call__(self, change: FilePatch, hunk: Hunk | None, instruction: str, /) -> str | None:
        """Why the hunk is rejected, or None. A rule cannot keep what the guard rejects."""


class Verifier(Protocol):
    def __call__(self, repo: Repo, proposal: Proposal, /) -> bool:
        """True if the proposal, which has passed the guard and any test, may be shown."""


class Health(NamedTuple):
    ok: bool
    detail: str
    """What was found, or what to do about it."""


class Checkup(Protocol):
    def __call__(self, repo: Repo | None, /) -> Health:
        """A line of `daft-agent doctor`, which also runs outside a repository."""


class Hooks(Protocol):
    @hookspec
    def daft_agent_commands(self) -> list[Command]:
        """Subcommands of `daft-agent`."""

    @hookspec
    def daft_agent_runtimes(self) -> list[RuntimeFactory]:
        """Ways to run a model."""

    @hookspec
    def daft_agent_editors(self) -> list[Extension]:
        """Each an Editor, for `daft-agent serve NAME`."""

    @hookspec
    def daft_agent_context_sources(self) -> list[Extension]:
        """Each a ContextSource."""

    @hookspec
    def daft_agent_guard_rules(self) -> list[Extension]:
        """Each a GuardRule."""

    @hookspec
    def daft_agent_verifiers(self) -> list[Extension]:
        """Each a Verifier."""

    @hookspec
    def daft_agent_checkups(self) -> list[Extension]:
        """Each a Checkup."""

    @hookspec
    def daft_agent_proposed(self, repo: Repo, proposal: Proposal) -> None:
        """The proposal is about to be shown."""

    @hookspec
    def daft_agent_accepted(self, repo: Repo, proposal: Proposal) -> None:
        """The proposal was applied."""

    @hookspec
    def daft_agent_rejected(self, repo: Repo, proposal: Proposal) -> None:
        """The user turned the proposal down."""

    @hookspec
    def daft_agent_promoted(self, repo: Repo, lora: Lora) -> None:
        """A new LoRA passed the gate, and is active."""
