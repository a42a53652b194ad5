"""Log lines and progress in the store: their bounds, their fence, and their end."""

import asyncio
import random
import re

import pytest

from tests.harness.bench import LEASE_MS, TENANT
from tests.harness.logs import Writer, log_keys, messages
from tests.store.machine.layout import read_shards
from tickwheel.errors import SetupError
from tickwheel.internal.model.attempt_log import BYTES_BESIDE, AttemptLog
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store.backup.export import read_records

AT_ONCE = {"kind": "fixed", "delay_seconds": 0}
NOTE = re.compile(r"\[([\d,]+) lines? (?:was|were) dropped here, ")


async def start(bench, **fields):
    id = await bench.submit(**fields)
    [sent] = await bench.start()
    return id, sent, Writer(bench, sent)


def size_of(lines):
    return sum(len(line.message) + BYTES_BESIDE for line in lines)


def kept_of(lines, said, after=0):
    """Check that each line above `after` is there in its place, or is counted by a note. Returns those kept."""
    kept = []
    for line in lines:
        if note := NOTE.match(line.message):
            after += int(note[1].replace(",", ""))
        else:
            assert (line.attempt, line.message) == said[after]
            after += 1
            kept.append(line)
        assert line.number == after
    assert after == len(said)
    return kept


@pytest.mark.parametrize("seed", range(8))
async def test_every_line_is_kept_once_or_counted_whatever_is_repeated_or_held_up(new_bench, seed):
    most, dice, said, followed = 4000, random.Random(seed), [], []
    bench = await new_bench(max_log_bytes=most)
    id = await bench.submit(max_retries=100, backoff=AT_ONCE)
    for attempt in range(1, 13):
        [sent] = await bench.start()
        writer, first = Writer(bench, sent), len(said)
        for _ in range(dice.choice([1, 3, 25])):
            lines = [f"{len(said) + n}" + "x" * dice.choice([0, 9, 300]) for n in range(dice.choice([1, 2, 30]))]
            said += [(attempt, line) for line in lines]
            writer.say(*lines)
            assert sum(chunk.size for chunk in writer.log._chunks) <= most, "an outage takes no more memory"
            if dice.random() < 0.6:
                await writer.send(is_reply_lost=dice.random() < 0.3)
                followed += await bench.store.logs.read(id, after=followed[-1].number if followed else 0)
        await writer.send()
        await bench.fail(sent)

        kept = kept_of(await bench.store.logs.read(id), said)
        own = [line for line in kept if line.attempt == attempt]
        assert size_of(own) <= most and size_of(kept) <= 4 * most
        assert (own[0].number, own[-1].number) == (first + 1, len(said)), "the opening and the end both stay"
        if sum(len(line) + BYTES_BESIDE for _, line in said[first:]) <= most:
            assert len(own) == len(said) - first
        else:
            assert size_of(own) > most * 0.7
        tail = dice.randrange(len(said))
        kept_of(await bench.store.logs.read(id, tail=tail), said, after=len(said) - tail)
    kept_of(followed + await bench.store.logs.read(id, after=followed[-1].number), said)


async def test_a_long_line_loses_its_middle_and_no_character_is_split(bench):
    id, _, writer = await start(bench)
    await writer.send("a" + "é" * 50_000 + "z")

    [line] = await messages(bench, id)

    head, dropped, end = re.fullmatch(r"(aé+) \[(\d+) bytes were dropped\] (é+z)", line).groups()
    assert len(line.encode()) <= 16_384 and len((head + end).encode()) + int(dropped) == 100_002


async def test_an_attempt_that_has_lost_its_lease_stores_nothing(bench, clock):
    id, _, stalled = await start(bench)
    await stalled.send("in time", progress=0.1)
    clock.advance(ms=LEASE_MS)
    await bench.reclaim()
    [sent] = await bench.start()

    await stalled.send("too late", progress=0.9)
    await (current := Writer(bench, sent)).send("again")
    await bench.finish(sent)
    await current.send("after the end", progress=1)

    assert [(line.attempt, line.message) for line in await bench.store.logs.read(id)] == [(1, "in time"), (2, "again")]
    assert (await bench.job(id)).progress.fraction == 0.1


async def test_a_full_redis_takes_no_lines_and_says_how_many_it_refused(new_bench, own_redis):
    bench = await new_bench(redis_url=own_redis.url)
    id, sent, writer = await start(bench)
    await writer.send("before")
    own_redis.command("CONFIG", "SET", "maxmemory", 1)
    await writer.send("one", "two")
    await writer.send("three", progress=0.5)
    refused = ["before", "[3 lines were dropped here, because Redis was full]"]
    assert (await messages(bench, id), (await bench.job(id)).progress.fraction) == (refused, 0.5)

    own_redis.command("CONFIG", "SET", "maxmemory", 0)
    await writer.send("after")
    assert await bench.finish(sent) is None
    assert await messages(bench, id) == [*refused, "after"]


@pytest.mark.parametrize("way", ["retention", "purge", "queue", "tenant"])
async def test_lines_and_progress_go_with_their_job(bench, clock, way, monkeypatch):
    for deletion in (bench.store.queue_deletion, bench.store.tenant_deletion):
        monkeypatch.setattr(deletion, "_wait", lambda seconds: asyncio.sleep(0, clock.advance(seconds)))
    tenant = "other" if way == "tenant" else TENANT
    if way == "tenant":
        await bench.store.tenants.create(tenant, {}, "tester")
    id, sent, writer = await start(bench, tenant=tenant, max_retries=0)
    await writer.send("a line", progress=1)
    await (bench.finish(sent) if way == "retention" else bench.fail(sent))
    assert await log_keys(bench) == {f"lines:{id}", "log-heads"}
    for shard in await read_shards(bench.store):
        shard.check()

    clock.advance(2 * 86_400)
    if way == "retention":
        await bench.purge()
    elif way == "purge":
        await bench.store.jobs.act_on_dead_letters(tenant, [id], "purge", "tester")
    elif way == "queue":
        await bench.store.queue_deletion.delete(sent.queue_id, "tester", delete_jobs=True)
    else:
        await bench.store.tenant_deletion.delete(tenant, "tester", delete_jobs=True)

    assert await log_keys(bench) == set()


async def test_a_backup_leaves_them_out(bench):
    id, sent, writer = await start(bench, max_retries=0)
    await writer.send("a private line", progress=0.123)
    await bench.fail(sent)

    [saved] = [record async for record in read_records(bench.store, bench.shards, []) if record["kind"] == "job"]

    assert saved["id"] == id and "private" not in str(saved) and "marks" not in saved


def test_a_limit_of_0_keeps_no_lines_and_a_huge_one_is_refused():
    log = AttemptLog(Settings.from_env({"TICKWHEEL_MAX_LOG_BYTES": "0"}).max_log_bytes)
    log.add(0, "info", [b"a line"])
    assert log.unsent() == ([], None)
    with pytest.raises(SetupError, match="TICKWHEEL_MAX_LOG_BYTES must be at most 4194304"):
        Settings(max_log_bytes=10**9)
