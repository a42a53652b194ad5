"""`tickwheel doctor`."""

import click

from tickwheel_cli.options import json_option
from tickwheel_cli.output import counted, escape, print_json, say

_COLOURS = {"ok": "green", "warning": "yellow", "danger": "red"}


@click.command()
@json_option
@click.option("--clear-data-loss", is_flag=True, help="First clear the notice that Redis has lost data.")
def doctor(as_json: bool, clear_data_loss: bool) -> None:
    """Check Redis, Kafka and the services, and say how to mend what is wrong. Exits 1 on a danger."""
    import asyncio

    from tickwheel.internal.runtime.environment import load_settings
    from tickwheel_cli.doctor.data_checks import clear_data_loss_notice
    from tickwheel_cli.doctor.examination import examine

    settings = load_settings()
    if clear_data_loss:
        asyncio.run(clear_data_loss_notice(settings))
    findings = asyncio.run(examine(settings))
    dangers, warnings = (sum(each.level == level for each in findings) for level in ("danger", "warning"))
    if as_json:
        print_json({"dangers": dangers, "warnings": warnings, "findings": findings})
    else:
        width = max(len(each.check) for each in findings)
        for each in findings:
            level = click.style(f"{each.level:7}", fg=_COLOURS[each.level])
            click.echo(f"{level}  {each.check:{width}}  {escape(each.found)}")
            if each.remedy:
                say(f"{'':7}  {'':{width}}  -> {each.remedy}")
        say(f"{counted(dangers, 'danger')}, {counted(warnings, 'warning')}.")
    if dangers:
        raise SystemExit(1)
