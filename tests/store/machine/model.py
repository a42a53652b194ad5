"""What the transitions should do to jobs that no schedule made. It shares no code with the product."""

import math
from dataclasses import dataclass, field

ENDED = ("completed", "deadletter", "cancelled", "skipped")
LEAD_MS, STEP_MS = 150, 50
DAY_MS = 86_400_000
DROPPED, PAUSED = 0, -1
FRONT = 0
SPAN, LOW = 2**44, 2**48
OFFERED = ("pending", "prioritized")


@dataclass
class Job:
    id: str
    queue_id: str
    type: str
    due: int
    # The tenant and the key, or None for a job that takes none.
    key: tuple[str, str] | None
    overlap: str
    limit: int
    max_lost: int
    expires: int | None
    deadline: int | None
    idempotency: tuple | None
    payload: object = None
    priority: int = 0
    # Only a job with a `key_rate` has the first. The second is its tenant and key, whatever its overlap rule.
    rate: float | None = None
    rate_key: tuple[str, str] | None = None
    max_wait: int | None = None
    sla: int | None = None
    created: int = 0
    first_due: int = 0
    # Its rank among the jobs that wait for its key's rate.
    rate_place: int | None = None
    leaves: int = 0
    status: str = "scheduled"
    dispatch: int = 0
    attempt: int = 0
    retries: int = 0
    lost: int = 0
    lease: str = ""
    lease_ends: int = 0
    ended: int = 0
    # Its rank among the holders of its key, from 1.
    holds: int = 0
    # Its rank in the line for its key.
    place: int | None = None
    stopping: bool = False
    timeout: dict | None = None
    result: bytes | None = None
    steps: dict = field(default_factory=dict)

    @property
    def leaves_early(self):
        return math.ceil((self.due - LEAD_MS) / STEP_MS) * STEP_MS

    @property
    def rank(self):
        return self.due - self.priority * SPAN

    @property
    def last_place_ahead(self):
        return int(self.rate / 10)

    @property
    def parked_set(self):
        return self.lost >= 2, self.type


