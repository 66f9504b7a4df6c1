"""LoRAs on disk, and which of them is active for each base model.

A LoRA is a folder: a PEFT adapter, the same weights as GGUF, and a card. The folder appears whole
or not at all, and one atomic write activates it.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from daft_agent.errors import DaftError
from daft_agent.locking import locked
from daft_agent.repo.git import Repo
from daft_agent.versioned import read_json, write_json

PROMPT_VERSION = 1
GGUF_FILE, PEFT_FILE = "lora.gguf", "adapter_model.safetensors"
NONE = "none"
STARTER = Path(__file__).parent / "data" / "starter"
_CARD_FILE, _FORMAT = "card.json", 1
_REMOVED = ""
"""Under this base the history keeps the names that must not be given again."""


@dataclass(frozen=True)
class Card:
    base: str
    objective: str
    prompt: int = PROMPT_VERSION
    created: str = ""
    parent: str | None = None
    """The LoRA that training started from."""
    triples: list[int] = field(default_factory=list)
    """The ids of the stored triples that it or a parent learned from."""
    result: dict[str, Any] = field(default_factory=dict)
    """What training and the gate measured."""

    def save(self, folder: Path) -> None:
        write_json(folder / _CARD_FILE, _FORMAT, asdict(self))


@dataclass(frozen=True)
class Lora:
    folder: Path
    card: Card

    @classmethod
    def open(cls, folder: Path) -> Lora:
        fields = read_json(folder / _CARD_FILE, _FORMAT)
        try:
            return cls(folder, Card(**fields))
        except TypeError as error:
            raise DaftError(f"{folder / _CARD_FILE} is not a LoRA's card: {error}") from error

    @property
    def name(self) -> str:
        return self.folder.name

    def misfit(self, base: str) -> str | None:
        """Why the LoRA cannot be loaded on that model."""
        if self.card.base != base:
            return f"the LoRA {self.name} was trained on {self.card.base}, not on {base}"
        if self.card.prompt != PROMPT_VERSION:
            return f"the LoRA {self.name} was trained for another version's prompt; train again"
        return None


class Loras:
    """A repository's LoRAs, and the starter."""

    def __init__(self, repo: Repo) -> None:
        self._repo, self.folder = repo, repo.state_dir / "loras"
        self._history_file = self.folder / "active.json"

    def all(self) -> list[Lora]:
        """Oldest first."""
        own = sorted(self.folder.glob("lora-*"), key=lambda path: (len(path.name), path.name))
        return [Lora.open(folder) for folder in (STARTER, *own) if folder.is_dir()]

    def find(self, name: str) -> Lora | None:
        """By name or by folder."""
        if name == NONE:
            return None
        folder = STARTER if name == STARTER.name else self.folder / name
        if "/" in name:
            folder = Path(name).expanduser().resolve()
        if not (folder / _CARD_FILE).is_file():
            raise DaftError(f"there is no LoRA {name}; see `daft-agent lora list`")
        return Lora.open(folder)

    def active(self, base: str, chosen: str | None = None) -> Lora | None:
        """The LoRA to load on `base`: the one `chosen` for this run, or the last activated."""
        if chosen:
            lora = self.find(chosen)
            if lora and (cause := lora.misfit(base)):
                raise DaftError(cause)
            return lora
        for name in reversed([STARTER.name, *self.history().get(base, [])]):
            if name == NONE:
                break
            folder = STARTER if name == STARTER.name else self.folder / name
            if folder.is_dir() and not (lora := Lora.open(folder)).misfit(base):
                return lora
        return None

    def history(self) -> dict[str, list[str]]:
        """The names activated for each base model, oldest first."""
        exists = self._history_file.exists()
        return dict(read_json(self._history_file, _FORMAT)["bases"]) if exists else {}

    def add(self, finished: Path) -> Lora:
        """Move a whole LoRA folder in, under the next name."""
        with self._changing() as history:
            taken = [path.name for path in self.folder.glob("lora-*")]
            taken += [name for names in history.values() for name in names]
            numbers = (name.removeprefix("lora-") for name in taken)
            number = 1 + max((int(each) for each in numbers if each.isdigit()), default=0)
            return Lora.open(finished.replace(self.folder / f"lora-{number}"))

    def adopt(self, lora: Lora) -> Lora:
        """The LoRA itself, or a copy of one from elsewhere, whose triple ids mean nothing here."""
        if lora.folder == STARTER or lora.folder.parent == self.folder:
            return lora
        with self._changing():
            copy = self.folder / "copy"
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(lora.folder, copy)
            replace(lora.card, triples=[], parent=None).save(copy)
        return self.add(copy)

    def remove(self, name: str) -> None:
        lora = self.find(name)
        if lora is None or lora.folder.parent != self.folder:
            raise DaftError(f"{name} is not a LoRA of this repository's own")
        with self._changing() as history:
            history[lora.card.base] = [
                each for each in history.get(lora.card.base, []) if each != name
            ]
            history.setdefault(_REMOVED, []).append(name)
            shutil.rmtree(lora.folder.replace(self.folder / f"removed-{name}"))

    def last_base(self, preferred: str) -> str:
        """`preferred`, unless only one other base model has had a LoRA activated."""
        used = [base for base, names in self.history().items() if names and base != _REMOVED]
        return used[0] if len(used) == 1 else preferred

    def use(self, base: str, name: str) -> None:
        with self._changing() as history:
            history.setdefault(base, []).append(name)

    def rollback(self, base: str) -> None:
        with self._changing() as history:
            if not history.get(base):
                raise DaftError(f"no LoRA was activated for {base}, so there is none to roll back")
            history[base].pop()

    @contextmanager
    def _changing(self) -> Iterator[dict[str, list[str]]]:
        self._repo.state_file(self.folder.name).mkdir(exist_ok=True)
        with locked(self.folder / "lock"):
            history = self.history()
            yield history
            write_json(self._history_file, _FORMAT, {"bases": history})
