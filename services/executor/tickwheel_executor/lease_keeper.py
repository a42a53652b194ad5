"""Keeping leases and time limits, on a thread of its own so that a blocked event loop loses neither."""

import asyncio
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import uvloop

from tickwheel.errors import TickwheelError
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.runtime.loops import Alarm
from tickwheel.internal.store import Store
from tickwheel.internal.tasks import cancel_all
from tickwheel_executor.attempt import Attempt
from tickwheel_executor.drain import exit_now
from tickwheel_executor.renewals import Renewals
from tickwheel_executor.runners.guard import Guard
from tickwheel_executor.running_jobs import RunningJobs

_WATCH_SECONDS = 0.1
_IDLE_SECONDS = 1.0
_CLOSING_SECONDS = 2.0
# Work that holds a key ends with the executor when this share of its time to stop is left. The guard acts a little
# later, for an executor that cannot.
_EXIT_SHARE, _KILL_SHARE = 0.3, 0.2


class LeaseKeeper:
    """Renews leases and stops attempts that have lost their lease, timed out or been cancelled.

    `on_stuck` is called, on the keeper's thread, with an attempt that has ignored a request to stop for too long.
    """

    def __init__(
        self, settings: Settings, running_jobs: RunningJobs, guard: Guard, on_stuck: Callable[[Attempt], None]
    ) -> None:
        self._settings = settings
        self._attempts = running_jobs.attempts
        self._claimer = running_jobs.claimer
        self._terms = running_jobs.terms
        self._renewal_seconds = running_jobs.terms.renewal_seconds
        self._guard = guard
        self._on_stuck = on_stuck
        self._kill_at = math.inf
        # Without this, a pass that began before a job started could withdraw that job's deadline from the guard.
        self._passing = threading.Lock()
        running_jobs.before_keyed_work = self._tell_guard_of_key
        self._is_closed = False
        self._end_idle_wait: Callable[[], object] | None = None
        self._thread = threading.Thread(target=lambda: uvloop.run(self._keep()), name="leases", daemon=True)

    async def raise_if_it_dies(self) -> None:
        """Raise if the keeper dies, since without it no lease would be renewed."""
        while self._thread.is_alive() or self._is_closed:
            await asyncio.sleep(1)
        raise RuntimeError("the lease keeper has died")

    def wake(self) -> None:
        """Tell the keeper that attempts were added. This costs nothing unless it was idle."""
        if (end_idle_wait := self._end_idle_wait) is not None:
            self._end_idle_wait = None
            end_idle_wait()

    @contextmanager
    def running(self) -> Iterator[None]:
        self._thread.start()
        try:
            yield
        finally:
            self._is_closed = True
            with suppress(RuntimeError):  # it has woken by itself, and its loop has closed
                self.wake()
            # A uvloop that is still running when the interpreter shuts down crashes the process.
            self._thread.join(_CLOSING_SECONDS)

    async def _keep(self) -> None:
        store = Store(self._settings)
        renewals = Renewals(store, self._claimer, self._attempts)
        hints = asyncio.create_task(store.shards.listen(f"stop:{self._claimer.worker}", renewals.note_cancel))
        while not self._is_closed:
            if hints.done():
                hints.result()
            with self._passing:
                self._watch(renewals)
            await (asyncio.sleep(_WATCH_SECONDS) if self._attempts else self._wait_while_idle())
        await cancel_all([hints])
        await renewals.close()
        await store.close()

    async def _wait_while_idle(self) -> None:
        loop, alarm = asyncio.get_running_loop(), Alarm()
        self._end_idle_wait = partial(loop.call_soon_threadsafe, loop.call_later, _WATCH_SECONDS, alarm.ring)
        # This is checked again, because an attempt may have been added, or the keeper closed, before `_end_idle_wait`
        # was set.
        if not self._attempts and not self._is_closed:
            await alarm.sleep(_IDLE_SECONDS)
        self._end_idle_wait = None

    def _watch(self, renewals: Renewals) -> None:
        now, to_renew, holders = time.monotonic(), set(), []
        for attempt in self._attempts.copy():
            # Most jobs end before their first renewal is due, and so never have one.
            if is_stale := now > attempt.lease.renewed + self._renewal_seconds:
                to_renew.add(attempt.lease.shard)
            if attempt.is_finished:
                continue
            if attempt.stop_reason:
                if now > attempt.stopped + self._settings.stuck_seconds:
                    self._on_stuck(attempt)
            elif is_stale and now > attempt.must_end_by - self._terms.stopping_seconds:
                # If no renewal was even sent, the fault is this process's own.
                attempt.stop("outage" if renewals.is_waiting_for(attempt.lease.shard) else "lease")
            elif 0 < attempt.delivery.timeout_seconds < now - attempt.timed_from:
                attempt.stop("timeout")
            # A command or a worker process has its own deadline with the guard, which `on_renew` moves.
            if attempt.delivery.holds_key and attempt.on_renew is None:
                holders.append(attempt)
        self._keep_keys_exclusive(holders, now)
        renewals.start(to_renew)

    def _keep_keys_exclusive(self, holders: list[Attempt], now: float) -> None:
        """End the process rather than let its work run on beside a key's next holder."""
        first = min(holders, key=lambda each: each.must_end_by, default=None)
        ends = first.must_end_by if first else math.inf
        if first and now > ends - self._terms.stopping_seconds * _EXIT_SHARE:
            self._guard.on_exit("released" if first.lease.is_cut_off or first.stop_reason == "outage" else "lost")
            exit_now(
                TickwheelError(
                    f"job {first.delivery.id} ({first.delivery.body['type']}) is losing its lease and has not stopped, "
                    "so this executor ends before its key passes on; to spare the executor, have the handler check "
                    "job.stopping, or use process=True"
                ),
                first,
            )
        self._kill_at = ends - self._terms.stopping_seconds * _KILL_SHARE
        self._guard.note_alive(self._kill_at)

    def _tell_guard_of_key(self, lease_ends: float) -> None:
        """A handler may take Python's lock for good before the keeper's next pass, which otherwise corrects this."""
        kill_at = max(lease_ends - self._terms.stopping_seconds * _KILL_SHARE, time.monotonic() + 3 * _WATCH_SECONDS)
        with self._passing:
            if kill_at < self._kill_at:
                self._kill_at = kill_at
                self._guard.note_alive(kill_at)
        self.wake()
