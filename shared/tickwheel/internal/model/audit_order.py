"""The order of the audit log's records."""

from collections.abc import Mapping
from typing import Any


def event_order(record: Mapping[str, Any]) -> tuple[str, list[int]]:
    """Return a key that sorts by time, and then by event id.

    Times are text of one width. Within a millisecond, a shard's event ids rise in the order of its events.
    """
    return record["at"], [int(number) for number in record["event_id"].split("-")]
