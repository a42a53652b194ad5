"""Writes the dump of the current format: `python -m tests.formats.make_dump`.

A released format's dump is never made again. It stands for the data that users have.
Bytes are stored as Latin-1 text.
"""

import asyncio
import json
import tempfile
from pathlib import Path

from tests.formats.scene import SCENE_MS, SETTINGS, Scene
from tests.harness.bench import Bench, Clock
from tests.harness.redis_values import read_values
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store import Store
from tickwheel.internal.store.backup.export import back_up
from tickwheel.internal.store.cluster.members import NEWEST_FORMAT
from tickwheel_cli.local import RedisServer

INTAKE = [
    {"job": {"type": "echo", "payload": "from the intake", "key": "k"}, "tenant": "billing"},
    {"schedule": {"name": "published", "type": "echo", "cron_expression": "@daily", "starts_at": "2200-01-01T00:00Z"}},
    {"delete_schedule": "damaged"},
]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row, default=lambda raw: raw.decode("latin-1")) + "\n" for row in rows))


async def new_store(settings):
    clock = Clock()
    clock.ms = SCENE_MS
    store = Store(settings, clock)
    store.shards.writes.place = 0  # the header ends at the last counter in use
    await store.open()
    return store, clock


async def write_store(store, clock, folder):
    folder.mkdir(exist_ok=True)
    keys = [
        {"key": key.partition(":")[2], "type": kind, "ttl_ms": await store.shards.redis.pttl(key), "value": value}
        for key, kind, value in sorted(await read_values(store))
    ]
    write_lines(folder / "redis.jsonl", keys)
    await back_up(store.settings, folder / "backup.jsonl", clock)


async def make_dump(redis_url, folder):
    store, clock = await new_store(Settings(redis_url=redis_url, **SETTINGS))
    scene = await Scene(Bench(store, clock)).set(uses_format_2=True)
    scene.topics["intake"] = [(None, json.dumps(record)) for record in INTAKE]

    await write_store(store, clock, folder)
    records = (
        {"topic": topic, "key": key, "value": value} for topic, all in scene.topics.items() for key, value in all
    )
    write_lines(folder / "kafka.jsonl", records)
    (folder / "names.json").write_text(json.dumps({"api_key": scene.api_key, "ids": scene.ids}, indent=2) + "\n")
    await store.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, RedisServer(directory) as server:
        asyncio.run(make_dump(server.url, Path(__file__).with_name(f"format-{NEWEST_FORMAT}")))
