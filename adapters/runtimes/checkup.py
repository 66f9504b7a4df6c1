"""For `doctor`: whether the model that `fix` would use is ready. Nothing is downloaded."""

from pathlib import Path

from daft_agent.adapters.runtimes.weights import cached_path, find_source, model_name
from daft_agent.config import load_settings
from daft_agent.errors import DaftError
from daft_agent.hookspecs import Health
from daft_agent.plugins import installed
from daft_agent.repo.git import Repo


def check_model(repo: Repo | None) -> Health:
    try:
        model = load_settings(repo).model
        factory, rest = installed().split_model(model)
        if factory.name == "transformers":
            return Health(True, f"{model_name(rest)} on transformers; not loaded for this check")
        if factory.name == "llama":
            name, origin = find_source(rest or model_name(None))
            if not ((isinstance(origin, Path) and origin.is_file()) or cached_path(name).exists()):
                return Health(False, f"{name} is not ready; run: daft-agent models --fetch")
        runtime = installed().open_runtime(model, lambda _: None)
    except DaftError as error:
        return Health(False, str(error))
    runtime.close()
    return Health(True, runtime.name)
