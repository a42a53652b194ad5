"""The entry point. It loads only the command that was asked for, and turns errors into messages."""

import sys
from importlib import import_module
from typing import Any

import click

from tickwheel import TickwheelError, __version__
from tickwheel_cli.groups import SuggestingGroup

# This maps a command's name to its module in `commands` and its name there. It is also the order of the help.
_COMMANDS = {
    "up": "up:up",
    "planner": "planner:planner",
    "dispatcher": "dispatcher:dispatcher",
    "executor": "executor:executor",
    "relay": "relay:relay",
    "status": "status:status",
    "doctor": "doctor:doctor",
    "backup": "backup:backup",
    "restore": "backup:restore",
    "rebuild": "rebuild:rebuild",
    "submit": "submit:submit",
    "jobs": "jobs:jobs",
    "workflows": "workflows:workflows",
    "signal": "signal:signal",
    "schedules": "schedules:schedules",
    "queues": "queues:queues",
    "dlq": "dlq:dlq",
    "keys": "keys:keys",
    "webhooks": "webhooks:webhooks",
    "events": "events:events",
    "tenants": "tenants:tenants",
    "explain": "explain:explain",
    "forecast": "forecast:forecast",
    "report": "report:report",
    "audit": "audit:audit",
    "apply": "apply:apply",
    "next": "next_times:next_times",
    "import": "import_crontab:import_crontab",
}
_NOT_ON_WINDOWS = ("up", "planner", "dispatcher", "executor", "doctor", "backup", "restore", "rebuild")


class _Commands(SuggestingGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, _, name = _COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"tickwheel_cli.commands.{module}"), name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TickwheelError as error:
            from tickwheel_cli.output import escape_lines  # only a failure pays for this import

            message = "\n".join([str(error), *getattr(error, "__notes__", ())])
            raise click.ClickException(escape_lines(message)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="tickwheel")
@click.pass_context
def tickwheel(context: click.Context) -> None:
    """A distributed job scheduler on Redis and Kafka. `tickwheel up --demo` shows it at work."""
    if sys.platform == "win32" and context.invoked_subcommand in _NOT_ON_WINDOWS:
        raise click.ClickException(f"`{context.invoked_subcommand}` needs Linux or macOS; on Windows, run it in WSL")


def main() -> None:
    tickwheel(prog_name="tickwheel")
