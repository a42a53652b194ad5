"""Groups of commands that suggest a near name, or run `list` by default."""

from difflib import get_close_matches

import click


class SuggestingGroup(click.Group):
    """Answers an unknown command with the nearest known one."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, known = args[0], self.list_commands(ctx)
        if name not in known and not name.startswith("-") and not ctx.resilient_parsing:
            nearest = get_close_matches(name.lower(), known, n=1)
            advice = f"Did you mean {nearest[0]!r}?" if nearest else f"The commands are {', '.join(known)}."
            ctx.fail(f"No such command {name!r}. {advice}")
        return super().resolve_command(ctx, args)


class ListingGroup(SuggestingGroup):
    """Runs its `list` when no command is named. Its help keeps the order in which the commands are written."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        names_none = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if names_none and not ctx.resilient_parsing else args)
