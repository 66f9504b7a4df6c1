"""What the adapters add to daft-agent."""

from functools import partial
from importlib import import_module

from daft_agent.errors import needing_tier
from daft_agent.plugins import Command, Extension, RuntimeFactory, hookimpl
from daft_agent.runtime import ChatRuntime, Report, Runtime


@hookimpl
def daft_agent_runtimes() -> list[RuntimeFactory]:
    return [
        RuntimeFactory("llama", f"{__name__}:open_llama"),
        RuntimeFactory("warm", f"{__name__}:open_warm"),
        RuntimeFactory("openai", f"{__name__}:open_server"),
        RuntimeFactory("transformers", f"{__name__}:open_transformers"),
    ]


@hookimpl
def daft_agent_commands() -> list[Command]:
    return [
        Command(
            "models", "list the models, or download one", "daft_agent.adapters.runtimes.command"
        )
    ]


@hookimpl
def daft_agent_editors() -> list[Extension]:
    return [Extension(name, f"{__name__}:serve_{name}") for name in ("lsp", "acp", "mcp")]


@hookimpl
def daft_agent_checkups() -> list[Extension]:
    return [Extension("model", "daft_agent.adapters.runtimes.checkup:check_model")]


def open_llama(model: str | None, report: Report) -> Runtime:
    with needing_tier("llama"):
        from daft_agent.adapters.runtimes.llama import LlamaRuntime
        from daft_agent.adapters.runtimes.weights import find_weights
    return LlamaRuntime(find_weights(model, report))


def open_warm(model: str | None, report: Report) -> Runtime:
    with needing_tier("llama"):
        from daft_agent.adapters.runtimes import warm
        from daft_agent.adapters.runtimes.weights import find_weights
    return warm.open_warm(find_weights(model, report))


def open_transformers(model: str | None, report: Report) -> Runtime:
    with needing_tier("train"):
        from daft_agent.adapters.runtimes.torch_runtime import TransformersRuntime
        from daft_agent.adapters.runtimes.weights import find_folder
    return TransformersRuntime(*find_folder(model, report))


def open_server(address: str | None, _: Report) -> ChatRuntime:
    from daft_agent.adapters.runtimes.openai import OpenAIRuntime

    return OpenAIRuntime(address or "")


def _serve(protocol: str) -> None:
    with needing_tier("editors"):
        module = import_module(f"daft_agent.adapters.editors.{protocol}")
    module.serve()


serve_lsp, serve_acp, serve_mcp = (partial(_serve, name) for name in ("lsp", "acp", "mcp"))
