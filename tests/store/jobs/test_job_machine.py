"""Drives the transitions of jobs against a model, repeated and stale calls included, and compares after each."""

import pickle
from collections import Counter
from itertools import permutations

from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from tests.store.machine.base import StoreMachine, run_machine
from tests.store.machine.model import DAY_MS, DROPPED, ENDED, OFFERED, Job, Model
from tickwheel.errors import Conflict, LeaseLost, NotFound
from tickwheel.internal.model import outcomes
from tickwheel.internal.model.delivery import decode_record
from tickwheel.internal.model.fields import format_utc
from tickwheel.internal.model.job_spec import validate_job
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.jobs.attempts import Claimer, Handoff
from tickwheel.internal.store.jobs.new_job import new_job
from tickwheel.internal.store.jobs.submission import Request
from tickwheel.internal.store.jobs.wheel import START
from tickwheel_dispatcher.forwarder import records_by_queue

QUEUE_IDS = ("default/a", "default/b", "other/a")
STATUSES = states.STATUS_NAMES | {
    states.WAITING: "waiting",
    states.PARKED: "parked",
    states.THROTTLED: "throttled",
    states.PRIORITIZED: "prioritized",
}
ANY_TYPE, PICKY = Claimer("any", 30_000), Claimer("picky", 20_000, {"job": True})
RETRY_NOW, RETRY_LATER = (outcomes.failed({}, 0, "it broke", retry_after=seconds) for seconds in (0, 1))
GIVE_UP = outcomes.failed({}, 0, "it broke", give_up=True)
POSTPONE = outcomes.failed({"max_retries": 0}, 0, "not yet", retry_after=0.05, counts=False)
LOST, RELEASED, STOPPED = (outcomes.interrupted(kind, "why") for kind in ("lost", "released", "stopped"))


def one_of(*values):
    return st.sampled_from(values)


queue_ids = one_of(*QUEUE_IDS[:2], *QUEUE_IDS)
claimers = one_of(ANY_TYPE, ANY_TYPE, PICKY)
# Counts back from the newest, which is the likeliest to be live.
picks = one_of(0, 0, 1, 1, 2, 3, 4, 6, 9, 14)
endings = one_of(
    True, RETRY_NOW, LOST, RELEASED, GIVE_UP, RETRY_LATER, LOST, STOPPED, outcomes.completed(b"7"), POSTPONE
)
clearings = one_of([], ["a"], ["b", "a", "b"], "all")
# Each example keeps to one mix, or the long lines of `wait` would hide what the other rules do.
mixes = one_of(
    ("wait", "ordered", "replace", "skip", "ordered", "allow"),
    ("replace", "replace", "skip"),
    ("wait", "ordered"),
    ("replace", "wait"),
    ("allow", "skip", "replace"),
    ("debounce", "debounce", "wait"),
    ("allow", "allow", "wait"),
)
specs = st.fixed_dictionaries(
    {
        "queue_id": queue_ids,
        "key": one_of("k", "k", "k", "j", "i", None, None),
        "overlap": one_of(0, 1, 2, 3, 4, 5),
        "key_limit": one_of(1, 2, 2, 3),
        "delay": one_of(0, 0, 0, 0, -5, 50, 50, 130, 1000, 40_000),
        "pace": one_of({}, {}, {}, {"priority": 5}, {"priority": -1}, {"key_rate": 1}, {"key_rate": 20, "priority": 1}),
        "extra": one_of(
            {},
            {},
            {"type": "rare"},
            {"expires": 1000},
            {"expires": 50, "type": "rare"},
            {"sla_seconds": 1},
            {"max_lost_leases": 0},
            {"max_lost_leases": 2, "sla_seconds": 30},
            {"idempotency_key": "once"},
            {"tags": {"customer": 7}, "max_wait_seconds": 0.5},
        ),
    }
)


def pick(items, back):
    return items[-1 - back % len(items)]