class Model:
    def __init__(self, now):
        self.new_holders = []
        self.now = now
        self.jobs = {}
        self.paused = set()
        # An idempotency key -> its job's id, queue and type, and until when it outlives that job.
        self.idempotency_records = {}
        # A lease -> the jobs that it took straight from the store.
        self.direct_claims = {}
        self.next_starts = {}
        self.events = []

    def having(self, *statuses):
        return [job for job in self.jobs.values() if job.status in statuses]

    def holders(self, key):
        return sorted((job for job in self.jobs.values() if job.key == key and job.holds), key=lambda job: job.holds)

    def line(self, key):
        waiting = (job for job in self.jobs.values() if job.key == key and job.place is not None)
        return sorted(waiting, key=lambda job: (job.place, job.id))

    def submit(self, job):
        """Returns the id of the job that stands for it, or "conflict"."""
        if first := self._first_of(job.idempotency):
            return first[0] if first[1:3] == (job.queue_id, job.type) else "conflict"
        kind, job.created = ("debounce", job.key, job.type), self.now
        unstarted = (each for each in self.jobs.values() if not each.attempt and each.status not in ENDED)
        earlier = next((each for each in unstarted if (each.overlap, each.key, each.type) == kind), None)
        if job.overlap != "debounce" or not job.key:
            earlier = None
        if job.max_wait is not None:
            later_by = max(0, job.due - (earlier or job).created - job.max_wait)
            job.due, job.deadline = job.due - later_by, job.deadline and job.deadline - later_by
        if job.idempotency:
            self.idempotency_records[job.idempotency] = (earlier or job).id, job.queue_id, job.type, self.now + DAY_MS
        if earlier:
            return self._take_over(earlier, job)
        self.jobs[job.id], job.first_due = job, job.due
        self._schedule(job, max(job.due, self.now))
        return job.id

    def reschedule(self, tenant, id, at):
        if refusal := self._refuse_reordering(job := self._of_tenant(tenant, id)):
            return refusal
        due = max(at, self.now)
        if job.expires and not job.attempt and due > job.expires:
            return "conflict"
        if due != max(job.due, self.now) and not (due == self.now and job.rate_place is not None):
            if not job.attempt:
                job.first_due, job.deadline = due, job.sla and due + job.sla
            self._move(job, due)
            self._note(job, "rescheduled")
        return None

    def set_priority(self, tenant, id, priority):
        if refusal := self._refuse_reordering(job := self._of_tenant(tenant, id)):
            return refusal
        earlier, job.priority = job.priority, priority
        if earlier != priority:
            self._note(job, "priority_changed")
            if job.status in (*OFFERED, "parked") or job.rate_place is not None:
                self._leave_rate_line(job)
                self._offer(job)
            elif job.status == "waiting":
                self._place_by_priority(job)
                self._admit(job.key)
        return earlier

    def cancel_many(self, tenant, ids, frees_key):
        waiting = [job for id in ids if not self._refuse_reordering(job := self._of_tenant(tenant, id))]
        for job in waiting:
            self._cancel(job)
            if frees_key:
                self._free_idempotency_key(job)
        return len(waiting)

    def rate_line(self, key):
        waiting = (job for job in self.jobs.values() if job.rate_key == key and job.rate_place is not None)
        return sorted(waiting, key=lambda job: (job.rate_place, job.id))

    def due_queues(self):
        return sorted({job.queue_id for job in self.having("scheduled") if job.leaves <= self.now})

    def dispatch(self, queue_ids):
        for queue_id in queue_ids:
            for job in sorted(self.having("scheduled"), key=lambda job: (job.leaves, job.id)):
                if job.queue_id == queue_id and job.leaves <= self.now and job.status == "scheduled":
                    self._fall_due(job)

    def claim(self, id, dispatch, queue_id, lease, lease_ms, types):
        """Returns None if the claim succeeds, else the refusal."""
        job = self.jobs.get(id)
        if not job or (job.dispatch, job.queue_id) != (dispatch, queue_id):
            return DROPPED
        if self._leased(id, lease):
            job.lease_ends = self.now + lease_ms
            return None
        return self._start(job, lease, lease_ms, types) if job.status == "pending" else DROPPED

    def parked_sets(self, queue_id, types, may_take_quarantined):
        found = {job.parked_set for job in self.having("parked") if job.queue_id == queue_id}
        return sorted(
            each for each in found if (may_take_quarantined or not each[0]) and (not types or each[1] in types)
        )

    def take(self, parked_sets, queue_id, lease, lease_ms, types, limit, due_by):
        if lease in self.direct_claims:
            return [id for id in self.direct_claims[lease] if self.renew(id, lease, lease_ms) != "lost"]
        due = [job for job in self._ranked(OFFERED, queue_id) if job.due <= self.now]
        granted, pending = [], [job for job in due if job.priority == due[0].priority]
        pending = [job for job in pending if job.priority or job.due <= due_by]
        all_parked = self._ranked(["parked"], queue_id)

        def start(jobs):
            for job in jobs[: limit - len(granted)]:
                if self._start(job, lease, lease_ms, types) is None:
                    granted.append(job.id)

        for parked_set in [each for each in parked_sets if each[0]][:1] + [each for each in parked_sets if not each[0]]:
            parked = [job for job in all_parked if job.parked_set == parked_set]
            start(parked[:1] if parked_set[0] else parked)
        start(pending)
        if granted:
            self.direct_claims[lease] = granted
        return granted

    def renew(self, id, lease, lease_ms):
        if not (job := self._leased(id, lease)):
            return "lost"
        job.lease_ends = self.now + lease_ms
        return "stop" if job.stopping else None

    def step(self, id, lease, name, result):
        if not (job := self._leased(id, lease)):
            return "lost"
        return job.steps.setdefault(name, result) if result else job.steps.get(name)

    def time_out(self, id, lease, failure):
        if job := self._leased(id, lease):
            job.timeout = job.timeout or failure

    def finish(self, id, lease, outcome):
        if not (job := self._leased(id, lease)):
            return "repeat" if id in self.jobs and self.jobs[id].lease == lease else "lost"
        kind = "completed" if outcome is True else outcome["kind"]
        if job.timeout:
            self._fail(job, job.timeout)
            return "lost" if kind == "completed" else None
        if kind == "completed":
            job.result = None if outcome is True else outcome["result"]
            job.steps = dict.fromkeys(job.steps, b"null")
            self._end(job, "completed")
            if job.retries:
                self._note(job, "retry_succeeded")
        elif kind == "failed":
            self._fail(job, outcome)
        elif kind == "postponed":
            if self._outlives(job, "postponed"):
                self._run_again(job, self.now + outcome["retry_ms"])
        elif kind == "lost":
            self._lose(job)
        elif kind == "stopped" and job.stopping:
            self._end(job, "cancelled")
        elif self._outlives(job, "released"):
            if job.max_lost:
                self._offer(job)
            else:
                self._end(job, "deadletter")
        return None

    def hand_off(self, queue_id, lease, lease_ms, most):
        fit = [job for job in self.new_holders if (job.status, job.queue_id) == ("pending", queue_id) and job.max_lost]
        fit = [] if queue_id in self.paused else fit[:most]
        return [job.id for job in fit if self._start(job, lease, lease_ms, None) is None]

    def lapsed_queues(self):
        return sorted({job.queue_id for job in self.having("processing") if job.lease_ends <= self.now})

    def reclaim(self, queue_ids):
        lapsed = [job for job in self.having("processing") if job.lease_ends <= self.now]
        for job in sorted(lapsed, key=lambda job: (queue_ids.index(job.queue_id), job.lease_ends, job.id)):
            job.lease = ""
            self._lose(job)
        for job in sorted(filter(self._has_expired, self.jobs.values()), key=lambda job: (job.expires, job.id)):
            self._end(job, "skipped")
        for job in self.jobs.values():
            if job.deadline and job.deadline < self.now:
                self._miss_deadline(job)
        return len(lapsed)

    def cancel(self, tenant, id, force, frees_key):
        job = self._of_tenant(tenant, id)
        if not job:
            return "missing"
        if job.status != "cancelled":
            if job.status in ENDED or (job.status == "processing" and not force):
                return "conflict"
            self._cancel(job)
        if frees_key:
            self._free_idempotency_key(job)
        return None

    def act_on_dead_letter(self, tenant, id, action, clear_steps):
        job = self._of_tenant(tenant, id)
        if not job or job.status != "deadletter":
            return False
        if action == "purge":
            self._note(job, "purged")
            self._forget(job)
            return True
        if job.idempotency and not self._first_of(job.idempotency):
            self.idempotency_records[job.idempotency] = job.id, job.queue_id, job.type, 0
        job.retries = job.lost = 0
        job.steps = {} if clear_steps == "all" else {name: job.steps[name] for name in job.steps.keys() - clear_steps}
        self._note(job, "retried")
        self._schedule(job, self.now)
        return True

    def let_keys_expire(self):
        self.idempotency_records = {key: first for key in self.idempotency_records if (first := self._first_of(key))}

    def purge(self, keep_ms, keep_dead_ms):
        for job in self.having(*ENDED):
            if job.ended <= self.now - (keep_dead_ms if job.status == "deadletter" else keep_ms):
                self._forget(job)

    def _schedule(self, job, due):
        job.status, job.due = "scheduled", due
        job.leaves = due if job.key else job.leaves_early
        if job.key and not job.holds and (job.overlap in ("wait", "ordered", "debounce") or job.attempt):
            job.place = due

    def _refuse_reordering(self, job):
        return "missing" if not job else "conflict" if job.status in ("processing", *ENDED) else None

    def _move(self, job, due, becoming=None):
        job.status = "scheduled"
        self._leave_rate_line(job)
        keeps_key = job.overlap == "ordered" and job.attempt and job.holds
        had_turn = not keeps_key and (job.holds or job.place is not None)
        if not keeps_key:
            job.holds, job.place = 0, None
        vars(job).update(becoming or {})
        self._schedule(job, due)
        if had_turn:
            self._admit(job.key)

    def _take_over(self, job, trigger):
        alike = {name: getattr(trigger, name) for name in ("queue_id", "priority", "rate", "rate_key", "limit")}
        others = {name: getattr(trigger, name) for name in ("payload", "max_lost", "expires", "sla", "max_wait")}
        is_on_its_way = job.status != "scheduled" and max(job.due, trigger.due) <= self.now
        if is_on_its_way and alike.items() <= vars(job).items():
            vars(job).update(others)
        else:
            self._move(job, max(trigger.due, self.now), alike | others | {"first_due": trigger.due})
        job.deadline = job.sla and job.first_due + job.sla
        if (record := self.idempotency_records.get(job.idempotency)) and not trigger.idempotency:
            # The earlier trigger's key now lasts only for its time.
            self.idempotency_records[job.idempotency] = (*record[:4], "lapses")
        job.idempotency = trigger.idempotency
        self._note(job, "debounced")
        return job.id

    def _place_by_priority(self, job):
        if job.overlap not in ("ordered", "replace"):
            job.place = job.rank + (LOW if job.priority < 0 else 0)

    def _is_held_back_by_rate(self, job):
        if not job.rate or job.rate_place is not None:
            return False
        job.rate_place = job.rank
        if not self._is_throttled(job) and job.leaves_early <= self.now:
            return False
        self._wait_for_rate(job)
        return True

    def _is_throttled(self, job):
        place = self.rate_line(job.rate_key).index(job)
        if place <= job.last_place_ahead:
            self._set_rate_time(job, place)
        return place > job.last_place_ahead

    def _wait_for_rate(self, job):
        job.status, job.leaves = "throttled" if self._is_throttled(job) else "scheduled", job.leaves_early

    def _set_rate_time(self, job, place):
        first = max(self.next_starts.get(job.rate_key, 0), self.now if place else 0)
        job.due = max(job.due, math.ceil(first + place * (1000 / job.rate)))

    def _leave_rate_line(self, job):
        if job.rate_place is not None:
            job.rate_place = None
            for place, each in enumerate(self.rate_line(job.rate_key)):
                if place in (0, job.last_place_ahead) and each.status == "throttled":
                    self._set_rate_time(each, place)
                    each.status, each.leaves = "scheduled", each.leaves_early

    def _note_start(self, job):
        gap, allowed = 1000 / job.rate, self.next_starts.get(job.rate_key, 0)
        slack = max(gap / 20, 10)
        counts_from = self.now if self.now > allowed + gap + slack else max(allowed, self.now - slack)
        self.next_starts[job.rate_key] = counts_from + gap
        self._leave_rate_line(job)

    def _fall_due(self, job):
        if self._has_expired(job):
            self._end(job, "skipped")
        elif not job.key or job.holds:
            self._offer(job)
        elif job.place is not None:
            job.status = "waiting"
            if job.priority:
                self._place_by_priority(job)
            self._admit(job.key)
        elif self._fits(job):
            self._hold(job)
        elif job.overlap == "skip":
            self._end(job, "skipped")
        else:
            self._replace(job)

    def _replace(self, job):
        rivals = [each for each in self.holders(job.key) if not each.stopping]
        rivals += [each for each in self.line(job.key) if each.place == FRONT]
        excess = len(rivals) + 1 - self._limit(job)
        job.status, job.place = "waiting", FRONT
        self._admit(job.key)
        for rival in rivals[: max(0, excess)]:
            self._cancel(rival)

    def _limit(self, job):
        return min(each.limit for each in [job, *self.holders(job.key)])

    def _fits(self, job):
        return len(self.holders(job.key)) < self._limit(job)

    def _hold(self, job):
        job.holds, job.place = 1 + max((each.holds for each in self.holders(job.key)), default=0), None
        self._offer(job)
        self.new_holders.append(job)

    def _admit(self, key):
        while line := self.line(key):
            job = line[0] if line[0].due <= self.now else next((each for each in line if each.place >= LOW), line[0])
            if job.status != "waiting" or not self._fits(job):
                return
            self._hold(job)

    def _let_go(self, job):
        job.holds, job.place = 0, None
        self._admit(job.key)

    def _offer(self, job):
        if not self._is_held_back_by_rate(job):
            job.dispatch += 1
            job.status = "parked" if job.lost >= 2 else "prioritized" if job.priority else "pending"

    def _start(self, job, lease, lease_ms, types):
        if job.due > self.now:
            return job.due - self.now
        if job.queue_id in self.paused:
            return PAUSED
        if self._has_expired(job):
            self._end(job, "skipped")
            return DROPPED
        if types and job.type not in types:
            job.status = "parked"
            return DROPPED
        if job.rate and self.now < self.next_starts.get(job.rate_key, 0):
            self._wait_for_rate(job)
            return DROPPED
        job.status, job.attempt, job.lease, job.lease_ends = "processing", job.attempt + 1, lease, self.now + lease_ms
        if job.rate:
            self._note_start(job)
        return None

    def _outlives(self, job, event):
        """Ends an attempt. A job that was being cancelled ends with it."""
        self._note(job, event)
        if job.stopping:
            self._end(job, "cancelled")
        return not job.stopping

    def _fail(self, job, failure):
        job.timeout = None
        if not self._outlives(job, "failed"):
            return
        if "retry_ms" not in failure:
            return self._end(job, "deadletter")
        job.retries += 1
        self._note(job, "retry_scheduled")
        self._run_again(job, self.now + failure["retry_ms"])

    def _lose(self, job):
        if job.timeout:
            return self._fail(job, job.timeout)
        job.lost += 1
        if not self._outlives(job, "lease_lost"):
            return
        if job.lost > job.max_lost:
            return self._end(job, "deadletter")
        self._run_again(job, max(job.due, self.now - 1000))

    def _run_again(self, job, due):
        if job.overlap != "ordered":
            self._let_go(job)
        self._schedule(job, due)

    def _cancel(self, job):
        if job.status != "processing":
            self._end(job, "cancelled")
        elif not job.stopping:
            job.stopping = True
            self._note(job, "cancel_requested")

    def _free_idempotency_key(self, job):
        if (self._first_of(job.idempotency) or [None])[0] == job.id:
            del self.idempotency_records[job.idempotency]
            self._note(job, "idempotency_key_freed")

    def _end(self, job, status):
        job.status, job.ended = status, self.now
        self._note(job, "deadlettered" if status == "deadletter" else status)
        self._leave_rate_line(job)
        self._let_go(job)
        if job.deadline and (status == "cancelled" or (status == "completed" and self.now <= job.deadline)):
            job.deadline = None

    def _forget(self, job):
        if job.deadline:
            self._miss_deadline(job)
        del self.jobs[job.id]

    def _miss_deadline(self, job):
        job.deadline = None
        self._note(job, "sla_missed")

    def _has_expired(self, job):
        return job.expires and self.now > job.expires and not job.attempt and job.status not in ENDED

    def _first_of(self, idempotency):
        if first := self.idempotency_records.get(idempotency):
            job = self.jobs.get(first[0])
            is_kept_by_job = job and job.status not in ENDED and len(first) == 4
            return first if first[3] > self.now or is_kept_by_job else None

    def _ranked(self, statuses, queue_id):
        jobs = (job for job in self.having(*statuses) if job.queue_id == queue_id)
        return sorted(jobs, key=lambda job: (job.rank, job.id))

    def _leased(self, id, lease):
        job = self.jobs.get(id)
        return job if job and job.status == "processing" and job.lease == lease else None

    def _of_tenant(self, tenant, id):
        job = self.jobs.get(id)
        return job if job and job.queue_id.startswith(f"{tenant}/") else None

    def _note(self, job, event):
        self.events.append((job.id, event))
