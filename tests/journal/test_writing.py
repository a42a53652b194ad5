"""Writing the journal: acknowledgements, rewrites, and writers or records that go astray."""

import asyncio
import re
from pathlib import Path
from unittest.mock import AsyncMock

import pytest
from confluent_kafka.admin import ConfigResource, ResourceType

from tests.harness.bench import TENANT
from tests.journal.test_rebuild import key_on
from tests.planner.test_matching_jobs import post
from tests.store.backup.test_backup import load, save
from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.journal_topic import JournalTopic
from tickwheel.internal.kafka.topics import Topics
from tickwheel.internal.runtime.journal.discard import discard_journal
from tickwheel.internal.store import Store
from tickwheel.internal.store.journal import gate
from tickwheel.internal.store.redis.scripts import STORE_FOLDER
from tickwheel.internal.store.schedules.names import ScheduleNames
from tickwheel.internal.timing.schedule_spec import validate_schedule
from tickwheel_cli.doctor.journal_checks import check_journal
from tickwheel_planner.api.matching_jobs import cancel_jobs
from tickwheel_planner.attention import judge
from tickwheel_planner.attention.survey import take_survey

NEVER_WAIT = {
    *("backup/restore", "backup/restore_moved", "backup/restore_workflow", "events/read_events"),
    *("cluster/set_queue_mode", "cluster/sign_in", "deletions/forget_tenant", "deletions/remove_counters"),
    *("format/read_header", "format/switch", "journal/compare", "journal/read"),
    *("feeds/announce", "feeds/take", "webhooks/set_tenants"),
    *("journal/start_afresh", "journal/turn_off", "logs/append", "logs/note_refused"),
    *("jobs/claim_delivered", "jobs/claim_direct", "jobs/finish", "jobs/intake_progress", "jobs/step", "jobs/time_out"),
    *("schedules/bind_names", "schedules/plan", "schedules/swap_name"),
    *("waits/wait", "workflows/deliver", "workflows/take_messages", "workflows/take_starters"),
}


def test_each_durable_script_has_been_judged_as_to_whether_its_caller_waits_for_the_journal():
    source = "".join(file.read_text() for file in Path(STORE_FOLDER).rglob("*.py"))

    # A function that may or may not be durable is held in a variable named `run`.
    durable = set(re.findall(r'(?:run_durably[(,]|await run\()\s*"([\w/]+)"', source))

    assert durable == gate.CALLERS_SCRIPTS | NEVER_WAIT


async def test_nothing_is_noted_while_the_journal_is_off(bench):
    await bench.submit(max_lost_leases=0, idempotency_key="once")
    await bench.declare(cron_expression="@every 1s")

    assert len(await bench.run_for(2)) > 1
    assert not [key for key in await bench.redis_keys() if "journal" in key]


async def test_a_write_is_acknowledged_only_once_kafka_has_it(journalled, monkeypatch):
    bench = journalled
    await bench.submit()
    bench.store.shards.journal.holds_acknowledgements = True

    submit = asyncio.create_task(bench.submit("later"))
    done, _ = await asyncio.wait([submit], timeout=0.2)
    assert not done
    await bench.write()
    id = await submit
    assert any(id.encode() in lines for shard in bench.shards for _, lines in bench.frames(shard))

    monkeypatch.setattr(gate, "WAIT_SECONDS", 0.05)
    with pytest.raises(Unavailable, match="the journal did not get this write"):
        await bench.submit()
    bench.clock.advance(4)
    await bench.watch.run_once()
    before = await bench.counts()
    with pytest.raises(Unavailable, match="not reaching the journal"):
        await bench.submit()
    assert await bench.counts() == before
    assert (await check_journal(bench.store)).level == "danger"
    assert len(await bench.run_all()) == 3


async def test_nothing_is_acknowledged_on_the_strength_of_a_schedule_change_that_the_journal_lacks(
    new_journalled, monkeypatch
):
    bench = await new_journalled(shards=2)
    for shard, name in enumerate("ab"):
        await bench.declare(name, cron_expression="@every 1h", key=key_on(shard), overlap="skip")
    await bench.write()
    # The planner that made this rename died before the journal had it, and before it freed the old name.
    stored, edits = await bench.schedule("a"), bench.store.schedule_edits
    with monkeypatch.context() as patch:
        patch.setattr(ScheduleNames, "free", AsyncMock())
        await edits.edit(TENANT, stored, renamed(stored, "c"), "tester")
    bench.store.shards.journal.holds_acknowledgements = True
    monkeypatch.setattr(gate, "WAIT_SECONDS", 0.05)

    with pytest.raises(Unavailable, match="the journal did not get"):
        await bench.declare("c", cron_expression="@every 1h", key=key_on(0), overlap="skip")
    stored = await bench.schedule("b")
    with pytest.raises(Unavailable, match="the journal did not get"):
        await edits.edit(TENANT, stored, renamed(stored, "a"), "tester")
    assert (await bench.schedule("b")).id == stored.id


async def test_a_repeated_bulk_change_that_finds_nothing_to_do_waits_for_the_first(journalled, monkeypatch):
    bench = journalled
    await bench.submit(delay=5)
    await bench.write()
    bench.store.shards.journal.holds_acknowledgements = True
    monkeypatch.setattr(gate, "WAIT_SECONDS", 0.05)

    for _ in range(2):
        with pytest.raises(Unavailable, match="the journal did not get"):
            await post(bench, cancel_jobs, queue_name="default")
    await bench.write()

    assert (await post(bench, cancel_jobs, queue_name="default")).cancelled_count == 0


