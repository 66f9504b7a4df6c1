"""What the hooks add to daft-agent."""

from daft_agent.plugins import Command, Extension, hookimpl


@hookimpl
def daft_agent_commands() -> list[Command]:
    return [
        Command(
            "hooks",
            "run the guard on commits, pushes and other agents' work",
            "daft_agent.hooks.command",
        )
    ]


@hookimpl
def daft_agent_checkups() -> list[Extension]:
    return [Extension("hooks", "daft_agent.hooks.install:check_hooks")]
