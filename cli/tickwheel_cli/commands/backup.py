"""`tickwheel backup` and `tickwheel restore`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tickwheel import Conflict, InvalidInput, TickwheelError
from tickwheel_cli.output import counted, say, warn

if TYPE_CHECKING:
    from tickwheel.internal.model.settings import Settings

_NOUNS = {
    "schedule": "schedule",
    "job": "unfinished job",
    "dead_letter": "dead letter",
    "workflow": "workflow",
    "webhook": "outgoing webhook",
    "queue": "queue",
    "tenant": "tenant",
    "api_key": "API key",
}


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
def backup(file: Path) -> None:
    """Save schedules, unfinished jobs, dead letters, workflows, queues and tenants to FILE.

    It reads Redis itself, so it needs the services' settings. They may be running.
    """
    import asyncio

    from tickwheel.internal.runtime.environment import load_settings
    from tickwheel.internal.store.backup.export import back_up

    if str(file) == "-":
        raise click.UsageError("FILE must be a file, not standard output.")
    summary = asyncio.run(back_up(load_settings(), file))
    warn(summary.warnings)
    say(f"Saved {describe_counts(summary.counts)} from {counted(summary.shards, 'shard')} to {file}.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="First delete all that the namespace holds in Redis.")
@click.option(
    "--data-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Restore into the `tickwheel up` that has this folder.  [default: a running one's, or .tickwheel]",
)
def restore(file: Path, replace: bool, data_dir: Path | None) -> None:
    """Load a backup into Redis, with as many shards as TICKWHEEL_SHARDS says.

    Stop every service first, unless `tickwheel up` runs them. If another shard count changes any ids, they are
    listed in FILE.ids.csv.
    """
    import asyncio
    from collections import Counter
    from contextlib import ExitStack

    from tickwheel.internal.store import Store
    from tickwheel.internal.store.backup.file import Reader, replacing
    from tickwheel.internal.store.backup.restore import check_backup
    from tickwheel.internal.store.backup.restore import restore as write_backup
    from tickwheel_cli.local.up.restoring import RestoreTarget

    id_map, changed = file.with_name(f"{file.name}.ids.csv"), 0

    async def load(reader: Reader) -> Counter[str]:
        store = Store(settings)
        try:
            return await write_backup(store, reader, replace=replace)
        except TickwheelError as error:
            if error.status >= 500:
                error.add_note("The restore did not finish. Mend the cause and run it again.")
            raise
        finally:
            await store.close()

    with ExitStack() as stack:
        try:
            reader = Reader(stack.enter_context(file.open("rb")), str(file))
        except OSError as error:
            raise InvalidInput(f"cannot read {file}: {error.strerror}") from None
        target = RestoreTarget(data_dir)
        settings = target.settings
        for row in check_backup(reader, settings.namespace, settings.shards):
            if not changed:
                ids = stack.enter_context(replacing(id_map))
                ids.write(b"kind,old_id,new_id\n")
            ids.write(",".join(row).encode() + b"\n")
            changed += 1
        if settings.journal and settings.kafka_bootstrap and not replace:
            _refuse_if_journalled(settings)
        stack.enter_context(target.without_services(replacing=replace))
        counts = asyncio.run(load(reader))
    shards = counted(settings.shards, "shard")
    say(f"Restored {describe_counts(counts)} as of {reader.header['created_at']}, into {shards}.")
    if left_out := counts["moved_left_out"]:
        namespace = reader.header["namespace"]
        warning = (
            f"the topic {namespace}.dead has {counted(left_out, 'dead letter')} that cannot be found by id here; "
            f"for that, restore into the namespace {namespace!r} with {counted(reader.header['shards'], 'shard')}"
        )
        warn([warning])
    if changed:
        say(
            f"The backup had {counted(reader.header['shards'], 'shard')}, so {counted(changed, 'id')} changed: {id_map}"
        )


def _refuse_if_journalled(settings: "Settings") -> None:
    from tickwheel.internal.kafka.journal_topic import JournalTopic

    if JournalTopic(settings).last_frames():
        raise Conflict(
            f"the namespace {settings.namespace!r} has a journal, which a restore would replace; "
            "run `tickwheel rebuild` to get back what that has, or give --replace"
        )


def describe_counts(counts: Mapping[str, int]) -> str:
    kinds = [kind for kind in _NOUNS if kind not in ("workflow", "webhook") or counts.get(kind)]
    *most, last = (counted(counts.get(kind, 0), _NOUNS[kind]) for kind in kinds)
    return f"{', '.join(most)} and {last}"
