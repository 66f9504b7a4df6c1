"""Settings. Those that name a command or weights never come from a committed file."""

import os
from dataclasses import dataclass
from pathlib import Path

from daft_agent.errors import DaftError
from daft_agent.repo.git import Repo


@dataclass(frozen=True)
class Settings:
    model: str | None = None
    test: str | None = None
    budget: float = 120.0
    test_memory: int = 2048
    """MiB for each process of a test run."""
    lora: str | None = None
    """A name, a folder or "none", in place of the active LoRA."""
    train_after: int = 50
    """New triples that start a background run."""
    train_minutes: float = 20.0
    keep_warm: bool = False
    """Whether the `fix` command leaves the model loaded for the next one."""
    test_may_pass: bool = False
    """A standing test is there for every request, and not to show one fault."""


def cache_dir() -> Path:
    from platformdirs import user_cache_path  # 10 ms that a git hook does not need

    return Path(os.environ.get("DAFT_AGENT_CACHE") or user_cache_path("daft-agent"))


def load_settings(repo: Repo | None) -> Settings:
    """From DAFT_AGENT_* variables, then git's settings, which a clone never brings along."""
    repo = repo or Repo(here := Path(), here, here, os.environ)  # the user's own still count
    listed = repo.text("config", "-z", "--get-regexp", r"^daft-agent\.", ok=(0, 1))
    configured = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))

    def setting(name: str) -> str | None:
        variable = f"DAFT_AGENT_{name.upper().replace('-', '_')}"
        return os.environ.get(variable) or configured.get(f"daft-agent.{name}") or None

    def number(name: str, default: float) -> float:
        try:
            return positive(setting(name) or str(default))
        except ValueError as error:
            raise DaftError(
                f"the setting {name} is {setting(name)!r}, not a positive number"
            ) from error

    return Settings(
        setting("model"),
        setting("test"),
        number("budget", Settings.budget),
        int(number("test-memory", Settings.test_memory)),
        setting("lora"),
        int(number("train-after", Settings.train_after)),
        number("train-minutes", Settings.train_minutes),
        (setting("keep-warm") or "").lower() in ("true", "yes", "on", "1"),
        test_may_pass=True,
    )


def positive(text: str) -> float:
    if not 0 < float(text) < 1e9:
        raise ValueError(text)
    return float(text)
