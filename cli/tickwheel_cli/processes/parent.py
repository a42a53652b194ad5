"""The parent of a service that runs with `--processes`. It holds the sockets, and runs no part of the service."""

import logging
import os
import signal
import socket
import sys
import time
from contextlib import suppress

from tickwheel.errors import TickwheelError
from tickwheel.internal.runtime.health_server import listen_on
from tickwheel.internal.runtime.joint_health import LOOPBACK, has_started
from tickwheel.internal.runtime.siblings import Siblings
from tickwheel_cli.local.child import Child, stop_together
from tickwheel_cli.processes.stop_signals import StopRequested, StopSignals
from tickwheel_cli.processes.supervisor import Supervisor
from tickwheel_cli.processes.watchdog import Watchdog

log = logging.getLogger(__name__)

_STARTING_TICK_SECONDS = 0.05
_TICK_SECONDS = 0.25
# A process gets this long to stop after its drain. Only one that hangs takes so long.
_STOPPING_SECONDS = 30


class Parent:
    def __init__(
        self, service: str, count: int, shared: socket.socket | None, drain_seconds: float, hung_seconds: float
    ) -> None:
        self._hung_seconds = hung_seconds
        self._shared = shared
        self._stopping_seconds = drain_seconds + _STOPPING_SECONDS
        self._signals = StopSignals(hurry=self._hurry)
        self._own = {number: listen_on(LOOPBACK, 0) for number in range(1, count + 1)}
        ports = {number: own.getsockname()[1] for number, own in self._own.items()}
        self._children: dict[int, Child] = {}
        for number, own in self._own.items():
            siblings = Siblings(number, ports, own, shared)
            # Each child runs this same command afresh, because neither Kafka's client nor an app's connections would
            # survive a fork.
            self._children[ports[number]] = Child(
                f"{service} process {number}",
                [sys.executable, *sys.orig_argv[1:]],
                env=os.environ | siblings.environment,
                pass_fds=siblings.descriptors,
            )

    def run(self) -> None:
        """Run until told to stop. Raises if a process cannot start, or fails to stop in good order."""
        with self._signals.installed():
            try:
                with suppress(StopRequested):
                    # One child starts before the others, so that a mistake in the set-up is reported once.
                    first, *others = self._children
                    self._start([first])
                    self._start(others)
                    self._keep_running()
            finally:
                stopped = self._stop()
        # An exit by SIGTERM is no failure: that child was still loading, and had nothing to drain.
        if failed := [child for child in stopped if child.returncode not in (0, -signal.SIGTERM)]:
            raise TickwheelError("; ".join(f"{child.name} {child.ending}" for child in failed))

    def _start(self, ports: list[int]) -> None:
        for port in ports:
            self._children[port].start()
        for port in ports:
            while not has_started(port):
                self._pause(_STARTING_TICK_SECONDS)
                # A child that dies while starting is not restarted, because it would only fail again.
                if not (child := self._children[port]).running:
                    raise TickwheelError(f"{child.name} could not start: it {child.ending}")

    def _keep_running(self) -> None:
        supervisor = Supervisor(log.warning)
        for child in self._children.values():
            supervisor.watch(child, time.monotonic())
        watchdogs = [Watchdog(child, port, self._hung_seconds) for port, child in self._children.items()]
        log.info("%d processes have started", len(self._children))
        while True:
            self._pause(_TICK_SECONDS)
            for hung in [each.child for each in watchdogs if each.is_hung()]:
                log.warning("%s has not answered for %g s (TICKWHEEL_HUNG_SECONDS)", hung.name, self._hung_seconds)
                hung.kill()
            supervisor.run_once(time.monotonic())

    def _pause(self, seconds: float) -> None:
        time.sleep(seconds)
        self._signals.check()

    def _stop(self) -> list[Child]:
        # Once the children have let go of the port too, clients are refused rather than left waiting.
        for listener in filter(None, (self._shared, *self._own.values())):
            listener.close()
        running = [child for child in self._children.values() if child.running]
        stop_together(running, self._stopping_seconds)
        return running

    def _hurry(self) -> None:
        for child in self._children.values():
            child.signal(signal.SIGINT)
