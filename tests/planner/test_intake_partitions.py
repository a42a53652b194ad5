"""What the intake decides for partitions that it follows side by side. These tests need no Kafka."""

import asyncio
from types import SimpleNamespace

import pytest

from tickwheel.internal.store.jobs.intake_progress import Progress
from tickwheel_planner.admission import Admission
from tickwheel_planner.intake import Intake
from tickwheel_planner.intake_records import IntakeRecords


def message(offset=8, epoch=3, ms=5000):
    return SimpleNamespace(
        offset=lambda: offset, leader_epoch=lambda: epoch, timestamp=lambda: (1, ms), value=lambda: b'{"job": {}}'
    )


async def test_partitions_together_keep_to_a_tenants_cap(bench, monkeypatch):
    submit = bench.store.submission.submit_from_intake

    async def submit_slowly(*args):
        await asyncio.sleep(0.05)
        return await submit(*args)

    monkeypatch.setattr(bench.store.submission, "submit_from_intake", submit_slowly)
    await bench.store.tenants.set_quotas("default", {"max_stored_jobs": 5}, "a test")
    records, batch = IntakeRecords(bench.store, Admission(bench.store)), [message(offset) for offset in range(3)]

    refused = await asyncio.gather(*(records.apply(f"topic:{partition}", batch) for partition in range(4)))

    assert sum(map(len, refused)) == 7
    assert (await bench.counts()).unfinished == 5


@pytest.mark.parametrize(
    ("last_applied", "first", "expected"),
    [
        pytest.param((7, 3), message(), True, id="the next record, soon, from the same leader"),
        pytest.param((7, 3), None, False, id="no record"),
        pytest.param(None, message(), False, id="nothing applied here"),
        pytest.param((6, 3), message(), False, id="another planner has read further"),
        pytest.param((7, 3), message(epoch=4), False, id="a new leader"),
        pytest.param((7, None), message(epoch=None), False, id="a broker that gives no epoch"),
        pytest.param((7, 3), message(offset=9), False, id="a gap"),
        pytest.param((7, 3), message(offset=7), False, id="an offset that comes again"),
        pytest.param((7, 3), message(ms=6000), False, id="time enough for a restart"),
        pytest.param((7, 3), message(ms=4999), False, id="an earlier timestamp"),
    ],
)
def test_the_check_for_a_lost_tail_is_skipped_only_where_there_can_be_none(last_applied, first, expected):
    place = "topic", 0
    intake = SimpleNamespace(_last_applied={place: last_applied} if last_applied else {})
    progress = Progress("topic:0", generation=0, start=-1, applied=7, seen=7, fingerprint=1, latest_ms=5000)

    assert Intake._follows_on(intake, place, progress, [(first, set())] if first else []) is expected
