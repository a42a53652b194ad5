"""What the transitions should do to jobs that no schedule made. It shares no code with the product."""

import math
from dataclasses import dataclass, field

ENDED = ("completed", "deadletter", "cancelled", "skipped")
LEAD_MS, STEP_MS = 150, 50
DAY_MS = 86_400_000
DROPPED, PAUSED = 0, -1
FRONT = 0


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
    def leaves(self):
        return self.due if self.key else math.ceil((self.due - LEAD_MS) / STEP_MS) * STEP_MS

    @property
    def parked_set(self):
        return self.lost >= 2, self.type


class Model:
    def __init__(self, now):
        self.now = now
        self.jobs = {}
        self.paused = set()
        # An idempotency key -> its job's id, queue and type, and until when it outlives that job.
        self.idempotency_records = {}
        # A lease -> the jobs that it took straight from the store.
        self.direct_claims = {}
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
        if job.idempotency:
            self.idempotency_records[job.idempotency] = job.id, job.queue_id, job.type, self.now + DAY_MS
        self.jobs[job.id] = job
        self._schedule(job, max(job.due, self.now))
        return job.id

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
        granted, pending = [], self._oldest("pending", queue_id, min(due_by, self.now))

        def start(jobs):
            for job in jobs[: limit - len(granted)]:
                if self._start(job, lease, lease_ms, types) is None:
                    granted.append(job.id)

        for parked_set in [each for each in parked_sets if each[0]][:1] + [each for each in parked_sets if not each[0]]:
            parked = [job for job in self._oldest("parked", queue_id, self.now) if job.parked_set == parked_set]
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
            self._end(job, "completed")
            if job.retries:
                self._note(job, "retry_succeeded")
        elif kind == "failed":
            self._fail(job, outcome)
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

    def cancel(self, tenant, id, force):
        job = self._of_tenant(tenant, id)
        if not job:
            return "missing"
        if job.status == "cancelled":
            return None
        if job.status in ENDED or (job.status == "processing" and not force):
            return "conflict"
        return self._cancel(job)

    def act_on_dead_letter(self, tenant, id, action):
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
        self._note(job, "retried")
        self._schedule(job, self.now)
        return True

    def purge(self, keep_ms, keep_dead_ms):
        for job in self.having(*ENDED):
            if job.ended <= self.now - (keep_dead_ms if job.status == "deadletter" else keep_ms):
                self._forget(job)

    def _schedule(self, job, due):
        job.status, job.due = "scheduled", due
        if job.key and not job.holds and (job.overlap in ("wait", "ordered") or job.attempt):
            job.place = due

    def _fall_due(self, job):
        if self._has_expired(job):
            self._end(job, "skipped")
        elif not job.key or job.holds:
            self._offer(job)
        elif job.place is not None:
            job.status = "waiting"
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

    def _admit(self, key):
        for job in self.line(key):
            if job.status != "waiting" or not self._fits(job):
                return
            self._hold(job)

    def _let_go(self, job):
        job.holds, job.place = 0, None
        self._admit(job.key)

    def _offer(self, job):
        job.dispatch += 1
        job.status = "parked" if job.lost >= 2 else "pending"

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
        job.status, job.attempt, job.lease, job.lease_ends = "processing", job.attempt + 1, lease, self.now + lease_ms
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

    def _end(self, job, status):
        job.status, job.ended = status, self.now
        self._note(job, "deadlettered" if status == "deadletter" else status)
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
            return first if first[3] > self.now or (job and job.status not in ENDED) else None

    def _oldest(self, status, queue_id, due_by):
        jobs = (job for job in self.having(status) if job.queue_id == queue_id and job.due <= due_by)
        return sorted(jobs, key=lambda job: (job.due, job.id))

    def _leased(self, id, lease):
        job = self.jobs.get(id)
        return job if job and job.status == "processing" and job.lease == lease else None

    def _of_tenant(self, tenant, id):
        job = self.jobs.get(id)
        return job if job and job.queue_id.startswith(f"{tenant}/") else None

    def _note(self, job, event):
        self.events.append((job.id, event))
