"""What the proposer needs from a language model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    LogProbs = NDArray[np.float32]

Report = Callable[[str], None]
"""Takes one line of progress."""


class Query(NamedTuple):
    """Asks what follows each of the last `scored` tokens."""

    tokens: Sequence[int]
    scored: int = 1


class Tokenizer(Protocol):
    def encode(self, text: str) -> list[int]:
        """Tokens for plain text. Text that spells a control token stays text."""

    def piece(self, token: int) -> bytes:
        """The bytes of a token; none for a control token, such as the end of the reply."""

    def chat_frame(self, system: str) -> tuple[list[int], list[int]]:
        """The tokens before the user's text, and those between it and the reply."""


class Runtime(Tokenizer, Protocol):
    name: str
    window: int
    """The most tokens that the trunk and all its branches may hold together."""
    width: int
    """The most branches in one call."""

    def read(self, query: Query) -> LogProbs:
        """Make `query` the trunk, reusing what it shares with the last. One row a scored token."""

    def branch(self, queries: Sequence[Query]) -> list[LogProbs]:
        """Answer queries together. Each continues the trunk or a query of the previous call."""

    def close(self) -> None: ...


@runtime_checkable
class TunableRuntime(Runtime, Protocol):
    """A runtime that can serve a LoRA. A LoRA fits it if its base model is `name`."""

    def branch_tuned(self, queries: Sequence[Query], lora: Path) -> list[LogProbs]:
        """As `branch`, with the LoRA in the folder `lora` applied to what follows the trunk."""


class Message(NamedTuple):
    role: str
    content: str


@runtime_checkable
class ChatRuntime(Protocol):
    """A model that gives only text."""

    name: str

    def chat(self, messages: Sequence[Message], temperature: float, seconds: float) -> str:
        """Empty if the reply was cut short, or took longer than `seconds`."""

    def close(self) -> None: ...


@runtime_checkable
class StoppableRuntime(Protocol):
    def stop_on(self, stop: Event) -> None:
        """Once `stop` is set, give up the call in progress with CancelledError."""


AnyRuntime = Runtime | ChatRuntime
OpenRuntime = Callable[[str | None, Report], AnyRuntime]
"""Takes the user's `--model`, or None for the default."""