def in_model(job):
    return job.status, job.dispatch, job.attempt, job.retries, job.lost, job.due, job.stopping, job.priority


def in_store(job):
    return (
        STATUSES[job.status],
        job.dispatch,
        job.attempt,
        job.retries,
        job.lost,
        job.due_ms,
        job.flags & states.STOP > 0,
        job.rules.priority,
    )


class JobMachine(StoreMachine):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.model = Model(self.clock.ms)
        self.run(self.store.members.own("dispatcher", [0], "owner", 10**12))
        # All that there has ever been, so that any can come again: ids, Kafka records, (job, lease) and calls.
        self.ids, self.records, self.attempts = [], [], []
        self.submits, self.claims, self.takes, self.finishes = [], [], [], []
        # The dispatcher's unconfirmed batches and their records; and the records that Kafka has confirmed.
        self.batches, self.in_hand, self.confirmed = [], set(), set()

    @initialize(mix=mixes, batch=st.lists(specs, min_size=4, max_size=8))
    def begin(self, mix, batch):
        self.mix = mix
        self.submit(batch, "claim")

    @rule(batch=st.lists(specs, min_size=2, max_size=4), then=one_of("claim", "dispatch", "nothing"))
    def submit(self, batch, then):
        jobs, expected = zip(*(self._new_job(**spec) for spec in batch), strict=True)
        request = Request(f"{len(self.submits):08x}", "body")
        verdicts = self.run(self.store.submission.submit(jobs, request))
        for verdict, job in zip(verdicts, expected, strict=True):
            if isinstance(verdict, Conflict):
                assert self.model.submit(job) == "conflict"
                continue
            job.id = verdict.id if verdict.created else "a repeat"
            assert self.model.submit(job) == verdict.id
            if verdict.created:
                assert all(verdict.id > id for id in self.ids), "ids sort in order of arrival"
                self.ids.append(verdict.id)
        self.submits.append((jobs, request, [getattr(verdict, "id", None) for verdict in verdicts]))
        if then == "dispatch":
            self.dispatch("confirms")
        elif then == "claim":
            self.dispatch_and_claim(ANY_TYPE, 9)

    @rule(batch=st.lists(specs, min_size=3, max_size=6))
    def submit_a_burst(self, batch):
        self.submit(batch, "claim")

    @rule(spec=specs, keys=st.lists(one_of(*"kjihgfe"), min_size=2, max_size=5), finish=st.booleans())
    def submit_a_group(self, spec, keys, finish):
        self.submit([spec | {"key": spec["key"] and key, "delay": 0} for key in keys], "claim")
        if finish:
            self._finish([(*attempt, True) for attempt in self._running()[-len(keys) :]])

    @rule(spec=specs, lines=st.lists(one_of("kji", "kji", "kj", "ijh", "hgf"), min_size=2, max_size=3))
    def submit_lines_of_groups(self, spec, lines):
        for keys in lines:
            self.submit([spec | {"key": key, "delay": 0} for key in keys], "claim")
        self._finish([(*attempt, True) for attempt in self._running()[-6:]])

    @rule(kafka=one_of("confirms", "is slow", "hears from a new owner"))
    def dispatch(self, kafka):
        after, confirmed = self.batches[-1] if self.batches else START, []
        if kafka == "confirms":
            confirmed, self.confirmed = self.batches, self.confirmed | self.in_hand
        if kafka != "is slow":
            after, self.batches, self.in_hand = START, [], set()
        for id, stored in self.shard().jobs.items():
            # An urgent job goes to the front of its wheel, wherever that was.
            if stored.status == states.SCHEDULED and stored.at_ms < min(self.model.jobs[id].leaves, self.clock.ms):
                self.model.jobs[id].leaves = stored.at_ms
        due = self.run(self.store.wheel.dispatch(0, "owner", after=after, confirmed=confirmed))
        self._in_some_order(self.model.due_queues(), Model.dispatch)

        sent = [
            (queue_id.decode(), decode_record(value, 1))
            for queue_id, all in records_by_queue(due).items()
            for _, value in all
        ]
        for queue_id, record in sent:
            assert queue_id == self.model.jobs[record.id].queue_id
            self._check_delivery(record, started=0)
        numbers = {(record.id, record.dispatch) for _, record in sent}
        pending = {(job.id, job.dispatch) for job in self.model.having("pending")}
        assert numbers == pending - self.confirmed - self.in_hand, "whatever Kafka has not confirmed is sent"
        assert due.next_ms == min((job.leaves for job in self.model.having("scheduled")), default=None)
        self.batches, self.in_hand, self.records = (
            self.batches + due.batch_ids,
            self.in_hand | numbers,
            self.records + sent,
        )

    @rule(claimer=claimers, most=one_of(9, 9, 1, 2))
    def dispatch_and_claim(self, claimer, most):
        self.dispatch("confirms")
        pending = {(job.id, job.dispatch) for job in self.model.having("pending")}
        live = [(queue_id, record) for queue_id, record in self.records if (record.id, record.dispatch) in pending][
            :most
        ]
        for queue_id in dict.fromkeys(queue_id for queue_id, _ in live):
            self._claim(queue_id, claimer, self._new_lease(), [record for its, record in live if its == queue_id])

    @precondition(lambda self: self.records)
    @rule(backs=st.lists(picks, min_size=1, max_size=4), claimer=claimers)
    def claim_any_records(self, backs, claimer):
        chosen = [pick(self.records, back) for back in backs]
        self._claim(chosen[0][0], claimer, self._new_lease(), [record for _, record in chosen])

    @rule(
        queue_id=queue_ids,
        claimer=claimers,
        limit=one_of(9, 1, 2),
        age=one_of(0, 0, 1000),
        may_take_quarantined=one_of(True, True, False),
    )
    def rescue(self, queue_id, claimer, limit, age, may_take_quarantined):
        self.dispatch("confirms")
        self._take(queue_id, claimer, self._new_lease(), limit, self.clock.ms - age, may_take_quarantined)

    @rule(chosen=st.lists(endings, min_size=1, max_size=4), oldest_first=st.booleans())
    def finish(self, chosen, oldest_first):
        if not self._running():
            self.dispatch_and_claim(ANY_TYPE, 9)
        running = self._running()[:: 1 if oldest_first else -1]
        self._finish([(*attempt, outcome) for attempt, outcome in zip(running, chosen, strict=False)])

    @rule(spec=specs, chosen=st.lists(endings, min_size=1, max_size=3), most=one_of(9, 1), is_lost=one_of(0, 0, 1))
    def finish_with_handoffs(self, spec, chosen, most, is_lost):
        self.submit([spec | {"key": key, "delay": 0} for key in "kjkj"], "claim")
        reports = [(*attempt, outcome) for attempt, outcome in zip(self._running()[::-1], chosen, strict=False)]
        if not reports:
            return
        model, handoff = self.model, Handoff(spec["queue_id"], ANY_TYPE, self._new_lease(), most)
        self.claims.append((handoff.queue_id, ANY_TYPE, handoff.lease_id, []))
        _, claimed = self.run(self.store.attempts.finish_and_claim(0, *zip(*reports, strict=True), handoff))
        model.new_holders.clear()
        for report in reports:
            model.finish(*report)
        ids = [each.id for each in claimed.deliveries]
        assert ids == model.hand_off(handoff.queue_id, handoff.lease_id, ANY_TYPE.lease_ms, most)
        for delivery in claimed.deliveries:
            self._check_delivery(delivery, started=1)
            self.attempts.append((delivery.id, handoff.lease_id))
        if is_lost:
            repeat = self.store.attempts.finish_and_claim(0, *zip(*reports, strict=True), handoff._replace(most=0))
            assert self.run(repeat)[1].deliveries == []
            for id in ids:
                model.finish(id, handoff.lease_id, outcomes.interrupted("released", "an outage"))

    @precondition(lambda self: self.attempts)
    @rule(chosen=st.lists(st.tuples(picks, endings), min_size=1, max_size=3))
    def finish_any_attempts(self, chosen):
        self._finish([(*pick(self.attempts, back), outcome) for back, outcome in chosen])

    @precondition(lambda self: self.attempts)
    @rule(back=picks, name=one_of("a", "b"), result=one_of(b"1", b"2", None))
    def renew_and_step(self, back, name, result):
        id, lease = pick(self.attempts, back)
        ids, leases = zip(*self.attempts[-1 - back :], strict=True)
        verdicts = self.run(self.store.attempts.renew(0, ids, leases, 30_000))
        for place, attempt in enumerate(zip(ids, leases, strict=True)):
            assert verdicts.get(place) == self.model.renew(*attempt, 30_000)
        try:
            recorded = self.run(self.store.attempts.step(0, id, lease, name, result))
        except LeaseLost:
            recorded = "lost"
        assert recorded == self.model.step(id, lease, name, result)

    @precondition(lambda self: self.attempts)
    @rule(back=picks, failure=one_of(RETRY_LATER, GIVE_UP))
    def time_out(self, back, failure):
        self.run(self.store.attempts.time_out(0, *pick(self.attempts, back), failure))
        self.model.time_out(*pick(self.attempts, back), failure)

    @rule(
        back=picks,
        among=one_of("unfinished", "running", "all"),
        force=one_of(True, True, False),
        frees_key=st.booleans(),
    )
    def cancel(self, back, among, force, frees_key):
        unfinished = [job.id for job in self.model.jobs.values() if job.status not in ENDED]
        ids = {"unfinished": unfinished, "running": [id for id, _ in self._running()]}.get(among) or self.ids
        self._cancel(pick(ids, back), force, frees_key)

    @rule(spec=specs, backs=st.lists(picks, min_size=1, max_size=3), frees_key=one_of(True, True, False))
    def cancel_and_submit_again(self, spec, backs, frees_key):
        spec = spec | {"queue_id": "default/a", "extra": {"idempotency_key": "once"}}
        self.submit([spec], "nothing")
        for back in backs:
            ids = [job.id for job in self.model.jobs.values() if job.idempotency]
            self._cancel(pick(ids or self.ids, back), True, frees_key)
            self.submit([spec], "claim")

    @rule(back=picks, delay=one_of(0, -5, 100, 1000, 40_000))
    def reschedule(self, back, delay):
        id, at = self._mostly_unfinished(back), self.clock.ms + delay
        answer = self._answer(self.store.reordering.reschedule("default", id, at, "tester"))
        assert answer == self.model.reschedule("default", id, at)

    @rule(back=picks, priority=one_of(0, 5, -1, 100, -100))
    def set_priority(self, back, priority):
        id = self._mostly_unfinished(back)
        answer = self._answer(self.store.reordering.set_priority("default", id, priority, "tester"))
        assert answer == self.model.set_priority("default", id, priority)

    @rule(backs=st.lists(picks, min_size=2, max_size=4), frees_key=st.booleans())
    def cancel_many(self, backs, frees_key):
        ids = list(dict.fromkeys(map(self._mostly_unfinished, backs)))
        count = self.run(self.store.jobs.cancel_many("default", ids, "tester", free_idempotency_key=frees_key))
        assert count == self.model.cancel_many("default", ids, frees_key)

    @precondition(lambda self: self._running())
    @rule(back=picks, ending=one_of(GIVE_UP, GIVE_UP, True), clear_steps=clearings)
    def end_with_steps(self, back, ending, clear_steps):
        id, lease = pick(self._running(), back)
        for name in "ab":
            assert self.run(self.store.attempts.step(0, id, lease, name, b"3")) == self.model.step(
                id, lease, name, b"3"
            )
        self._finish([(id, lease, ending)])
        self._act_on_dead_letters([id], "retry", clear_steps)

    @precondition(lambda self: self.model.having("deadletter"))
    @rule(back=picks, action=one_of("retry", "retry", "purge"), clear_steps=clearings)
    def act_on_dead_letters(self, back, action, clear_steps):
        ids = list(dict.fromkeys([pick(self.model.having("deadletter"), back).id, pick(self.ids, back)]))
        self._act_on_dead_letters(ids, action, clear_steps if action == "retry" else [])

    @rule(back=picks, call=one_of("submit", "claim", "take", "finish", "dispatch"))
    def repeat_an_earlier_call(self, back, call):
        if call == "submit":
            jobs, request, ids = pick(self.submits, back)
            assert [getattr(each, "id", None) for each in self.run(self.store.submission.submit(jobs, request))] == ids
        elif call == "dispatch":
            assert self.run(self.store.wheel.dispatch(0, "a former owner", confirmed=self.batches)) is None
        elif calls := {"claim": self.claims, "take": self.takes, "finish": self.finishes}[call]:
            getattr(self, f"_{call}")(*pick(calls, back))

    @rule(ms=one_of(1000, 30_000, 50, 1, 29, 999, 19_999, 20_000, 29_999, 30_000, 2 * DAY_MS), reclaim=one_of(1, 1, 0))
    def wait(self, ms, reclaim):
        self.clock.advance(ms=ms)
        self.model.now = self.clock.ms
        if ms >= DAY_MS:
            self.run(self._let_keys_expire())
            self.model.let_keys_expire()
        if reclaim:
            self._in_some_order(self.model.lapsed_queues(), Model.reclaim, self.run(self.bench.reclaim()))

    @rule(paused=one_of(None, None, "default/a"), make_room=st.booleans())
    def pause_and_purge(self, paused, make_room):
        self.run(self.store.queues.configure("default/a", {"paused_ms": 1 if paused else None}))
        self.model.paused = {paused}
        self.run(self.bench.purge(make_room=make_room))
        self.model.purge(0 if make_room else 60_000, 30 * DAY_MS)

    @invariant()
    def the_store_agrees_with_the_model(self):
        shard, jobs = self.shard(), self.model.jobs
        assert self._seen_in_store(shard) == self._seen_in_model(self.model)
        shard.check()
        leased = {id: ends for leases in shard.named("leased").values() for id, ends in leases.items()}
        assert leased == {job.id: job.lease_ends for job in self.model.having("processing")}
        assert shard["deadlines"] == {id: job.deadline for id, job in jobs.items() if job.deadline}
        assert shard["results"] == {id: job.result for id, job in jobs.items() if job.result}
        # The empty name holds the steps' size.
        steps = {id: {name: held[name] for name in held if name} for id, held in shard.named("steps").items()}
        assert steps == {id: job.steps for id, job in jobs.items() if job.steps}

        events = [(event.job_id, event.name) for event in self.run(self.bench.events())]
        assert sorted(events, key=lambda each: each[0]) == sorted(self.model.events, key=lambda each: each[0])
        self.model.events.clear()

        for queue_id, counts in self.run(self.store.listing.count(QUEUE_IDS)).items():
            shown = Counter(
                self._shown_status(job, shard.jobs[id]) for id, job in jobs.items() if job.queue_id == queue_id
            )
            assert Counter(dict(zip(counts._fields[:7], counts, strict=False))) == shown

    def end_every_job(self):
        self.pause_and_purge(None, False)
        self.wait(2 * DAY_MS, reclaim=True)
        self.wait(1000, reclaim=False)
        while unfinished := len(self.model.jobs) - len(self.model.having(*ENDED)):
            self.wait(5000, reclaim=False)  # for the keys' rates
            self.dispatch("confirms")
            for queue_id in {job.queue_id for job in self.model.having(*OFFERED, "parked")}:
                self._take(queue_id, ANY_TYPE, self._new_lease(), 1000, self.clock.ms, True)
            self._finish([(*attempt, True) for attempt in self._running()])
            assert len(self.model.jobs) - len(self.model.having(*ENDED)) < unfinished, "nothing accepted is stuck"
        self.the_store_agrees_with_the_model()

    def _new_job(self, queue_id, key, overlap, key_limit, delay, pace, extra):
        (tenant, queue), now, payload = split_queue_id(queue_id), self.clock.ms, [len(self.submits), delay]
        spec = {"type": "job", "queue_name": queue, "payload": payload, **pace, **extra}
        overlap = self.mix[overlap % len(self.mix)]
        if delay:
            spec["scheduled_at"] = format_utc(now + delay)
        if expires := spec.pop("expires", None):
            spec["expires_at"] = format_utc(expires := now + expires)
        if key:
            spec |= {"key": key, "overlap": overlap, "key_limit": key_limit}
        else:
            spec.pop("key_rate", None)
        if spec.get("overlap") != "debounce":
            spec.pop("max_wait_seconds", None)
        job = Job(
            id="",
            queue_id=queue_id,
            type=spec["type"],
            due=now + delay,
            key=(tenant, key) if key and overlap != "allow" else None,
            overlap=overlap,
            limit=key_limit,
            max_lost=spec.get("max_lost_leases", 5),
            expires=expires,
            deadline=now + delay + spec["sla_seconds"] * 1000 if "sla_seconds" in spec else None,
            idempotency=(tenant, key) if "idempotency_key" in spec else None,
            payload=payload,
            priority=spec.get("priority", 0),
            rate=spec.get("key_rate"),
            rate_key=(tenant, key) if "key_rate" in spec else None,
            max_wait=500 if "max_wait_seconds" in spec else None,
            sla=spec["sla_seconds"] * 1000 if "sla_seconds" in spec else None,
        )
        return new_job(tenant, validate_job(spec), self.store.settings), job

    def _mostly_unfinished(self, back):
        return pick(
            [job.id for job in self.model.jobs.values() if job.status not in ENDED or back == 3] or self.ids, back
        )

    def _cancel(self, id, force, frees_key):
        cancel = self.store.jobs.cancel("default", id, "tester", force=force, free_idempotency_key=frees_key)
        assert self._answer(cancel) == self.model.cancel("default", id, force, frees_key)

    def _act_on_dead_letters(self, ids, action, clear_steps):
        for _ in range(2):
            done = self.run(self.store.jobs.act_on_dead_letters("default", ids, action, "tester", clear_steps))
            assert done == [id for id in ids if self.model.act_on_dead_letter("default", id, action, clear_steps)]

    def _answer(self, change):
        try:
            return self.run(change)
        except (Conflict, NotFound) as error:
            return "conflict" if isinstance(error, Conflict) else "missing"

    def _new_lease(self):
        return f"lease-{len(self.claims)}-{len(self.takes)}"

    def _running(self):
        return [(job.id, job.lease) for job in self.model.having("processing")]

    def _claim(self, queue_id, claimer, lease, records):
        self.claims.append((queue_id, claimer, lease, records))
        refusals = self.run(self.store.attempts.claim_delivered(0, queue_id, claimer, lease, records))
        granted = set()  # a copy of a record in the same claim must not start its job again
        for place, record in enumerate(records):
            expected = self.model.claim(record.id, record.dispatch, queue_id, lease, claimer.lease_ms, claimer.types)
            assert refusals.get(place) == (DROPPED if record.id in granted else expected)
            if expected is None:
                granted.add(record.id)
                self.attempts.append((record.id, lease))
                assert record.body["payload"] == self.model.jobs[record.id].payload, "the last trigger is what runs"

    def _take(self, queue_id, claimer, lease, limit, due_by, may_take_quarantined):
        self.takes.append((queue_id, claimer, lease, limit, due_by, may_take_quarantined))
        parked_sets, pending = (
            self.model.parked_sets(queue_id, claimer.types, may_take_quarantined),
            self.model.having("pending"),
        )
        has_work = parked_sets or any(job.queue_id == queue_id and job.due <= due_by for job in pending)
        found = self.run(self.store.attempts.find_claimable({queue_id: due_by}, claimer, may_take_quarantined))
        assert bool(found.overdue) == (bool(has_work) and queue_id not in self.model.paused)

        taken = self.run(
            self.store.attempts.claim_direct(
                0, queue_id, claimer, lease, limit=limit, due_by=due_by, may_take_quarantined=may_take_quarantined
            )
        )
        ids, arguments = (
            [each.id for each in taken.deliveries],
            (queue_id, lease, claimer.lease_ms, claimer.types, limit, due_by),
        )
        self._in_some_order(parked_sets, lambda model, order: model.take(order, *arguments), ids)
        assert taken.quarantined_ids == {id for id in ids if self.model.jobs[id].lost >= 2}
        for delivery in taken.deliveries:
            self._check_delivery(delivery, started=1)
            self.attempts.append((delivery.id, lease))

    def _finish(self, reports):
        if reports:
            self.finishes.append((reports,))
            verdicts = self.run(self.store.attempts.finish(0, *zip(*reports, strict=True)))
            assert [verdicts.get(at) for at in range(len(reports))] == [self.model.finish(*each) for each in reports]

    def _check_delivery(self, delivery, started):
        job = self.model.jobs[delivery.id]
        assert (delivery.attempt, delivery.retry_count, delivery.due_ms) == (
            job.attempt + 1 - started,
            job.retries,
            job.due,
        )
        assert (delivery.body["type"], delivery.body["payload"]) == (job.type, job.payload)

    def _in_some_order(self, parts, transition, reply=None):
        """A script visits queues and parked sets in no fixed order, so the model follows any that fits the store."""
        if len(parts) > 1:
            before, seen = pickle.dumps(self.model), self._seen_in_store(self.shard())
            for order in permutations(parts):
                model = pickle.loads(before)
                if transition(model, order) == reply and self._seen_in_model(model) == seen:
                    self.model = model
                    return
        assert transition(self.model, parts) == reply

    def _seen_in_store(self, shard):
        lines = {key: list(line) for key, line in shard.lines.items()}
        rate_lines = {key: list(line) for key, line in shard.rate_lines.items()}
        return {id: in_store(job) for id, job in shard.jobs.items()}, shard.holders, lines, rate_lines

    def _seen_in_model(self, model):
        keys = {key for job in model.jobs.values() for key in (job.key, job.rate_key)}
        holders, lines, rate_lines = (
            {key: [job.id for job in jobs] for key in keys if (jobs := read(key))}
            for read in (model.holders, model.line, model.rate_line)
        )
        return {id: in_model(job) for id, job in model.jobs.items()}, holders, lines, rate_lines

    def _shown_status(self, job, stored):
        if job.status in OFFERED:
            return "scheduled" if job.due > self.clock.ms else "pending"
        # An urgent job goes ahead of all that are overdue, which the model's `leaves` does not follow.
        if job.status == "scheduled" and stored.at_ms // 1000 < self.clock.ms // 1000 - 2:
            return "pending"
        return "pending" if job.status in ("waiting", "throttled", "parked") else job.status

    async def _let_keys_expire(self):
        """Redis expires keys by its own clock, which has not moved."""
        redis = self.store.shards.redis
        for key in await redis.keys("*:idempotency:*"):
            if await redis.ttl(key) >= 0:
                await redis.delete(key)


def test_jobs_do_what_the_model_says(tmp_path):
    run_machine(JobMachine, tmp_path, examples=35, steps=50)
