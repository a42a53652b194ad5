"""Drives schedules, their jobs and other jobs on their keys, and checks the promises and the indexes at each step."""

import math
from contextlib import suppress

from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from tests.harness.bench import TENANT
from tests.store.machine.base import StoreMachine, run_machine
from tickwheel.errors import Conflict, NotFound
from tickwheel.internal.model import outcomes
from tickwheel.internal.store.jobs import state as states
from tickwheel_planner.planning import Planning

NAMES, QUEUES = ("one", "two"), ("a", "b")
names, queues, picks = st.sampled_from(NAMES), st.sampled_from(QUEUES), st.integers(0, 5)
overlaps = st.sampled_from(["skip", "wait", "ordered", "replace", "allow"])
endings = st.sampled_from(
    [
        True,
        outcomes.failed({}, 0, "it broke", retry_after=3),
        outcomes.failed({}, 0, "it broke", give_up=True),
        *(outcomes.interrupted(kind, "why") for kind in ("lost", "released", "stopped")),
    ]
)
schedules = st.fixed_dictionaries(
    {
        "queue_name": queues,
        "every_seconds": st.sampled_from([7, 20]),
        "key_limit": st.sampled_from([1, 1, 2]),
        "overlap": overlaps,
        "misfire": st.sampled_from(["latest", "all", "skip"]),
        "payload_template": st.sampled_from([1, 1, 2]),
    }
)


class ScheduleMachine(StoreMachine):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.records, self.claimed, self.endings, self.occurrences = [], [], {}, {}
        self.work = {}

    @initialize(one=schedules, two=schedules)
    def begin(self, one, two):
        self.declare("one", one)
        self.declare("two", two)

    @rule(name=names, fields=schedules)
    def declare(self, name, fields):
        before = self.shard().jobs
        edit = self.run(self.bench.declare(name, type="job", misfire_grace_seconds=5, sla_seconds=10, **fields))
        self.work[edit.id] = f"{TENANT}/{fields['queue_name']}", fields["payload_template"]
        after, listed = self.shard().jobs, {run.job_id for run in edit.dropped}
        for id, job in before.items():
            if job.status not in states.ENDED and job.due_ms <= self.clock.ms:
                assert (after[id].status in states.ENDED) == (id in listed), "an edit lists each run that it drops"
        schedule = self.run(self.bench.schedule(name))
        for at_ms, _ in edit.dropped:
            assert schedule.next_after(at_ms - 1).at_ms != at_ms, "a time that the new version has is kept"

    @rule(name=names, action=st.sampled_from(["trigger", "backfill", "resume", "pause", "resume", "delete"]))
    def operate(self, name, action):
        with suppress(NotFound):
            schedule, runs = self.run(self.bench.schedule(name)), self.store.schedule_runs
            if action == "trigger":
                self.run(runs.trigger(schedule, "tester"))
            elif action == "backfill":
                self.run(runs.backfill(schedule, self.clock.ms - 30_000, self.clock.ms, True, "tester"))
            elif action == "delete":
                self.run(self.store.schedule_edits.delete(TENANT, name, "tester"))
            else:
                self.run(self.bench.set_paused(action == "pause", name))

    @rule(key=names, queue=queues, overlap=overlaps)
    def submit(self, key, queue, overlap):
        self.run(self.bench.submit(key=key, queue_name=queue, overlap=overlap))

    @rule(seconds=st.sampled_from([7, 3, 0.1, 14, 31]), awake=st.sampled_from(["pdc", "pd", "p", "d", "dp", ""]))
    def wait(self, seconds, awake):
        """`awake` has the initials of what runs afterwards: planning, dispatching and claiming."""
        self.clock.advance(seconds)
        self.run(self.bench.reclaim())
        for initial in awake:
            {"p": self.plan, "d": self.dispatch, "c": self.claim}[initial]()

    @rule()
    def plan(self):
        planning = Planning(self.store, lambda: [0])
        for _ in range(100):
            if self.run(self.store.schedules.next_looks([0])).get(0, math.inf) > self.clock.ms:
                return
            self.run(planning.plan_shard(0))
        raise AssertionError("planning never comes to an end")

    @rule()
    def dispatch(self):
        self.records += self.run(self.bench.dispatch())

    @rule()
    def claim(self):
        self.dispatch()
        self._note_starts([sent for sent in self.records[-6:] if self.run(self.bench.claim(sent)) is None])

    @rule(queue=queues)
    def rescue(self, queue):
        self._note_starts(self.run(self.bench.take(queue, limit=2)))

    @precondition(lambda self: self.claimed)
    @rule(chosen=st.lists(st.tuples(picks, endings), min_size=1, max_size=3))
    def finish(self, chosen):
        for back, outcome in chosen:
            self.run(self.bench.finish(self.claimed[-1 - back % len(self.claimed)], outcome))

    @rule(back=picks, action=st.sampled_from(["cancel", "retry", "purge"]))
    def act_on_a_job(self, back, action):
        jobs = self.shard().jobs
        ids = sorted(id for id, job in jobs.items() if action == "cancel" or job.status == states.DEAD)
        if action == "purge":
            self.run(self.bench.purge(make_room=True))
        elif ids and action == "retry":
            self.run(self.store.jobs.act_on_dead_letters(TENANT, ids[-1:], "retry", "tester"))
            del self.endings[ids[-1]]
        elif ids:
            with suppress(Conflict):
                self.run(self.bench.cancel(ids[-1 - back % len(ids)], force=True))

    @invariant()
    def the_promises_hold(self):
        shard = self.shard()
        shard.check()
        for id, job in shard.jobs.items():
            if job.status in states.ENDED or id in self.endings:
                assert self.endings.setdefault(id, (job.status, job.attempt)) == (job.status, job.attempt), (
                    "done is done"
                )
            if job.flags & states.OCCURRENCE and job.attempt:
                occurrence = job.rules.schedule_id, job.first_due_ms
                assert self.occurrences.setdefault(occurrence, id) == id, "one job per occurrence"

    def end_every_job(self):
        for name in NAMES:
            self.operate(name, "delete")
        for _ in range(100):
            if all(job.status in states.ENDED for job in self.shard().jobs.values()):
                break
            self.wait(41, "")
            self.run(self.bench.run_all())
            for queue in QUEUES:
                for sent in self.run(self.bench.take(queue)):
                    self.run(self.bench.finish(sent))
        self.the_promises_hold()

    def _note_starts(self, started):
        for sent in started:
            assert sent.delivery.due_ms <= self.clock.ms, "never early"
            assert (sent.id, sent.delivery.attempt) not in {(each.id, each.delivery.attempt) for each in self.claimed}
            body = sent.delivery.body
            if "schedule_id" in body and sent.delivery.attempt == 1:
                assert (sent.queue_id, body["payload"]) == self.work[body["schedule_id"]], (
                    "a run starts with the new work"
                )
            self.claimed.append(sent)


def test_the_promises_hold_whatever_is_done_to_schedules(tmp_path):
    run_machine(ScheduleMachine, tmp_path, examples=15, steps=40)
