"""`tickwheel signal`."""

import click

from tickwheel_cli.connection import connect
from tickwheel_cli.options import json_option, json_value
from tickwheel_cli.output import counted, print_outcome


@click.command()
@click.argument("words", metavar="[JOB_ID] NAME [VALUE]", nargs=-1)
@click.option("--key", metavar="KEY", help="In place of JOB_ID: signal each unfinished job of this key.")
@json_option
def signal(words: tuple[str, ...], key: str | None, as_json: bool) -> None:
    """Send the signal that a job's handler waits for.

    VALUE is JSON, or - to read that from stdin. For example: tickwheel signal --key invoice:17 paid '{"cents": 900}'

    With --key, it exits 1 if the key has no unfinished job.
    """
    words = words if key is None else (key, *words)
    if len(words) not in (2, 3):
        raise click.UsageError("give JOB_ID NAME [VALUE], or --key KEY NAME [VALUE]")
    target, name, value = words[0], words[1], json_value(words[2]) if words[2:] else None
    if key is None:
        reply = connect().signal(target, name, value)
        repeat = f"{target} already has a signal named {name}, and the first one counts."
        print_outcome(as_json, reply, f"Sent {name} to {target}." if reply.created else repeat)
        return
    reply = connect().signal_key(key, name, value)
    sent = f"Sent {name} to {counted(len(reply.job_ids), 'job')}."
    print_outcome(as_json, reply, sent if reply.job_ids else f"The key {key} has no unfinished job.")
    if not reply.job_ids:
        raise click.exceptions.Exit(1)
