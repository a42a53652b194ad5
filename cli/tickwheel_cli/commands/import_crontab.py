"""`tickwheel import`: a crontab as a config file."""

import getpass
import sys

import click
from tzlocal import get_localzone_name

from tickwheel.errors import InvalidInput
from tickwheel.internal.config_file import parse_config
from tickwheel.internal.config_file.text import decode_lines, read_lines
from tickwheel.internal.timing import canonical_zone
from tickwheel_cli.crontab.reader import Entry, Remark, commands_of, is_crontab, read_crontab
from tickwheel_cli.crontab.user_column import guess_user_column
from tickwheel_cli.crontab.writer import one_line, write_config

_OVERLAP = "unlike in cron, a run is now skipped while the one before is still going; `overlap: allow` runs both"


@click.command("import")
@click.argument("file")
@click.option("--timezone", metavar="ZONE", help="The zone that cron ran in.  [default: this host's]")
@click.option("--queue", metavar="QUEUE", help="Pin the jobs to this queue, and start their names with it.")
@click.option(
    "--system/--user",
    "has_users",
    default=None,
    help="Whether a user comes before each command, as in /etc/crontab.  [default: guessed]",
)
@click.option("--run-as", metavar="USER", help="Whose entries to take from a system crontab.  [default: yours]")
def import_crontab(
    file: str, timezone: str | None, queue: str | None, has_users: bool | None, run_as: str | None
) -> None:
    """Print a crontab as a config file. FILE may be - for standard input.

    For example: crontab -l | tickwheel import - > tickwheel.yaml
    """
    if run_as and has_users is False:
        raise click.UsageError("--run-as picks entries from a system crontab, so it cannot go with --user")
    lines = decode_lines(sys.stdin.buffer.read(), "standard input") if file == "-" else read_lines(file)
    if not is_crontab(lines):
        raise InvalidInput(f"{file} is not a crontab: no line has five time fields and a command")
    zone = _host_zone() if timezone is None else canonical_zone(timezone)
    warnings = [] if timezone else [f"times are read in this host's zone, {zone}; pass --timezone if cron used another"]
    if has_users is None and not run_as:
        has_users, doubt = guess_user_column(file, commands_of(lines))
        warnings.extend(filter(None, [doubt]))

    items = list(read_crontab(lines, zone, run_as or (getpass.getuser() if has_users else None)))
    warnings.extend(f"line {item.line}: {item.message}" for item in items if isinstance(item, Remark))
    warnings.append(_OVERLAP if any(isinstance(item, Entry) for item in items) else "no entry was imported")

    config = write_config(items, warnings, queue).encode()
    parse_config(config, "the imported config")  # Refuses a queue name that `apply` would refuse later.
    click.echo(config, nl=False)
    for warning in warnings:
        click.echo(f"warning: {one_line(warning)}", err=True)


def _host_zone() -> str:
    try:
        return canonical_zone(get_localzone_name() or "UTC")
    except (LookupError, ValueError, OSError):
        raise InvalidInput("cannot tell this host's time zone; name it, as in --timezone Asia/Tokyo") from None
