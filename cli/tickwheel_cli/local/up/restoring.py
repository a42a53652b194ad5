"""Restoring a backup into the Redis of `tickwheel up`, whether that is running or not."""

import asyncio
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from tickwheel.errors import Unavailable
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.runtime.discovery import running_up
from tickwheel.internal.runtime.environment import load_settings
from tickwheel.internal.store import Store
from tickwheel.internal.store.backup.export import running_services
from tickwheel.internal.store.backup.restore import refuse_if_holding_data
from tickwheel_cli.local.redis_server import RedisServer
from tickwheel_cli.local.up.data_folder import DataFolder
from tickwheel_cli.output import remark

_USUAL_FOLDER = Path(".tickwheel")
# A service that did not stop cleanly still counts as a member for a few seconds.
_LEAVING_SECONDS = 15


class RestoreTarget:
    """This is the Redis of the `up` that has `data_dir`, else that of the settings, else that of an `up` nearby."""

    def __init__(self, data_dir: Path | None) -> None:
        self.settings, up = load_settings(), running_up(data_dir)
        self._folder: DataFolder | None = None
        self._redis: RedisServer | None = None
        if up and (data_dir or up.redis_url == self.settings.redis_url):
            self._folder = DataFolder(up.data_dir)
            servers = {"TICKWHEEL_REDIS_URL": up.redis_url, "TICKWHEEL_KAFKA_BOOTSTRAP": up.kafka_bootstrap}
            own = {"TICKWHEEL_NAMESPACE": up.namespace, "TICKWHEEL_SHARDS": str(up.shards)}
            self.settings = load_settings({**os.environ, **servers, **own})
        elif data_dir or (not self.settings.redis_url and _USUAL_FOLDER.is_dir()):
            self._folder = DataFolder(data_dir or _USUAL_FOLDER)
            self._redis = RedisServer(self._folder.redis)
            self.settings = replace(Settings.from_env(os.environ), redis_url=self._redis.url)

    @contextmanager
    def without_services(self, *, replacing: bool) -> Iterator[None]:
        """Have `up`'s Redis running, and its services stopped, until the block ends."""
        if self._folder is None:
            yield
        elif self._redis:
            with self._folder.locked(), self._redis:
                yield
        else:
            if not replacing:
                asyncio.run(self._refuse_early())
            remark("Waiting for `tickwheel up` to stop its services, which it will start again.")
            with self._folder.services_held():
                asyncio.run(self._wait_for_members_to_leave())
                yield

    async def _refuse_early(self) -> None:
        """Refuse now what the restore would refuse, so that running jobs are not interrupted for nothing."""
        store = Store(self.settings)
        try:
            with suppress(Unavailable):  # the restore will say why
                await refuse_if_holding_data(store)
        finally:
            await store.close()

    async def _wait_for_members_to_leave(self) -> None:
        store, give_up_at = Store(self.settings), time.monotonic() + _LEAVING_SECONDS
        with suppress(Unavailable):  # the restore will say why
            while await running_services(store) and time.monotonic() < give_up_at:
                await asyncio.sleep(0.2)
        await store.close()
