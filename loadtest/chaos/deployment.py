"""A running cluster with its producer. Faults are done to it, and it is then checked to see that it still works."""

import logging
import random
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from loadtest.chaos.api import Api
from loadtest.chaos.job_editor import JobEditor
from loadtest.chaos.ledger import Notes, now
from loadtest.chaos.mix import HANDLERS, submission
from loadtest.chaos.notes import CutOff, LeftRunning, LossAlarm, Trouble
from loadtest.chaos.producer import Producer
from loadtest.chaos.proxy import Proxy
from loadtest.chaos.schedule_editor import ScheduleEditor
from loadtest.chaos.service import Service
from loadtest.chaos.services import Services, Setup
from loadtest.chaos.topics import Topics
from loadtest.chaos.topologies import Servers
from loadtest.chaos.waiter_submitter import WaiterSubmitter
from loadtest.chaos.waiting import PATIENCE_SECONDS, GaveUp, wait_for
from loadtest.chaos.work import FINISH_FILE
from loadtest.chaos.workflow_submitter import WorkflowSubmitter
from loadtest.chaos.workload import Workload
from tickwheel.internal.store.ids import shard_for

log = logging.getLogger(__name__)

_UNFINISHED = ("scheduled", "pending", "processing")


class Deployment:
    def __init__(self, services: Services, seed: int, stack: ExitStack) -> None:
        self.services, self.servers, self.ledger, self.seed = services, services.servers, services.ledger, seed
        self.rng = random.Random(f"{self.servers.topology} {seed}")
        self.timers = services.setup.timers
        self.fault_began_at = 0.0
        ports = [planner.port for planner in services.of("planner")]
        self.http_proxies = [stack.enter_context(Proxy(port)) for port in ports]
        self.api, self._patient_api, proxied_api = (
            stack.enter_context(closing(Api(each, services.admin_key, self.ledger, timeout)))
            for each, timeout in (
                (ports, 2),
                # Edits wait a long time for a reply, because one that was given up on could still be applied after a
                # later one.
                (ports[::-1], PATIENCE_SECONDS),
                ([proxy.port for proxy in self.http_proxies], 2),
            )
        )
        self.topics = Topics(self.servers.kafka_bootstrap, services.namespace, services.partitions)
        self.producer = Producer(proxied_api, self.ledger, self.servers.kafka_bootstrap, self.topics.intake)
        candidates = (f"probe-{number}" for number in range(services.shards * 20))
        self._key_on_each_shard = {shard_for("default", key, services.shards): key for key in candidates}.values()

    def workload(self, rate: float) -> Workload:
        editor = ScheduleEditor(self._patient_api, self.ledger, random.Random(self.seed))
        handlers = [each for each in HANDLERS if each != "http" or self.services.http_workers]
        job_editor = JobEditor(self.api, self.producer, self.ledger, random.Random(f"edits {self.seed}"))
        workflows = WorkflowSubmitter(self.api, self.producer, self.ledger, random.Random(f"workflows {self.seed}"))
        waiters = WaiterSubmitter(self.api, self.producer, self.ledger, random.Random(f"waits {self.seed}"))
        duties = [workflows.submit_one, waiters.submit_one]
        return Workload(self.producer, editor, job_editor, duties, rate, self.seed, handlers)

    def notes(self) -> Notes:
        return Notes.read(self.ledger.directory)

    def victim(self, role: str) -> Service:
        """Return the copy that has run longest, once it is ready.

        A restart must not hide that it had stopped working.
        """
        service = min(self.services.of(role), key=lambda each: each.started_at)
        service.wait_until_ready()
        self.begin_fault()
        return service

    def begin_fault(self) -> None:
        """Mark the fault's start. A fault that first waits for its victim to be well calls this again."""
        self.fault_began_at = now()

    @contextmanager
    def cut_off(self, services: Iterable[Service]) -> Iterator[None]:
        """Note that the block keeps these services from Redis."""
        pids, since = [service.child.pid for service in services], now()
        try:
            yield
        finally:
            self.ledger.note(*(CutOff(pid, since, now()) for pid in pids))

    def sleep(self, seconds: float) -> None:
        """Let a fault last. Meanwhile, restart any service that exits, as a supervisor would."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))
            self.services.restart_exited()

    def pause(self, longest: float = 2) -> None:
        self.sleep(self.rng.uniform(0.3, longest))

    def submit_to_each_shard(self, **details: Any) -> list[str]:
        numbered = zip(self._key_on_each_shard, self.producer.numbers, strict=False)
        return self.producer.submit(
            [submission("probe", number, key=key, overlap="allow", **details) for key, number in numbered]
        )

    def probe(self) -> None:
        """Return once a new job on every shard has been accepted, run and recorded."""
        path = f"/jobs/status?ids={','.join(self.submit_to_each_shard())}"

        def have_ended() -> bool:
            self.services.restart_exited()
            return not any(job["status"] in _UNFINISHED for job in self.api.get(path))

        wait_for(have_ended, "new jobs to run on every shard")

    def note_loss_alarms(self) -> None:
        """A restart forgets the count, so this is done after every fault."""
        for service in self.services.all:
            if service.metric("tickwheel_data_loss_total"):
                self.ledger.note(LossAlarm(service.name, now()))

    def wait_until_kafka_delivers(self) -> None:
        """Check that jobs pass through Kafka. Rescue would hide an executor or dispatcher that had stopped using it."""
        for dispatcher in self.services.of("dispatcher"):
            self._submit_until_it_rises(dispatcher, "tickwheel_dispatched_total")
        for executor in self.services.of("executor"):
            self._submit_until_it_rises(executor, "tickwheel_claims_total", via="kafka")

    def settle(self, patience: float = PATIENCE_SECONDS) -> None:
        """Wait while jobs go on ending, and then note the audit log. Jobs that are left are the checker's to report."""
        (self.ledger.directory / FINISH_FILE).touch()
        self.topics.wait_until_read(self.topics.intake)
        fewest, deadline = None, 0.0
        while left := len(self._unended_workflows()) + sum(map(self.api.get("/jobs/stats").get, _UNFINISHED)):
            if fewest is None or left < fewest:
                fewest, deadline = left, time.monotonic() + patience
            elif time.monotonic() > deadline:
                self.ledger.note(*map(LeftRunning, self._unended_workflows()))
                break
            self.sleep(0.2)
        self.note_loss_alarms()
        wait_for(self._is_audit_relayed, "the audit log to catch up")
        self.topics.copy_events(self.ledger)

    @contextmanager
    def recording_trouble(self) -> Iterator[None]:
        """Make a failure a violation, so that the ledgers of a long run are still checked."""
        try:
            yield
        except Exception as error:
            log.error("%s", error, exc_info=not isinstance(error, GaveUp))
            self.ledger.note(Trouble(f"{type(error).__name__}: {error}", now()))

    def _submit_until_it_rises(self, service: Service, metric: str, **labels: str) -> None:
        service.wait_until_ready()
        before = service.metric(metric, **labels)

        def has_risen() -> bool:
            self.submit_to_each_shard()
            return service.metric(metric, **labels) > before

        wait_for(has_risen, f"jobs to pass through {service.name} by Kafka")

    def _unended_workflows(self) -> list[str]:
        """Return a page of each status. A planner of the last release has no such route."""
        replies = [self.api.call("GET", f"/workflows?status={status}") for status in ("pending", "running")]
        return [each["id"] for reply in replies if reply.status_code != 404 for each in reply.raise_for_status().json()]

    def _is_audit_relayed(self) -> bool:
        # A shard that cannot be reached shows no owner and no events.
        return all(each["dispatcher"] and not each["unrelayed_events"] for each in self.api.get("/cluster")["shards"])


@contextmanager
def deployed(servers: Servers, setup: Setup, directory: Path, seed: int = 0) -> Iterator[Deployment]:
    with Services(servers, setup, directory) as services, ExitStack() as stack:
        yield Deployment(services, seed, stack)
