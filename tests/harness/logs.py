"""Logging on a bench, as an executor would."""

from tickwheel.internal.model.attempt_log import AttemptLog, Progress
from tickwheel.internal.store.ids import shard_of
from tickwheel.internal.store.logs.logs import Report


class Writer:
    def __init__(self, bench, sent):
        self._bench, self._sent = bench, sent
        self.log = AttemptLog(bench.store.settings.max_log_bytes)

    def say(self, *lines):
        self.log.add(self._bench.clock.ms, "info", [line.encode() for line in lines])

    async def send(self, *lines, progress=None, is_reply_lost=False):
        self.say(*lines)
        if progress is not None:
            self.log.set_progress(Progress(progress, None))
        unsent = self.log.unsent()
        await self._bench.store.logs.append(shard_of(self._sent.id), [Report(self._sent.id, self._sent.lease, unsent)])
        if not is_reply_lost:
            self.log.confirm(unsent)


async def messages(bench, id, **options):
    return [line.message for line in await bench.store.logs.read(id, **options)]


async def log_keys(bench):
    return {key for key in await bench.redis_keys() if key.startswith(("lines:", "log-heads"))}
