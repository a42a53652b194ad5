"""How far each topic's consumer group is behind."""

import asyncio
import math
import sys
import time
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from pathlib import Path

import orjson

from tickwheel.internal.kafka.config import client_properties
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.topic_names import intake_topic

# This maps a topic to each partition's count of uncommitted records, which is None where Kafka did not say.
Lags = dict[str, list[int | None]]

_READER = str(Path(__file__).with_name("lag_reader.py"))
# The reader has shorter deadlines of its own, so this is only for one that hangs.
_READING_SECONDS = 30
_LONGEST_ANSWER = 16 * 1024 * 1024
_FRESH_SECONDS = 1.0
_USABLE_SECONDS = 30.0
# With many topics a reading takes a while, and is then kept for this many times as long.
_REST_FACTOR = 10


def total_lag(partitions: list[int | None] | None) -> int | None:
    """Return none unless every partition's lag is known."""
    return None if partitions is None or None in partitions else sum(filter(None, partitions))


class LagWatch:
    """A cache of the lag. It asks Kafka only on demand, and keeps no caller waiting longer than that caller allows.

    The asking is done by a child process, which ends when this one does.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lags: Lags | None = None
        self._fresh_until = self._usable_until = -math.inf
        self._reading: asyncio.Task[None] | None = None
        self._reader: Process | None = None

    async def latest(self, wait_seconds: float) -> Lags | None:
        """Return the lag of the jobs topics and the intake, or None if Kafka has not answered lately."""
        if time.monotonic() > self._fresh_until:
            if self._reading is None or self._reading.done():
                self._reading = asyncio.create_task(self._refresh(), name="consumer lag")
            await asyncio.wait([self._reading], timeout=wait_seconds)
        return self._lags if time.monotonic() < self._usable_until else None

    async def _refresh(self) -> None:
        started = time.monotonic()
        self._lags = await self._read()
        now = time.monotonic()
        rest = 0 if self._lags is None else min((now - started) * _REST_FACTOR, _USABLE_SECONDS / 2)
        self._fresh_until, self._usable_until = now + max(_FRESH_SECONDS, rest), now + _USABLE_SECONDS

    async def close(self) -> None:
        if self._reading is not None:
            self._reading.cancel()
            await asyncio.wait([self._reading])
        await self._end_reader()

    async def _read(self) -> Lags | None:
        lags: Lags | None = None
        with suppress(OSError, RuntimeError, ValueError):  # the reader could not start, has ended, or hangs
            async with asyncio.timeout(_READING_SECONDS):
                lags = await self._ask_reader()
        # A client that has lost a broker may never find a group's coordinator again, so it is replaced.
        if lags is None or any(None in partitions for partitions in lags.values()):
            await self._end_reader()
        return lags

    async def _ask_reader(self) -> Lags:
        if self._reader is None or self._reader.returncode is not None:
            self._reader = await asyncio.create_subprocess_exec(
                sys.executable, "-P", _READER, stdin=PIPE, stdout=PIPE, limit=_LONGEST_ANSWER
            )
        assert self._reader.stdin is not None and self._reader.stdout is not None
        request = {
            "properties": client_properties(self._settings, {"allow.auto.create.topics": False}),
            "prefix": f"{self._settings.namespace}.jobs.",
            "name": intake_topic(self._settings.namespace),
        }
        self._reader.stdin.write(orjson.dumps(request, default=dict) + b"\n")
        lags: Lags = orjson.loads(await self._reader.stdout.readline())
        return lags

    async def _end_reader(self) -> None:
        reader, self._reader = self._reader, None
        if reader is not None:
            with suppress(ProcessLookupError):
                reader.kill()
            await reader.communicate()
