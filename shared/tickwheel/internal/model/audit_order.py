"""The order of the audit log's records."""

from collections.abc import Mapping
from typing import Any


def event_order(record: Mapping[str, Any]) -> tuple[str, list[int]]:
    """By time, which is text of one width. Within a millisecond, a shard's event ids rise as its events happened."""
    return record["at"], [int(number) for number in record["event_id"].split("-")]
