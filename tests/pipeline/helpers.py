from collections import Counter
from datetime import UTC, datetime, timedelta

from tests.harness import PATIENCE, wait_for

LATE_RESCUE_APP = "tests.harness.late_rescue_app:app"


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def starts(cluster, id):
    return [note for note in cluster.ledger() if note.id == id]


def wait_until_completed(cluster, count, seconds=PATIENCE):
    wait_for(lambda: cluster.stats()["completed"] >= count, seconds, f"{count} jobs to complete")


def assert_each_ran_once_and_none_early(cluster, ids):
    notes = cluster.ledger()
    assert Counter(note.id for note in notes) == Counter(ids)
    assert [note for note in notes if note.at < note.due] == []


def wait_until_partitions_are_shared(cluster, executors):
    def is_shared():
        ours = [each for each in cluster.members("executor").values() if cluster.tenant in each["tenants"]]
        readers = [each["partitions"].get(f"{cluster.tenant}/default") for each in ours]
        return len(readers) == executors and all(readers) and sum(map(len, readers)) == cluster.settings.partitions

    wait_for(is_shared, what=f"{executors} executors to share the partitions")


def shard_owners(cluster, role):
    return [shard[role] for shard in cluster.api.get("/cluster").json()["shards"]]


def wait_until_shards_are_shared(cluster, role, copies):
    wait_for(lambda: None not in (owners := shard_owners(cluster, role)) and len(set(owners)) == copies)
