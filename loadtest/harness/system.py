"""A system under test, on a fresh append-only Redis."""

import os
import shutil
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import psutil

from loadtest.harness.checks import BrokenRun, Tally
from loadtest.harness.flows import Flows, FlowTally
from loadtest.harness.output import ROOT, new_folder
from loadtest.harness.starts import Starts, Timings, sleep_until, wait_for
from tickwheel_cli.local import Child, RedisServer
from tickwheel_cli.local.redis_server import QUICK_REPLICATION

# This names the child process in which Redis rewrites its append-only file.
REWRITE = "redis rewrite"
# Readings are taken this long before the first job is due, when all are still waiting.
_READING_SECONDS = 0.4
# A lead is the expected time of submitting times the first of these, or the next if that was too short.
_LEAD_MARGINS = (1.3, 1.6, 3)


@dataclass(frozen=True)
class Load:
    count: int
    # None means that all the jobs are due at one instant.
    per_second: float | None = None
    type: str = "noop"
    # The jobs are spread over this many `ordered` keys.
    keys: int = 0
    # The jobs take the priorities from 1 to this in turn.
    priorities: int = 0

    @property
    def gap_ms(self) -> float:
        return 1000 / self.per_second if self.per_second else 0


@dataclass(frozen=True)
class Run:
    timings: Timings
    submits_per_second: float
    redis_bytes_per_job: float
    # These are each process's CPU for a job: until it is due, and from then until nothing is left to do for it.
    storing_us: dict[str, float]
    running_us: dict[str, float]


