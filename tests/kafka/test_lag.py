"""Reading the lag must never harm the service that reads it."""

import signal

from tickwheel.internal.kafka import lag
from tickwheel.internal.kafka.topics import Topics


async def test_the_lag_returns_after_librdkafka_has_aborted(new_cluster, monkeypatch):
    monkeypatch.setattr(lag, "_FRESH_SECONDS", 0)
    monkeypatch.setattr(lag, "_REST_FACTOR", 0)
    cluster = new_cluster(partitions=1)
    Topics(cluster.settings).ensure_blocking(cluster.topic(), 60_000)
    cluster.produce(cluster.topic(), [b"1", b"2"])
    watch = lag.LagWatch(cluster.settings)

    async def is_read():
        return any([await watch.latest(30) == {cluster.topic(): [2]} for _ in range(3)])

    try:
        assert await is_read()
        aborted = watch._reader
        aborted.send_signal(signal.SIGABRT)
        await aborted.wait()
        assert await is_read() and watch._reader is not aborted
    finally:
        await watch.close()
