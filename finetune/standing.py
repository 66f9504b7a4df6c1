"""How each LoRA stands: whether it is active, what the gate found, and how its proposals fared."""

from typing import Any, NamedTuple

from daft_agent.adapters.runtimes.weights import model_name
from daft_agent.config import load_settings
from daft_agent.loras import NONE, Loras
from daft_agent.plugins import installed
from daft_agent.repo.git import Repo
from daft_agent.store import Store


class Standing(NamedTuple):
    name: str
    base: str
    active: bool
    """For its own base model."""
    accepted: int
    answered: int
    acceptance_rate: float | None
    objective: str | None
    folder: str | None
    result: dict[str, Any]

    def __str__(self) -> str:
        facts = [self.base]
        if self.result:
            facts.append("held-out loss {loss_before:.2f} → {loss_after:.2f}".format(**self.result))
            facts += [] if self.result["promoted"] else ["refused"]
        if self.acceptance_rate is not None:
            facts.append(
                f"{self.accepted} of {self.answered} accepted ({self.acceptance_rate:.0%})"
            )
        return f"{'*' if self.active else ' '} {self.name:9}{', '.join(facts)}"


def base_model(repo: Repo, model: str | None) -> str:
    """The model that `fix` would load, without loading it."""
    given = model or load_settings(repo).model
    factory, rest = installed().split_model(given)
    return model_name(rest) if factory.name in ("llama", "transformers") else given or ""


def standings(repo: Repo, store: Store, base: str) -> list[Standing]:
    """The untuned `base` first."""
    loras, answers = Loras(repo), store.answers()

    def standing(name: str, model: str, *more: Any) -> Standing:
        active = loras.active(model)
        accepted, answered = answers.get((model, None if name == NONE else name), (0, 0))
        is_active = name == (active.name if active else NONE)
        rate = accepted / answered if answered else None
        return Standing(name, model, is_active, accepted, answered, rate, *more)

    return [standing(NONE, base, None, None, {})] + [
        standing(each.name, each.card.base, each.card.objective, str(each.folder), each.card.result)
        for each in loras.all()
    ]
