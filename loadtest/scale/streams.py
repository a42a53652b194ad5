"""What open streams of live events cost a burst. loadtest/README.md gives the method."""

import selectors
import socket
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import httpx

from loadtest.harness.checks import BrokenRun
from loadtest.harness.cluster import Tickwheel, jobs
from loadtest.harness.output import verdict
from loadtest.harness.system import Load
from tickwheel_cli.local import KafkaCluster

_STREAMS = 200
_BURST_JOBS = 80_000
_ROUNDS = 5
_TARGET = 0.9
_CATCH_UP_SECONDS = 10
# A job that is already stored has three changes of status, and job.completed.
_EVENTS_OF_A_JOB = 4
# These are of one length. The last job.created events may still be on their way when a stream opens, and do not count.
_STATUS, _COMPLETED = b"\nevent: job.status", b"\nevent: job.comple"
_NO_STREAMS = "no streams"

# Each of these gives the job that each stream follows, or None for all of the tenant's jobs.
_AUDIENCES: dict[str, Callable[[list[str]], list[str | None]]] = {
    _NO_STREAMS: lambda ids: [],
    "1 stream of everything and 199 of one job": lambda ids: [
        None,
        *(ids[n * len(ids) // _STREAMS] for n in range(1, _STREAMS)),
    ],
    "200 streams of everything": lambda ids: [None] * _STREAMS,
}


class _Outcome(NamedTuple):
    rate: float
    dropped: int
    during: int
    arrived: int
    expected: int


class _Readers:
    """One thread reads every stream as fast as it can, and counts the events without parsing them."""

    def __init__(self, url: str, api_key: str, job_ids: list[str | None]) -> None:
        self.events = self.dropped = 0
        self._selector, self._closing = selectors.DefaultSelector(), threading.Event()
        self._tails: dict[socket.socket, bytes] = {}
        for id in job_ids:
            stream = socket.create_connection(("127.0.0.1", httpx.URL(url).port or 80), 60)
            self._tails[stream] = b""
            path = "/api/v1/events" + (f"?job_id={id}" if id else "")
            stream.sendall(f"GET {path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {api_key}\r\n\r\n".encode())
            if stream.recv(12) != b"HTTP/1.1 200":
                raise BrokenRun("a stream was refused")
            self._selector.register(stream, selectors.EVENT_READ, stream)
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._selector.close()
        for stream in self._tails:
            stream.close()

    def _read(self) -> None:
        while not self._closing.is_set():
            for key, _ in self._selector.select(0.2):
                chunk = b""
                with suppress(OSError):
                    chunk = key.data.recv(256 * 1024)
                if not chunk or chunk.endswith(b"\r\n0\r\n\r\n"):
                    self.dropped += 1
                    self._selector.unregister(key.data)
                text = self._tails[key.data] + chunk
                self.events += text.count(_STATUS) + text.count(_COMPLETED)
                self._tails[key.data] = text[1 - len(_STATUS) :]


class _Watched(Tickwheel):
    """Its streams are opened once a burst is stored, before it falls due."""

    audience = _NO_STREAMS
    readers: _Readers | None = None
    expected = during = 0

    def submit(self, load: Load, numbers: range, first_ms: int) -> None:
        if self.readers:
            self.readers.close()
        followed = _AUDIENCES[self.audience](list(self.client.submit_many(jobs(load, numbers, first_ms))))
        self.expected = _EVENTS_OF_A_JOB * sum(1 if id else load.count for id in followed)
        self.readers = _Readers(self.url, self.api_key, followed)
        self._stack.callback(self.readers.close)

    def settle(self) -> None:
        """This is called as soon as the burst's last job is seen to have started."""
        self.during = self.readers.events if self.readers else 0
        super().settle()


def streams(kafka: KafkaCluster, scale: float) -> Iterator[str]:
    """A burst with 200 streams of live events open, against the same burst with none."""
    outcomes: dict[str, list[_Outcome]] = {name: [] for name in _AUDIENCES}
    names = list(_AUDIENCES)
    for turn in range(max(1, round(_ROUNDS * scale))):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            outcomes[name].append(_burst(kafka, name, scale))
    alone = outcomes.pop(_NO_STREAMS)
    yield f"{_NO_STREAMS}: {statistics.median(each.rate for each in alone):,.0f} starts a second"
    for name, runs in outcomes.items():
        ratios = sorted(run.rate / base.rate for run, base in zip(runs, alone, strict=True))
        ratio, total = statistics.median(ratios), _Outcome._make(map(sum, zip(*runs, strict=True)))
        yield f"{name}: {ratio:.0%} of that, from {ratios[0]:.0%} to {ratios[-1]:.0%}: {verdict(ratio >= _TARGET)}"
        yield (
            f"  {total.dropped} streams dropped; of {total.expected:,} events, {total.during:,} had arrived at the "
            f"burst's end, and {total.arrived:,} after up to {_CATCH_UP_SECONDS * scale:g} s more of an idle cluster"
        )


def _burst(kafka: KafkaCluster, audience: str, scale: float) -> _Outcome:
    """Each burst has a new cluster, since one goes on noting changes for minutes after its last stream has closed."""
    with _Watched(1000, kafka) as system:
        system.audience = audience
        system.warm_up(round(30_000 * scale))
        rate = system.run(Load(round(_BURST_JOBS * scale))).timings.starts_per_second
        readers, give_up_at = system.readers, time.monotonic() + _CATCH_UP_SECONDS * scale
        assert readers is not None
        while readers.events < system.expected and time.monotonic() < give_up_at:
            time.sleep(0.1)
        return _Outcome(rate, readers.dropped, system.during, readers.events, system.expected)