def renamed(stored, name):
    return validate_schedule(stored.spec.stored_fields() | {"name": name})


async def test_a_write_that_redis_loses_while_it_waits_is_not_acknowledged(journalled):
    bench = journalled
    await bench.submit()
    await bench.write()
    copy, bench.store.shards.journal.holds_acknowledgements = await bench.copy(), True

    submit = asyncio.create_task(bench.submit())
    await asyncio.wait([submit], timeout=0.03)
    await bench.put_back(copy)

    with pytest.raises(Unavailable):
        await submit


async def test_the_journal_shrinks_to_what_is_unfinished_and_kafka_keeps_that_for_ever(new_journalled, clock):
    bench = await new_journalled(shards=1)
    far_off = await bench.submit(delay=10 * 365 * 86_400)
    await bench.submit_many([{"payload": "x" * 100}] * 2000)
    await bench.write()
    assert len(await bench.run_all()) == 2000
    await bench.write()
    assert sum(len(lines) for _, lines in bench.frames()) > 200_000

    clock.advance(60)
    await bench.write()

    assert sum(len(lines) for _, lines in bench.frames()) < 2000
    admin = Topics(bench.store.settings).admin
    [asked] = admin.describe_configs([ConfigResource(ResourceType.TOPIC, bench.topic.name)]).values()
    assert [asked.result()[name].value for name in ("retention.ms", "retention.bytes")] == ["-1", "-1"]
    await bench.erase()
    assert (await bench.rebuild()).warnings == []
    assert await bench.statuses(far_off) == ["scheduled"]


async def test_a_writer_that_wakes_after_it_was_replaced_undoes_nothing(new_journalled, monkeypatch):
    bench, append = await new_journalled(shards=1), JournalTopic.append
    cancelled, kept = await bench.submit(), await bench.submit()
    frozen, bench.writer = bench.writer, bench.new_writer()

    async def append_late(*arguments):
        monkeypatch.undo()
        await bench.cancel(cancelled)
        await bench.write()
        return await append(*arguments)

    monkeypatch.setattr(JournalTopic, "append", append_late)
    await frozen.write_shard(0)
    await bench.erase()

    assert (await bench.rebuild()).warnings == []
    assert [sent.id for sent in await bench.run_all()] == [kept]


async def test_records_that_kafka_has_lost_are_reported_or_written_again(new_journalled):
    bench = await new_journalled(shards=1, journal=True)
    ids = [await bench.submit(delay=5)]
    await bench.write()
    bench.topic.delete_before({0: bench.topic.offsets()[0].stop})
    assert "not complete" in (await check_journal(bench.store)).found

    bench.writer = bench.new_writer()
    await bench.write()
    assert (await check_journal(bench.store)).level == "ok"
    await bench.erase()
    doctors_store = Store(bench.store.settings)
    assert "run `tickwheel rebuild`" in (await check_journal(doctors_store)).found
    await doctors_store.close()
    assert (await bench.rebuild()).warnings == []
    assert await bench.statuses(*ids) == ["scheduled"]

    await bench.write()
    bench.topic.delete_before({0: bench.topic.offsets()[0].stop - 1})
    await bench.erase()
    [warning] = (await bench.rebuild()).warnings
    assert "lacks records that Kafka had confirmed" in warning


async def test_a_restore_starts_the_journal_again_and_a_discard_ends_it(journalled, new_journalled, tmp_path):
    bench = journalled
    saved = await bench.submit(delay=5)
    await save(bench, tmp_path / "backup")
    await bench.submit(delay=5)
    await bench.write()

    bench.store.shards.journal.known.clear()
    await load(bench, tmp_path / "backup", replace=True)
    await bench.turn_on()
    await bench.erase()
    assert (await bench.rebuild()).counts["job"] == 1
    assert await bench.statuses(saved) == ["scheduled"]

    await bench.erase()
    await bench.watch.run_once()
    await discard_journal(bench.store, bench.topic, settling_seconds=0)
    fresh = await new_journalled(namespace=bench.store.settings.namespace)
    assert (await check_journal(fresh.store)).level == "ok"
    assert await fresh.run_for(6) == []


async def test_the_attention_list_and_doctor_say_what_is_wrong_with_the_journal(new_journalled):
    bench = await new_journalled(is_on=False)
    Topics(bench.store.settings).ensure_blocking(bench.topic.name, 86_400_000)

    async def kafka_is_well():
        return None

    async def kinds():
        found = judge(await take_survey(bench.store, kafka_is_well, None)).problems
        return [each.kind for each in found if re.search("journal|rebuild|redis", each.kind)]

    while not bench.store.shards.journal.known:  # a new topic has no leader for a moment
        await bench.watch.run_once()
    assert await kinds() == ["journal_incomplete"]
    await bench.write()
    assert await kinds() == []
    assert "retention.ms=86400000" in (await check_journal(bench.store)).found
    await bench.submit(key=key_on(0))
    bench.clock.advance(4)
    assert await kinds() == ["journal_stalled"]
    await bench.erase([0])
    await bench.watch.run_once()
    assert await kinds() == ["needs_rebuild"]
