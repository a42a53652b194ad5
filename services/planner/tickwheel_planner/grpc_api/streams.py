"""What both kinds of stream share. A stream is a few tasks, and ends with the first of them that says so."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

import grpc

from tickwheel.errors import InvalidInput, Unauthorized, Unavailable
from tickwheel_planner import metrics
from tickwheel_planner.grpc_api.calls import Call
from tickwheel_planner.grpc_api.feed import MOST_JOBS, Feed
from tickwheel_planner.worker_requests import Claim

_CHECK_SECONDS = 1
_PARTING_SECONDS = 2
_Work = Coroutine[Any, Any, None]


class Gone(Exception):
    """The worker's end of the stream has closed."""


class Streams:
    def __init__(self, stopping: asyncio.Event) -> None:
        self.stopping = stopping
        # These can outlive their streams, to finish a claim or to free jobs.
        self.tasks: set[asyncio.Task[None]] = set()

    def keep(self, work: _Work) -> asyncio.Task[None]:
        self.tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self.tasks.discard)
        return task


class Stream:
    def __init__(self, streams: Streams, call: Call) -> None:
        self._streams = streams
        self._call = call
        self._feeds: dict[tuple[str, str], Feed] = {}
        self._ending: asyncio.Future[BaseException | None] = asyncio.get_running_loop().create_future()
        self._working: list[asyncio.Future[None]] = []
        self._writing = asyncio.Lock()
        self._is_closed = False

    async def _run(self, *duties: Callable[[], _Work]) -> None:
        """Serve until the stream ends. `duties` are cancelled then, and tasks from `_work` are left to finish."""
        tasks = [self._spawn(duty()) for duty in (self._keep_checking, self._end_on_stop, *duties)]
        has_worker_gone = True
        try:
            with metrics.GRPC_STREAMS.track_inprogress():
                error = await asyncio.shield(self._ending)
            # A worker whose stream the planner ends goes on with its jobs, unless it can no longer report on them.
            has_worker_gone = error is None or isinstance(error, Gone | Unauthorized)
            if error and not isinstance(error, Gone):
                raise error
        finally:
            self._is_closed = True
            for task in tasks:
                task.cancel()
            for feed in self._feeds.values():
                self._streams.keep(feed.end(has_worker_gone))

    def _spawn(self, work: _Work) -> asyncio.Future[None]:
        def end_if_failed(task: asyncio.Future[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                self._end(error)

        (task := self._streams.keep(work)).add_done_callback(end_if_failed)
        return task

    def _work(self, work: _Work) -> None:
        self._working.append(self._spawn(work))

    def _end(self, error: BaseException | None = None) -> None:
        if not self._ending.done():
            self._ending.set_result(error)

    async def _write(self, *responses: object) -> None:
        async with self._writing:
            for response in responses:
                if self._is_closed:
                    raise Gone
                try:
                    await self._call.rpc.write(response)
                except (grpc.aio.BaseError, asyncio.InvalidStateError):
                    raise Gone from None

    async def _keep_checking(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            with suppress(Unavailable):  # a stream outlasts an outage
                await self._call.check_key()
                for feed in list(self._feeds.values()):
                    await feed.check()
                    self._after_check(feed)

    def _after_check(self, feed: Feed) -> None:
        pass

    async def _end_on_stop(self) -> None:
        await self._streams.stopping.wait()
        self._stop_working()
        # What has been claimed is sent, and what has been reported is answered.
        await asyncio.wait(self._working, timeout=_PARTING_SECONDS)
        raise Unavailable("the planner is stopping; connect again, and go on with the jobs that you hold")

    def _stop_working(self) -> None:
        for feed in self._feeds.values():
            feed.stop()

    async def _open_feed(self, claim: Claim, default_most: int, send: Callable[..., Awaitable[None]]) -> Feed:
        registered = await self._call.context.workers.registered_concurrency(self._call.tenant, claim.worker_id)
        feed = Feed(self._call, claim, min(registered or default_most, MOST_JOBS), send)
        await feed.check()
        if self._is_closed:
            raise Gone
        self._feeds[claim.queue_name, claim.worker_id] = feed
        return feed


def checked_max_jobs(most: int) -> int:
    if not 0 <= most <= MOST_JOBS:
        raise InvalidInput(f"max_jobs: must be from 0 to {MOST_JOBS:,}")
    return most
