"""Lists and counts agree with the jobs themselves."""

import random
from collections import Counter

from redis.crc import key_slot

from tests.harness.bench import TENANT
from tickwheel.internal.store.ids import shard_of, shard_prefix
from tickwheel.internal.store.queries.listing import INDEXES_OF_STATUS


async def test_pages_and_counts_match_the_jobs_in_a_random_mix(new_bench, clock):
    bench, chance, ids = await new_bench(shards=3), random.Random(1), []
    for _ in range(12):
        ids += await bench.submit_many(
            {
                "queue_name": chance.choice("ab"),
                "scheduled_at": clock.text(chance.choice([0, 0, 0.05, chance.uniform(0, 90), 500])),
                "key": chance.choice([None, None, f"k{chance.randrange(5)}"]),
                "max_retries": 0,
            }
            for _ in range(40)
        )
        await bench.cancel(ids[-1])
        clock.advance(ms=chance.choice([1, 3000]))
        for sent in await bench.dispatch():
            if chance.random() < 0.7 and await bench.claim(sent) is None and chance.random() < 0.8:
                await chance.choice([bench.finish, bench.fail])(sent)

    queue_ids, statuses = [f"{TENANT}/a", f"{TENANT}/b"], dict(zip(ids, await bench.statuses(*ids), strict=True))
    counts = await bench.counts()
    assert len(set(statuses.values())) == 6
    for status, indexes in INDEXES_OF_STATUS.items():
        assert getattr(counts, status) == Counter(statuses.values())[status]
        listed, has_more = [], True
        while has_more:
            page, has_more = await bench.store.listing.page(queue_ids, indexes, len(listed), 37)
            listed += page
        assert sorted(listed) == sorted(id for id in ids if statuses[id] == status)
        positions = [each async for each in bench.store.listing.newest(queue_ids, indexes)]
        assert positions == sorted(positions, reverse=True)
        for place in range(0, len(positions), 11):
            rest = [each async for each in bench.store.listing.newest(queue_ids, indexes, positions[place])]
            assert rest == positions[place + 1 :]
            before = bench.store.listing.newest(queue_ids, indexes, positions[place], ascending=True)
            assert [each async for each in before] == positions[:place][::-1]
        assert [each async for each in bench.store.listing.newest(queue_ids, indexes, ascending=True)] == positions[
            ::-1
        ]


async def test_a_walk_misses_no_job_when_those_that_it_has_passed_end(bench):
    ids, walked = await bench.submit_many([{"scheduled_at": bench.clock.text(60)}] * 100), []
    async for _, id in bench.store.listing.newest([f"{TENANT}/default"], ["wheel"]):
        walked.append(id)
        await bench.cancel(id)
    assert walked == sorted(ids, reverse=True)


async def test_more_running_jobs_than_one_step_reads_are_all_listed(bench):
    ids = await bench.submit_many([{}] * 700)
    await bench.dispatch()
    await bench.take(limit=500)
    assert await bench.store.listing.page([f"{TENANT}/default"], ["leased"], 0, 700) == (sorted(ids)[::-1], False)


async def test_one_tenants_keyless_jobs_spread_evenly_in_runs(new_bench):
    bench = await new_bench(shards=4)
    shards = list(map(shard_of, await bench.submit_many([{}] * 4000)))
    assert Counter(shards) == dict.fromkeys(range(4), 1000)
    assert len(set(shards[:500])) == 1


def test_shards_spread_evenly_over_the_primaries_of_a_cluster():
    thirds = Counter(key_slot(shard_prefix("ns", shard, 16).encode()) * 3 // 16_384 for shard in range(16))
    assert sorted(thirds.values()) == [5, 5, 6]
