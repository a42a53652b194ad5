"""Reading the dumps that make_dump.py wrote."""

import gzip
import json
from collections import defaultdict
from pathlib import Path

from confluent_kafka import Producer

from tests.harness import PATIENCE
from tests.harness.redis_values import write_values
from tickwheel.internal.kafka.topics import FOR_EVER, Topics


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

    async def load_kafka(self, settings):
        """Put each record back in its partition. The topics are new, so it gets its old offset too."""
        producer = Producer({"bootstrap.servers": settings.kafka_bootstrap, "max.in.flight": 1})
        for topic in self.kafka_records():
            await Topics(settings).ensure(f"{settings.namespace}.{topic}", FOR_EVER)
        for row in self._rows("kafka.jsonl"):
            topic = f"{settings.namespace}.{row['topic']}"
            producer.produce(topic, _as_bytes(row["value"]), _as_bytes(row["key"]), row["partition"])
            assert producer.flush(PATIENCE) == 0

    async def load_redis(self, store):
        """Replace all that the store's namespace holds."""
        rows = [row | {"key": f"{store.settings.namespace}:{row['key']}"} for row in self._rows("redis.jsonl")]
        await write_values(store, [(row["key"], row["type"], _as_bytes(row["value"])) for row in rows])
        for row in rows:
            if row["ttl_ms"] > 0:
                await store.shards.redis.pexpire(row["key"], row["ttl_ms"])

    def read(self, name):
        path = self.folder / name
        return path.read_bytes() if path.exists() else gzip.decompress(path.with_suffix(".jsonl.gz").read_bytes())

    def _rows(self, name):
        return map(json.loads, self.read(name).splitlines())


def _as_bytes(value):
    return [_as_bytes(each) for each in value] if isinstance(value, list) else value.encode("latin-1")
