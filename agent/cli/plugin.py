"""The commands of the core."""

from daft_agent.plugins import Command, hookimpl


@hookimpl
def daft_agent_commands() -> list[Command]:
    return [
        Command("fix", "propose an edit that does what the text says", "daft_agent.cli.fix"),
        Command("check", "judge which hunks of a change are off target", "daft_agent.cli.check"),
        Command("completion", "print a shell's completion script", "daft_agent.cli.completion"),
        Command("doctor", "check the install, and say what to do", "daft_agent.cli.doctor"),
        Command("locate", "show the files that the text is about", "daft_agent.cli.locate"),
        Command("plugins", "list the plug-ins and what they add", "daft_agent.cli.plugins"),
        Command("serve", "serve an editor or another agent", "daft_agent.cli.serve"),
        Command("undo", "take back the last accepted edit", "daft_agent.cli.undo"),
    ]
