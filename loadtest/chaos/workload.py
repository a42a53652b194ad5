"""The steady load: short jobs at a set rate, long jobs, workflows, waits, cancels and edits, on a thread each."""

import itertools
import math
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from loadtest.chaos.job_editor import JobEditor
from loadtest.chaos.ledger import now
from loadtest.chaos.mix import LONG_SECONDS, costly_job, key_holder_and_next, random_submissions, submission
from loadtest.chaos.producer import Producer
from loadtest.chaos.schedule_editor import ScheduleEditor

_BULK_SECONDS = 0.25
_LONG_JOB_SECONDS = 7.5
_COSTLY = ("process", "command", "http")


class Workload:
    def __init__(
        self,
        producer: Producer,
        editor: ScheduleEditor,
        job_editor: JobEditor,
        duties_in_format_2: Sequence[Callable[[], None]],
        rate: float,
        seed: int,
        handlers: Sequence[str],
    ) -> None:
        self._producer = producer
        self._editor = editor
        self._job_editor = job_editor
        self._duties_in_format_2 = duties_in_format_2
        self._rate = rate
        self._rng = random.Random(seed)
        self._costly_rng, self._long_rng = random.Random(f"costly {seed}"), random.Random(f"long {seed}")
        self._costly_handlers = itertools.cycle([each for each in handlers if each in _COSTLY])
        self._long_kinds = list(itertools.product(handlers, (False, True)))
        self._to_cancel: deque[tuple[str, bool]] = deque()
        self._stopping = threading.Event()
        self._duties: list[Future[None]] = []
        self._began, self._sent = 0.0, 0

    @contextmanager
    def running(self) -> Iterator[None]:
        self._editor.create_all()
        for _ in range(len(self._long_kinds)):
            self._submit_long()
        self._began = time.monotonic()
        duties: list[tuple[Callable[[], None], float]] = [
            (self._submit, _BULK_SECONDS),
            (self._submit_costly, 1),
            (self._submit_long, _LONG_JOB_SECONDS),
            (self._cancel, 0.05),
            (self._editor.edit_one, 0.5),
            (self._job_editor.edit_some, 0.5),
            *((partial(self._do_in_format_2, duty), 0.5) for duty in self._duties_in_format_2),
        ]
        with ThreadPoolExecutor(len(duties)) as threads:
            self._duties = [threads.submit(self._repeat, *duty) for duty in duties]
            try:
                yield
            finally:
                self._stopping.set()
        self.raise_if_broken()
        self._editor.pause_all()
        self._producer.flush()

    def raise_if_broken(self) -> None:
        for duty in self._duties:
            if duty.done():
                duty.result()

    def _repeat(self, duty: Callable[[], None], pause: float) -> None:
        while not self._stopping.wait(pause):
            duty()

    def _do_in_format_2(self, duty: Callable[[], None]) -> None:
        if self._job_editor.has_format_2:
            duty()

    def _submit(self) -> None:
        """Submit one bulk. Bulks go one at a time, which keeps ordered keys in order, and catch up after an outage."""
        # A bulk has at most a second's jobs, so that catching up does not starve the services.
        count = min(math.ceil(self._rate), int((time.monotonic() - self._began) * self._rate) - self._sent)
        self._sent += count
        numbers = list(itertools.islice(self._producer.numbers, count))
        submissions = random_submissions(self._rng, numbers, self._job_editor.has_format_2)
        self._producer.publish([each for each in submissions if each.kind == "intake"])
        if submissions := [each for each in submissions if each.kind != "intake"]:
            for each, id in zip(submissions, self._producer.submit(submissions), strict=True):
                if each.kind == "cancelled":
                    self._to_cancel.append((id, each.note.number % 3 == 0))

    def _submit_costly(self) -> None:
        """These do not catch up after an outage, since a burst of them would start a process each."""
        self._producer.submit([costly_job(self._costly_rng, next(self._costly_handlers), next(self._producer.numbers))])

    def _submit_long(self) -> None:
        """Submit a job that lasts minutes. Each kind of handler has its turn, without a key and with one."""
        self._long_kinds.append(self._long_kinds.pop(0))
        (handler, is_keyed), numbers = self._long_kinds[-1], self._producer.numbers
        until = now() + self._long_rng.uniform(*LONG_SECONDS)
        if is_keyed:
            self._producer.submit(key_holder_and_next(handler, (next(numbers), next(numbers)), until=until))
        else:
            self._producer.submit([submission("long", next(numbers), handler=handler, until=until)])

    def _cancel(self) -> None:
        while self._to_cancel and not self._stopping.is_set():
            self._producer.cancel(*self._to_cancel.popleft())
