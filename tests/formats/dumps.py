"""Reading the dumps that make_dump.py wrote."""

import json
from collections import defaultdict
from pathlib import Path

from tests.harness.redis_values import write_values


class Dump:
    def __init__(self, format):
        self.folder = Path(__file__).with_name(f"format-{format}")
        names = json.loads((self.folder / "names.json").read_text())
        self.api_key, self.ids = names["api_key"], names["ids"]

    def kafka_records(self):
        topics = defaultdict(list)
        for row in self._rows("kafka.jsonl"):
            topics[row["topic"]].append(_as_bytes(row["value"]))
        return topics

    async def load_redis(self, store):
        """Replace all that the store's namespace holds."""
        rows = [row | {"key": f"{store.settings.namespace}:{row['key']}"} for row in self._rows("redis.jsonl")]
        await write_values(store, [(row["key"], row["type"], _as_bytes(row["value"])) for row in rows])
        for row in rows:
            if row["ttl_ms"] > 0:
                await store.shards.redis.pexpire(row["key"], row["ttl_ms"])

    def _rows(self, name):
        return map(json.loads, (self.folder / name).read_text().splitlines())


def _as_bytes(value):
    return [_as_bytes(each) for each in value] if isinstance(value, list) else value.encode("latin-1")
