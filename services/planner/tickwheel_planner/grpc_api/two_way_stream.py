"""ProcessJobs: requests come up the stream, and jobs and answers go down it."""

import asyncio
from collections import deque
from contextlib import suppress

import grpc

from tickwheel.errors import InvalidInput, Unavailable
from tickwheel_planner.grpc_api import conversions, messages
from tickwheel_planner.grpc_api.answers import AboutJob, answer_all, error_response
from tickwheel_planner.grpc_api.calls import Call
from tickwheel_planner.grpc_api.feed import MOST_JOBS
from tickwheel_planner.grpc_api.streams import Gone, Stream, Streams, checked_max_jobs

_MOST_FEEDS = 16
_MOST_IN_BATCH = 1000
_GATHER_SECONDS, _MOST_GATHERINGS = 0.001, 10
# This bounds a worker that asks for batches and has registered no concurrency.
_DEFAULT_MOST_JOBS = 100
# Past either of these, the stream is not read until some requests have been answered.
_MOST_UNANSWERED, _MOST_UNANSWERED_BYTES = 500, 1024 * 1024


class TwoWayStream(Stream):
    def __init__(self, streams: Streams, call: Call) -> None:
        super().__init__(streams, call)
        self._unanswered: deque[messages.ProcessRequest] = deque()
        self._unanswered_bytes = 0
        self._has_requests, self._has_room = asyncio.Event(), asyncio.Event()
        self._is_reading = True
        self._is_batched = False

    async def serve(self) -> None:
        await self._call.rpc.send_initial_metadata(())
        self._work(self._keep_answering())
        try:
            await self._run(self._keep_reading)
        finally:
            self._stop_working()

    def _stop_working(self) -> None:
        super()._stop_working()
        self._is_reading = False
        self._has_requests.set()

    async def _keep_reading(self) -> None:
        """Requests that arrive while others are being answered are answered together."""
        while (request := await self._call.rpc.read()) is not grpc.aio.EOF and self._is_reading:
            if request.batch and (len(request.batch) > _MOST_IN_BATCH or request.WhichOneof("request")):
                raise InvalidInput(f"batch: must be alone in its message, with at most {_MOST_IN_BATCH:,} requests")
            self._is_batched |= bool(request.batch)
            self._unanswered.extend(request.batch or [request])
            self._unanswered_bytes += request.ByteSize()
            self._has_requests.set()
            if len(self._unanswered) >= _MOST_UNANSWERED or self._unanswered_bytes >= _MOST_UNANSWERED_BYTES:
                self._has_room.clear()
                await self._has_room.wait()
        self._is_reading = False
        self._has_requests.set()

    async def _keep_answering(self) -> None:
        while self._is_reading or self._unanswered:
            await self._has_requests.wait()
            await self._gather()
            requests, self._unanswered, self._unanswered_bytes = self._unanswered, deque(), 0
            if self._is_reading:
                self._has_requests.clear()
            self._has_room.set()
            for feed in self._feeds.values():
                if feed.lapsed_id and self._is_reading:
                    feed.lapsed_id = None
                    feed.alarm.ring()
            while requests:
                await self._answer_some(requests)
        if not self._streams.stopping.is_set():
            self._end()

    async def _gather(self) -> None:
        """Wait a moment while reports keep coming, since a write to Redis costs as much as several of them."""
        count = 0
        for _ in range(_MOST_GATHERINGS):
            if not count < len(self._unanswered) < sum(feed.unreported for feed in self._feeds.values()) / 2:
                return
            count = len(self._unanswered)
            await asyncio.sleep(_GATHER_SECONDS)

    async def _respond(self, *responses: messages.ProcessResponse) -> None:
        if self._is_batched and responses:
            await self._write(messages.ProcessResponse(batch=responses))
        else:
            await self._write(*responses)

    async def _answer_some(self, requests: deque[messages.ProcessRequest]) -> None:
        """Answer the first requests, as far as each is about another job."""
        about_jobs: dict[str, AboutJob] = {}
        others: list[messages.ProcessRequest] = []
        while requests:
            if (kind := requests[0].WhichOneof("request")) in (None, "dequeue"):
                others.append(requests.popleft())
            elif (id := getattr(requests[0], kind).job_id) in about_jobs:
                break
            else:
                about_jobs[id] = getattr(requests.popleft(), kind)
        answers = await answer_all(self._call, about_jobs) if about_jobs else []
        for request in others:
            try:
                await self._dequeue(request)
            except (InvalidInput, Unavailable) as error:
                answers.append(error_response(error))
        # Reports that came before the worker left are still recorded.
        with suppress(Gone):
            await self._respond(*answers)

    async def _dequeue(self, outer: messages.ProcessRequest) -> None:
        if not outer.HasField("dequeue"):
            raise InvalidInput("the request is empty; set one of dequeue, complete, fail and renew_lease")
        if self._is_closed or self._streams.stopping.is_set():
            return
        request = outer.dequeue
        claim, most_jobs = conversions.claim_of(request), checked_max_jobs(request.max_jobs)
        feed = known = self._feeds.get((claim.queue_name, claim.worker_id))
        if feed is None:
            if len(self._feeds) >= _MOST_FEEDS:
                raise InvalidInput(f"a stream serves at most {_MOST_FEEDS} pairs of queue and worker; open another")
            feed = await self._open_feed(claim, _DEFAULT_MOST_JOBS, self._respond)
        feed.claim, feed.is_batched = claim, self._is_batched
        if request.HasField("max_jobs"):
            feed.most_jobs, feed.wanted = most_jobs or feed.most_jobs, None if most_jobs else 0
        else:
            feed.wanted = min((feed.wanted or 0) + (claim.limit or 1), MOST_JOBS)
        feed.alarm.ring()
        if known is None:
            # A worker that asks and at once closes its side still gets what is due.
            with suppress(Unavailable):
                await feed.send_due()
            if self._streams.stopping.is_set():
                feed.stop()
            self._work(feed.run(is_reported_elsewhere=False))
