"""The options that pick jobs, and changing all the jobs that they pick."""

import sys
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

import click

from tickwheel.replies import Reply
from tickwheel_cli.options import Command, age_or_moment, together
from tickwheel_cli.output import counted, print_outcome

STATUSES = ("scheduled", "pending", "processing", "completed", "deadletter", "cancelled", "skipped")
_STATUS_FILTERS = (*STATUSES, "retrying")
_ALSO_CALLED = {"failed": "deadletter", "running": "processing", "done": "completed", "queued": "pending"}


def _statuses(text: str) -> str:
    for word in text.split(","):
        if word not in _STATUS_FILTERS:
            nearest = _ALSO_CALLED.get(word) or next(iter(get_close_matches(word.lower(), _STATUS_FILTERS)), None)
            advice = f"did you mean {nearest}?" if nearest else f"choose from {', '.join(_STATUS_FILTERS)}"
            raise click.BadParameter(f"{word!r} is not a status; {advice}")
    return text


def dead_letter_filters(command: Command) -> Command:
    """Each option is passed to the command under the name that the client takes."""
    return together(
        click.option("--queue", "queue_name", metavar="Q", help="Only this queue's."),
        click.option("--type", metavar="TYPE", help="Only those of this type."),
        click.option("--key", metavar="KEY", help="Only those with this key."),
        click.option(
            "--tag", metavar="TAG", multiple=True, help="Only those with this tag, as urgent or customer:4711."
        ),
        click.option("--schedule", metavar="NAME", help="Only those that this schedule made."),
        click.option("-q", "--text", "q", metavar="TEXT", help="Text in the id, type, either key or last error."),
        click.option("--created-after", type=age_or_moment, metavar="TIME", help="A time, or an age such as 2h."),
        click.option("--created-before", type=age_or_moment, metavar="TIME", help="A time, or an age such as 7d."),
    )(command)


def job_filters(command: Command) -> Command:
    help = f"{', '.join(STATUSES)}; or retrying, for those that await a retry."
    status = click.option("--status", type=_statuses, metavar="S[,S]", multiple=True, help=help)
    return status(dead_letter_filters(command))


def order_option(command: Command) -> Command:
    return click.option("--oldest-first", "order_dir", flag_value="asc", default=None, help="Reverse the order.")(
        command
    )


def matching_options(command: Command) -> Command:
    return together(
        job_filters,
        click.option("--dry-run", is_flag=True, help="Count the jobs that match, and change none."),
        click.option("--yes", "-y", is_flag=True, help="Do not ask first."),
    )(command)


def given_filters(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value != ()}


def check_choice(job_id: str | None, dry_run: bool, options: dict[str, Any]) -> None:
    if job_id is None and not given_filters(options):
        raise click.UsageError("say which: an id, or a filter such as --tag, --key, --type or --queue")
    if job_id is not None and (dry_run or given_filters(options)):
        raise click.UsageError("an id takes no filter and no --dry-run")


def change_matching(
    change: Callable[..., Reply],
    counted_as: str,
    verbs: tuple[str, str],
    dry_run: bool,
    yes: bool,
    as_json: bool,
    options: dict[str, Any],
) -> None:
    """Count the matching jobs, ask at a terminal, and change them. `verbs` are as in ("Cancel", "Cancelled")."""
    filters = given_filters(options)
    found = change(dry_run=True, **filters)
    jobs = counted(found[counted_as], "job")
    if dry_run or not found[counted_as]:
        print_outcome(
            as_json,
            found,
            f"Would {verbs[0].lower()} {jobs}." if dry_run else f"There is no matching job to {verbs[0].lower()}.",
        )
        return
    if not yes and sys.stdin.isatty():
        click.confirm(f"{verbs[0]} {jobs}?", abort=True, err=True)
        # Jobs that came while the question was open were not agreed to.
        filters["created_before"] = min(filters.get("created_before", found["began_at"]), found["began_at"])
    with click.progressbar(
        length=found[counted_as], label=verbs[0], show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty()
    ) as bar:
        done = change(on_progress=lambda count: bar.update(count - bar.pos), **filters)
    print_outcome(as_json, done, f"{verbs[1]} {counted(done[counted_as], 'job')}.")
