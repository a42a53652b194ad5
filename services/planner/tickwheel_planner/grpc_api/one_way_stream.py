"""StreamJobs: jobs go down the stream, and their reports come by other calls."""

from tickwheel.errors import Conflict
from tickwheel_planner.grpc_api import conversions, messages
from tickwheel_planner.grpc_api.feed import Feed
from tickwheel_planner.grpc_api.streams import Stream, checked_max_jobs


class OneWayStream(Stream):
    async def serve(self, request: messages.StreamJobsRequest) -> None:
        claim, most_jobs = conversions.claim_of(request), checked_max_jobs(request.max_jobs)
        feed = await self._open_feed(claim, 1, lambda response: self._write(response.job))
        feed.most_jobs, feed.wanted = most_jobs or feed.most_jobs, None
        await self._call.rpc.send_initial_metadata(())
        self._work(feed.run(is_reported_elsewhere=True))
        await self._run()

    def _after_check(self, feed: Feed) -> None:
        # The worker has no way to say on this stream that it is awake again.
        if feed.lapsed_id:
            raise Conflict(f"the lease on job {feed.lapsed_id} ran out unreported, so the stream ends; connect again")
