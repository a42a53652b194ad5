"""Submitting to a cluster at a steady rate, and summing up each tenth of the time."""

import time
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from loadtest.harness.checks import BrokenRun, Tally
from loadtest.harness.cluster import SERVICES, Tickwheel
from loadtest.harness.starts import percentile, sleep_until
from loadtest.harness.system import Load

PERIODS = 10
# Each job is submitted this long before it is due.
LEAD_SECONDS = 3
_TICK_SECONDS = 0.1
_SAMPLES_A_PERIOD = 12
# Jobs are lost once none has started for this long.
_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Period:
    ends_at_seconds: float
    median_ms: float
    p99_ms: float
    worst_ms: float
    # These are medians of the period's samples: Redis's own count, and the others' resident memory.
    megabytes: dict[str, float]
    # Redis was rewriting its append-only file for this long. The second is the worst lateness at other times.
    rewriting_seconds: float = 0
    worst_otherwise_ms: float = 0


class Soak:
    def __init__(self, system: Tickwheel, rate: int, seconds: int) -> None:
        self._system = system
        self._batch = Load(round(rate * _TICK_SECONDS), per_second=rate)
        self._ticks_a_period = round(seconds / PERIODS / _TICK_SECONDS)
        self._lateness_ms: defaultdict[int, array[float]] = defaultdict(lambda: array("f"))
        self._samples: defaultdict[int, list[dict[str, float]]] = defaultdict(list)
        self._last_start = time.time()
        # These are the ticks, counted from 1970, that a rewrite touched.
        self._rewriting_ticks: set[int] = set()
        self._last_look: tuple[int, int, int] | None = None
        self._rewriting_jobs: Counter[int] = Counter()
        self._worst_otherwise_ms: defaultdict[int, float] = defaultdict(float)
        self.checker = Tally()
        # This is the least time for which a job was stored before it was due.
        self.least_lead_seconds = float(LEAD_SECONDS)

    def run(self) -> Iterator[Period]:
        """Give each period as soon as all its jobs have started."""
        began, ticks, done, sent = time.time(), self._ticks_a_period * PERIODS, 0, 0
        sample_every = max(1, self._ticks_a_period // _SAMPLES_A_PERIOD)
        while done < PERIODS:
            # After a slow answer, the ticks that were missed share one request, so that the producer catches up.
            passed = int((time.time() - began) / _TICK_SECONDS) + 1
            if owed := range(sent, min(passed, ticks)):
                self._submit(len(owed), began + sent * _TICK_SECONDS + LEAD_SECONDS)
                sent = owed.stop
            for period in {tick // self._ticks_a_period for tick in owed if tick % sample_every == 0}:
                self._samples[period].append(self._megabytes())
            if time.time() > self._last_start + _PATIENCE_SECONDS:
                raise BrokenRun(f"of its jobs, {'; '.join(self.checker.final_faults)}")
            self._note_rewrite()
            self._read_starts()
            if len(self._lateness_ms[done]) == self._jobs_a_period:
                yield self._sum_up(done)
                done += 1
            sleep_until(began + passed * _TICK_SECONDS)
        self._system.settle()
        time.sleep(0.5)  # this lets any doubled starts show
        self._read_starts()

    @property
    def _jobs_a_period(self) -> int:
        return self._ticks_a_period * self._batch.count

    def _submit(self, ticks: int, due: float) -> None:
        load = Load(self._batch.count * ticks, self._batch.per_second)
        self._system.submit(load, self.checker.expect(load.count), round(due * 1000))
        self.least_lead_seconds = min(self.least_lead_seconds, due - time.time())

    def _note_rewrite(self) -> None:
        """A rewrite began or ended somewhere between two looks, so all the ticks between them count."""
        if not (info := self._system.redis.ask("INFO", "persistence")):
            return
        look = int(time.time() / _TICK_SECONDS), info["aof_rewrites"], info["aof_rewrite_in_progress"]
        (last_tick, earlier, was_rewriting), (tick, rewrites, _) = self._last_look or look, look
        self._last_look = look
        if was_rewriting or rewrites != earlier:
            self._rewriting_ticks.update(range(last_tick, tick + 1))

    def _read_starts(self) -> None:
        jobs_a_period = self._jobs_a_period
        for start in self.checker.add(self._system.starts.read()):
            period = start.number // jobs_a_period
            self._lateness_ms[period].append(start.lateness_ms)
            if int(start.due / _TICK_SECONDS) in self._rewriting_ticks:
                self._rewriting_jobs[period] += 1
            else:
                self._worst_otherwise_ms[period] = max(self._worst_otherwise_ms[period], start.lateness_ms)
            self._last_start = start.at

    def _megabytes(self) -> dict[str, float]:
        resident = {name: self._system.resident_bytes(name) / 1e6 for name in (*SERVICES, "kafka")}
        return {"redis": self._system.redis_bytes() / 1e6, **resident}

    def _sum_up(self, index: int) -> Period:
        lateness_ms, samples = sorted(self._lateness_ms.pop(index)), self._samples.pop(index)
        return Period(
            round((index + 1) * self._ticks_a_period * _TICK_SECONDS, 1),
            percentile(lateness_ms, 0.5),
            percentile(lateness_ms, 0.99),
            percentile(lateness_ms, 1),
            {name: median(sample[name] for sample in samples) for name in samples[0]},
            self._rewriting_jobs[index] / self._batch.count * _TICK_SECONDS,
            self._worst_otherwise_ms[index],
        )
