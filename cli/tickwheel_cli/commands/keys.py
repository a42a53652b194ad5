"""`tickwheel keys`."""

import click
from click.core import ParameterSource

from tickwheel import NotFound
from tickwheel.replies import KeyInfo
from tickwheel_cli.connection import connect
from tickwheel_cli.options import json_option, page_options, read_page
from tickwheel_cli.output import print_json, print_list, print_table, say

_WAITERS, _MOST_WAITERS = 100, 1000


@click.command()
@click.argument("key", required=False)
@click.option("-q", "--text", "q", metavar="TEXT", help="List only the keys that have each of these words.")
@click.option("--sort", type=click.Choice(["name", "most_waiting", "longest_held"]), help="The order of the list.")
@page_options
@json_option
def keys(key: str | None, q: str | None, sort: str | None, limit: int, offset: int, as_json: bool) -> None:
    """Show who holds a key, since when, and who waits.

    With no KEY, list the keys that are held. These are the keys that keep jobs apart; for API keys, see `tenants`.
    """
    if key is None:
        _print_held(read_page(connect().list_keys, limit, offset, q=q, sort=sort), as_json, bool(q or offset))
        return
    if q or sort:
        raise click.UsageError("--text and --sort are for the list of keys; leave out KEY")
    is_limit_given = click.get_current_context().get_parameter_source("limit") != ParameterSource.DEFAULT
    try:
        found = connect().get_key(key, limit=min(limit, _MOST_WAITERS) if is_limit_given else _WAITERS, offset=offset)
    except NotFound:
        found = KeyInfo(key=key, holders=[], waiters=[], waiter_count=0)
    if as_json:
        print_json(found)
    else:
        _print_holders_and_waiters(found, offset)


def _print_held(found: list[KeyInfo], as_json: bool, is_filtered: bool) -> None:
    rows = (
        [each.key, *holder, each.waiter_count]
        for each in found
        for holder in [[job.job_id, job.type, job.worker, job.since] for job in each.holders] or [[None] * 4]
    )
    when_empty = "No held key matches." if is_filtered else "No key is held."
    print_list(as_json, found, ["key", "held by", "type", "worker", "since", "waiting"], rows, when_empty)


def _print_holders_and_waiters(key: KeyInfo, offset: int) -> None:
    if not (key.holders or key.waiter_count):
        say(f"{key.key} is free: no job holds it or waits for it.")
        return
    holders = [["holds", job.job_id, job.type, job.status, job.worker, job.since] for job in key.holders]
    waiters = [["waits", job.job_id, job.type, None, None, job.since] for job in key.waiters]
    print_table(["role", "job", "type", "status", "worker", "since"], [*holders, *waiters])
    if (reached := offset + len(key.waiters)) < key.waiter_count:
        say(f"and {key.waiter_count - reached:,} more waiting: go on with --offset {reached}")
