"""Finding what a shard that is behind its journal has all the same, so that a rebuild overwrites nothing newer."""

from collections.abc import Sequence
from typing import Any

from tickwheel.internal.kafka.journal_topic import Frame
from tickwheel.internal.model.fields import DEFAULT_TENANT
from tickwheel.internal.runtime.journal.replay import Replay
from tickwheel.internal.store import Store
from tickwheel.internal.store.backup.records import Record
from tickwheel.internal.store.ids import created_ms, shard_of

_IDS_AT_ONCE = 1000


def shard_of_record(record: Any) -> int:
    shard: int = shard_of(record["id"]) if "id" in record else record.get("shard", 0)
    return shard


async def find_newer(store: Store, shard: int, held: Sequence[Record], last: Frame, journal: Replay) -> list[Any]:
    """Return the journal's entries for what has happened on the shard since `last`. `held` has the shard's records.

    A journal that is not complete cannot show that something is gone by leaving it out.
    """
    contents, is_complete = journal.contents, last.is_complete and not journal.gaps
    newer_schedules = {each["id"] for each in held if each["kind"] == "schedule" and each["updated_ms"] > last.position}

    def is_newer(record: Record) -> bool:
        if record["kind"] == "job" and "occurrence" in record.get("marks", ()) and "schedule" in record:
            # The journal's schedule will make its own occurrences again.
            return record["schedule"]["id"] in newer_schedules
        return _changed_ms(record) > last.position

    entries: list[Any] = [each for each in held if is_newer(each) or not (is_complete or contents.mentions(each))]
    ids = contents.job_ids()
    for at in range(0, len(ids), _IDS_AT_ONCE):
        some = ids[at : at + _IDS_AT_ONCE]
        if ended := await store.shards.run("journal/ended_since", shard, ids=some, after=last.position):
            entries.append({"kind": "gone", "of": "job", "names": [id.decode() for id in ended]})
    return entries


def _changed_ms(record: Any) -> int:
    """Return when a record last changed, as far as it shows. What a service makes by itself has no time."""
    match record["kind"]:
        case "job" | "workflow":
            events = (event["at_ms"] for event in record.get("events", ()))
            return max(created_ms(record["id"]), record.get("ended_ms") or 0, *events)
        case "schedule":
            return int(record["updated_ms"])
        case "idempotency_key":
            return created_ms(record["job_id"])
        case "queue":
            return int(record["fields"]["updated_ms"]) if record["fields"]["version"] else 0
        case "tenant" if record["name"] == DEFAULT_TENANT:
            return 0
        case _:
            return int(record.get("fields", {}).get("created_ms", 0))
