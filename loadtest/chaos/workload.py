"""The steady load: jobs at a set rate, cancels, and edits of schedules, each on a thread of its own."""

import itertools
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from loadtest.chaos.mix import random_orders
from loadtest.chaos.producer import Producer
from loadtest.chaos.schedule_editor import ScheduleEditor

_LARGEST_BULK = 1000


class Workload:
    def __init__(self, producer: Producer, editor: ScheduleEditor, rate: float, seed: int) -> None:
        self._producer = producer
        self._editor = editor
        self._rate = rate
        self._rng = random.Random(seed)
        self._to_cancel: deque[tuple[str, bool]] = deque()
        self._stopping = threading.Event()
        self._duties: list[Future[None]] = []
        self._began, self._sent = 0.0, 0

    @contextmanager
    def running(self) -> Iterator[None]:
        self._editor.create_all()
        self._began = time.monotonic()
        with ThreadPoolExecutor() as threads:
            duties = ((self._submit, 0.1), (self._cancel, 0.05), (self._editor.edit_one, 0.5))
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

    def _submit(self) -> None:
        """Submit one bulk. Bulks go one at a time, which keeps ordered keys in order, and catch up after an outage."""
        count = min(_LARGEST_BULK, int((time.monotonic() - self._began) * self._rate) - self._sent)
        self._sent += count
        orders = random_orders(self._rng, list(itertools.islice(self._producer.numbers, count)))
        self._producer.publish([each for each in orders if each.kind == "intake"])
        if orders := [each for each in orders if each.kind != "intake"]:
            for each, id in zip(orders, self._producer.submit(orders), strict=True):
                if each.kind == "cancelled":
                    self._to_cancel.append((id, each.note.number % 3 == 0))

    def _cancel(self) -> None:
        while self._to_cancel and not self._stopping.is_set():
            self._producer.cancel(*self._to_cancel.popleft())