class System(ABC):
    # If this is true, a doubled, early or misplaced start breaks the run. Otherwise it is only reported.
    is_strict = True
    # A start may look this early before it counts as early.
    tolerance_ms = 0.0
    # If this is true, its Redis gets a replica, on the same machine.
    has_replica = False
    # This has each system's latest rate of submitting, from which its next lead is chosen.
    _submit_rates: ClassVar[dict[tuple[str, bool], float]] = {}

    def __init__(self, name: str, guessed_submit_rate: float) -> None:
        self.name = name
        self.processes: dict[str, list[Child]] = {}
        self._guessed_submit_rate = guessed_submit_rate
        self._next_number = 0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._stack = stack
            self.directory = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="tickwheel-bench-")))
            self.starts = Starts(self.directory / "starts")
            self.starts.directory.mkdir()
            self.redis = RedisServer(self.directory / "redis")
            self.redis.start()
            self._stack.callback(self.redis.kill)
            self.processes["redis"] = [self.redis.child]
            if self.has_replica:
                self._attach_replica()
            self.env = {name: value for name, value in os.environ.items() if not name.startswith("TICKWHEEL_")}
            self.env |= {"BENCH_STARTS": str(self.starts.directory), "BENCH_REDIS_URL": self.redis.url}
            self._start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        with self._stack:
            if isinstance(error, Exception):
                self.keep_logs()

    def keep_logs(self) -> None:
        """Save what could explain a failure, which would otherwise go with the temporary folder."""
        folder = new_folder(f"failed-{self.name.lower()}")
        for path in [*self.directory.rglob("*.log"), *self.starts.directory.iterdir()]:
            shutil.copy(path, folder)
        print(f"{self.name}'s logs and start times are kept in {folder}", file=sys.stderr)

    def warm_up(self, count: int) -> None:
        """Run jobs that are not measured, so it does not matter if some fall due before the rest are stored."""
        load = Load(count)
        checker, numbers = self.expect_jobs(load)
        sleep_until(self._store(load, numbers, margin=1, spare_seconds=0.2)[0])
        self._run_unmeasured(checker)

    def run(self, load: Load, cut_off_seconds: float | None = None) -> Run:
        """Store all the jobs, then time their starts. A cut-off counts from the last due time."""
        for margin in _LEAD_MARGINS:
            checker, numbers = self.expect_jobs(load)
            bytes_before, cpu_before = self.redis_bytes(), self.cpu_seconds()
            due, submit_rate = self._store(load, numbers, margin, spare_seconds=_READING_SECONDS + 0.5)
            if time.time() < due - _READING_SECONDS / 2:
                break
            print(f"{self.name}: jobs fell due before all were stored, so they are not measured", file=sys.stderr)
            self._run_unmeasured(checker)
        else:
            raise BrokenRun("jobs kept falling due before all were stored")
        sleep_until(due - _READING_SECONDS)
        bytes_waiting, cpu_waiting = self.redis_bytes(), self.cpu_seconds()
        last_due = due + load.count * load.gap_ms / 1000
        sleep_until(last_due)
        cut_off_at = None if cut_off_seconds is None else last_due + cut_off_seconds
        timings = self.starts.take(checker, cut_off_at=cut_off_at, strict=self.is_strict)
        if not timings.unstarted:
            self.settle()
        started = len(timings.lateness_ms)
        return Run(
            timings,
            submit_rate,
            (bytes_waiting - bytes_before) / load.count,
            {name: (used - cpu_before[name]) / load.count * 1e6 for name, used in cpu_waiting.items()},
            {name: (used - cpu_waiting[name]) / started * 1e6 for name, used in self.cpu_seconds().items()},
        )

    def run_now(self, load: Load) -> Timings:
        """Submit jobs one at a time with no delay. Each is due from just before its submit."""
        checker, numbers = self.expect_jobs(load)
        self.submit_singly(numbers, load.gap_ms)
        return self.starts.take(checker, strict=self.is_strict)

    def run_flows(self, flows: Flows) -> Timings:
        """Time workflows from just before the first is built and submitted, since they run as they arrive."""
        checker = FlowTally(flows, self._next_number, time.time(), self.tolerance_ms)
        self._next_number += flows.jobs
        self.submit_flows(flows, checker.numbers)
        timings = self.starts.take(checker, strict=self.is_strict)
        self.settle()
        return timings

    def warm_up_flows(self, count: int) -> None:
        """Run about this many jobs that are not measured, half in each shape."""
        self.run_flows(Flows("chain", count // 6, 3))
        self.run_flows(Flows("fan", 1, count // 2))

    def submit_flows(self, flows: Flows, numbers: range) -> None:
        """Store the workflows by the system's fastest means."""
        raise NotImplementedError(f"{self.name} is not set up for workflows")

    def expect_jobs(self, load: Load) -> tuple[Tally, range]:
        """Number a load's jobs. No number is used twice, so an earlier run's job that starts again is noticed."""
        checker = Tally(self._next_number, lambda n: n % load.keys if load.keys else None, self.tolerance_ms)
        self._next_number += load.count
        return checker, checker.expect(load.count)

    def settle(self) -> None:
        """Wait for the work that follows the last start."""
        wait_for(lambda: self.redis.info().get("aof_rewrite_in_progress") == 0, 300, "Redis to rewrite its file")

    def cpu_seconds(self) -> dict[str, float]:
        used = {name: self._total(name, lambda process: sum(process.cpu_times()[:4])) for name in self.processes}
        own = sum(psutil.Process(self.redis.child.pid).cpu_times()[:2])
        return used | {"redis": own, REWRITE: max(0, used["redis"] - own)}

    def resident_bytes(self, name: str) -> float:
        return self._total(name, lambda process: process.memory_info().rss)

    def redis_bytes(self) -> int:
        """Return redis's memory, less the buffers that come and go."""
        info = self.redis.command("INFO", "memory")
        return int(info["used_memory"] - info["mem_clients_normal"] - info["mem_aof_buffer"])

    @abstractmethod
    def submit(self, load: Load, numbers: range, first_ms: int) -> None:
        """Store the jobs by the system's fastest means."""

    @abstractmethod
    def submit_singly(self, numbers: range, gap_ms: float) -> None: ...

    @abstractmethod
    def _start(self) -> None: ...

    def _attach_replica(self) -> None:
        options = {"replicaof": self.redis.address.replace(":", " "), **QUICK_REPLICATION}
        replica = RedisServer(self.directory / "replica", options=options)
        self.redis.command("CONFIG", "SET", "repl-diskless-sync-delay", 0)
        replica.start()
        self._stack.callback(replica.kill)
        self.processes["replica"] = [replica.child]
        wait_for(replica.is_in_sync, 60, "the replica to sync")

    def _store(self, load: Load, numbers: range, margin: float, spare_seconds: float) -> tuple[float, float]:
        """Submit with a lead that should just suffice. Returns the first due time and the rate of submitting."""
        kind = self.name, load.keys + load.priorities > 0
        expected = self._submit_rates.get(kind, self._guessed_submit_rate / (2 if load.keys else 1))
        began = time.time()
        first_ms = round((began + load.count / expected * margin + spare_seconds) * 1000)
        self.submit(load, numbers, first_ms)
        rate = load.count / (time.time() - began)
        # The estimate follows a fall at once, and a rise only half way.
        self._submit_rates[kind] = min(rate, (rate + expected) / 2)
        return first_ms / 1000, rate

    def _run_unmeasured(self, checker: Tally) -> None:
        self.starts.take(checker, strict=self.is_strict)
        self.settle()

    def _spawn(self, name: str, command: Sequence[str | Path]) -> Child:
        child = Child(name, command, env=self.env, cwd=ROOT, log_path=self.directory / f"{name}.log")
        self.processes.setdefault(name, []).append(child)
        self._stack.callback(child.kill)
        child.start()
        return child

    def _total(self, name: str, read: Callable[[psutil.Process], float]) -> float:
        """Return a reading summed over the processes of this name and their descendants."""
        total = 0.0
        for child in self.processes[name]:
            if not child.running:
                raise BrokenRun(child.with_log(f"{name} {child.ending}"))
            parent = psutil.Process(child.pid)
            for process in (parent, *parent.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    total += read(process)
        return total
