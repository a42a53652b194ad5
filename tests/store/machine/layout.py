"""Works out from the jobs' states what every index of a shard must hold, and compares that with what it does hold."""

import json
import re
from collections import Counter, defaultdict

from tests.harness.redis_values import read_data
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.tags import tag_texts
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.search.terms import term

ID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
HOLDS_KEY, IN_LINE, HAS_EXTRAS, TIMED_OUT, HAS_LINES = 1, 2, 8, 512, 32768
INDEXES = {
    states.BLOCKED: "blocked",
    states.WAITING: "waiting",
    states.THROTTLED: "waiting",
    states.PRIORITIZED: "prioritized",
    states.PARKED: "waiting",
    states.RETURNED: "waiting",
    states.PENDING: "pending",
    states.PROCESSING: "leased",
    states.COMPLETED: "completed",
    states.DEAD: "dead",
    states.CANCELLED: "cancelled",
    states.SKIPPED: "skipped",
}
DERIVED = {*INDEXES.values(), "wheel", "buckets", "due", "wheeled", "shelf", "shelves", "returned", "expiring"}
DERIVED |= {"ranked", "search", "debounced"}
SPAN = 2**44


class Shard:
    """One shard's keys by their names without the prefix. A hash or sorted set is a dict."""

    def __init__(self, keys):
        self.keys = keys
        self.jobs = {id: states.unpack_state(packed) for id, packed in self["states"].items()}
        self.holders = {
            (tenant, key): [id.decode() for id in ID.findall(packed)]
            for tenant, held in self.named("holders").items()
            for key, packed in held.items()
        }
        self.lines = {split_queue_id(name): line for name, line in self.named("line").items()}
        self.rate_lines = {split_queue_id(name): line for name, line in self.named("rate-line").items()}

    def __getitem__(self, name):
        return self.keys.get(name, {})

    def named(self, kind):
        return {name.partition(":")[2]: value for name, value in self.keys.items() if name.startswith(f"{kind}:")}

    def check(self):
        self._check_indexes()
        self._check_belongings()
        self._check_keys()

    def _check_indexes(self):
        expected = defaultdict(dict, wheeled=Counter())
        for id, job in self.jobs.items():
            queue_id, second = job.queue_id, job.at_ms // 1000
            if job.status == states.SCHEDULED:
                assert job.at_ms <= job.due_ms, "a job leaves the wheel by its time"
                expected[f"wheel:{second}:{queue_id}"][id] = job.at_ms
                expected[f"buckets:{queue_id}"][str(second)] = second
                expected["due"][queue_id] = min(job.at_ms, expected["due"].get(queue_id, job.at_ms))
                expected["wheeled"][queue_id] += 1
            elif job.status == states.PROCESSING:
                # A renewal moves only the score.
                expected[f"leased:{queue_id}"][id] = self[f"leased:{queue_id}"].get(id)
                assert queue_id in self["leasing"], "the reclaimer looks at this queue"
            else:
                is_kept = self["kept"].get(job.rules.schedule_id) == id.encode()
                expected[f"{INDEXES[job.status]}:{queue_id}"][id] = -job.at_ms if is_kept else job.at_ms
            tenant, rules = split_queue_id(queue_id)[0], job.rules
            if job.status in states.OFFERED:
                assert (job.status == states.PRIORITIZED) == (rules.priority != 0)
            if job.status == states.PRIORITIZED:
                expected[f"ranked:{queue_id}"][id] = job.at_ms - rules.priority * SPAN
            if rules.overlap == "debounce" and not job.attempt and job.status not in states.ENDED:
                assert (
                    expected[f"debounced:{tenant}"].setdefault(f"{rules.key}\t{job.type}", id.encode()) == id.encode()
                )
            names = [("key", rules.key), ("schedule", rules.schedule_id)]
            names += [("tag", text) for text in tag_texts(json.loads(self["bodies"][id]).get("tags"))]
            for kind, name in names:
                if name:
                    expected[f"search:{tenant}"][term(kind, name) + id] = 0
            if job.status == states.PARKED:
                parked_set = ("!" if job.lost >= states.QUARANTINED_AFTER else "+") + job.type
                expected[f"shelf:{queue_id}\t{parked_set}"][id] = job.due_ms - rules.priority * SPAN
                expected[f"shelves:{queue_id}"][parked_set] = True
            if job.status == states.RETURNED:
                expected[f"returned:{job.rules.schedule_id}"][id] = True
                assert job.rules.schedule_id in self["planning"], "a planner will judge it"
            if job.rules.expires_ms and not job.attempt and job.status not in states.ENDED:
                expected["expiring"][id] = job.rules.expires_ms
            assert queue_id in self["lanes"]
        expected["wheeled"] = {queue_id: b"%d" % count for queue_id, count in expected["wheeled"].items()}
        found = {name: value for name, value in self.keys.items() if name.partition(":")[0] in DERIVED}
        assert found == {name: value for name, value in expected.items() if value}

    def _check_belongings(self):
        assert self["bodies"].keys() == self.jobs.keys()
        assert all(self.jobs[id].status == states.COMPLETED for id in self["results"])
        assert self["deadlines"].keys() <= self.jobs.keys()
        assert self["timeouts"].keys() == self._flagged(TIMED_OUT)
        assert self.named("log").keys() | self.named("steps").keys() == self._flagged(HAS_EXTRAS)
        for steps in self.named("steps").values():
            size = sum(64 + len(name.encode()) + len(result) for name, result in steps.items() if name)
            assert size and int(steps.get("", size)) == size, "the empty name holds the size of the other steps"
        assert self.named("lines").keys() <= self["log-heads"].keys() == self._flagged(HAS_LINES)
        assert self["plans"].keys() == self["specs"].keys() >= self.named("history").keys()
        for history in self.named("history").values():
            assert {row for row in history if len(row) == 36 and row.isascii()} <= self.jobs.keys()

    def _check_keys(self):
        holders, lines = defaultdict(set), defaultdict(set)
        for id, job in self.jobs.items():
            key, place = (split_queue_id(job.queue_id)[0], job.rules.key), job.flags & (HOLDS_KEY | IN_LINE)
            if job.rules.overlap == "allow" or job.status in states.ENDED:
                assert not place
            elif job.status in (*states.OFFERED, states.THROTTLED, states.PARKED, states.PROCESSING):
                assert place == HOLDS_KEY, "only a holder can start"
            elif job.status == states.WAITING:
                assert place == IN_LINE
            if place & HOLDS_KEY:
                holders[key].add(id)
            if place & IN_LINE:
                lines[key].add(id)
        assert {key: sorted(ids) for key, ids in self.holders.items()} == {k: sorted(v) for k, v in holders.items()}
        assert {key: set(line) for key, line in self.lines.items()} == lines
        for ids in holders.values():
            assert len(ids) <= min(self.jobs[id].rules.key_limit for id in ids), "keys exclude"
        for key, line in self.lines.items():
            first = self.jobs[next(iter(line))]
            limit = min(job.rules.key_limit for job in [first, *map(self.jobs.get, holders[key])])
            assert first.status != states.WAITING or len(holders[key]) >= limit, "nobody waits for a free key"
        assert {id for line in self.rate_lines.values() for id in line} == self._flagged(states.IN_RATE_LINE)
        for line in self.rate_lines.values():
            assert self.jobs[next(iter(line))].status != states.THROTTLED, "the front of a rate line is on its way"

    def _flagged(self, flag):
        return {id for id, job in self.jobs.items() if job.flags & flag}


async def read_shards(store):
    """The shards that hold anything."""
    shards = defaultdict(dict)
    for key, kind, value in await read_data(store):
        tag, _, name = key.partition("}:")
        if kind == "set":
            value = dict.fromkeys(map(bytes.decode, value), True)
        elif kind in ("hash", "zset"):
            names = (name.decode(errors="surrogateescape") for name in value[::2])
            value = dict(zip(names, value[1::2] if kind == "hash" else map(float, value[1::2]), strict=True))
        shards[tag][name] = value
    return [Shard(keys) for keys in shards.values()]
