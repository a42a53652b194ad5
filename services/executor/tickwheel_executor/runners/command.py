"""Running the programs that a config file names. Each is tended by a thread, so it never waits for the event loop."""

import logging
import os
import re
import selectors
import subprocess
import tempfile
import time
from collections.abc import Collection, Mapping
from typing import Any

import orjson

from tickwheel.internal.config_file import CommandHandler
from tickwheel.internal.model.fields import format_utc
from tickwheel_executor.attempt import Attempt
from tickwheel_executor.runners.base import Failure
from tickwheel_executor.runners.command_output import CommandOutput
from tickwheel_executor.runners.guard import Guard
from tickwheel_executor.runners.process_group import ProcessGroup
from tickwheel_executor.runners.tether import Tether
from tickwheel_executor.runners.thread import Threads

log = logging.getLogger(__name__)

_CLUSTER_SECRETS = (
    "TICKWHEEL_ADMIN_KEY",
    "TICKWHEEL_METRICS_KEY",
    "TICKWHEEL_REDIS_URL",
    "TICKWHEEL_KAFKA_CONFIG",
    "TICKWHEEL_DATABASE_URL",
)
_TAIL_BYTES = 8192
_CHUNK_BYTES = 65_536
_POLL_SECONDS = 0.2
_GRACE_SECONDS = 5.0
# For what a program leaves behind in its group: time to end by itself, and then from TERM to KILL.
_LINGER_SECONDS = 1.0
_LEFTOVER_GRACE_SECONDS = 2.0
_HINTS = {126: " (which usually means that a program is not executable)", 127: " (which usually means 'not found')"}


class CommandRunner:
    uses_thread = False

    def __init__(self, handler: CommandHandler, inherited: Mapping[str, str], guard: Guard, threads: Threads) -> None:
        self._handler = handler
        self._environment = {**inherited, **handler.env}
        self._command = _command_line(handler)
        self._guard = guard
        self._threads = threads

    def start(self, attempt: Attempt) -> None:
        self._threads.run(attempt, self._run)

    def _run(self, attempt: Attempt) -> dict[str, Any]:
        if (results := attempt.delivery.body.get("results")) is None:
            return self._run_with(attempt, {})
        # They can be far longer than a variable may be.
        with tempfile.NamedTemporaryFile(prefix="tickwheel-results-", suffix=".json", buffering=0) as file:
            file.write(orjson.dumps(results, option=orjson.OPT_APPEND_NEWLINE))
            return self._run_with(attempt, {"TICKWHEEL_RESULTS_FILE": file.name})

    def _run_with(self, attempt: Attempt, variables: dict[str, str]) -> dict[str, Any]:
        group = self._spawn(attempt, variables)
        pipes = _Pipes(group, self._input(attempt), CommandOutput(attempt))
        try:
            with Tether(attempt, group, _GRACE_SECONDS):
                group.begin()
                while group.leader.poll() is None:
                    pipes.pump(_POLL_SECONDS) if pipes.are_open else group.leader.wait()
                _clear_leftovers(attempt, group, pipes)
        finally:
            output = pipes.close()
            group.kill()
        if (code := group.leader.returncode) != 0 or attempt.stopping:
            raise Failure(f"the command {group.ending}{_HINTS.get(code, '')}", output=output)
        return {"exit_code": 0, "output": output}

    def _spawn(self, attempt: Attempt, variables: dict[str, str]) -> ProcessGroup:
        delivery = attempt.delivery
        environment = (
            self._environment
            | variables
            | {
                "TICKWHEEL_JOB_ID": delivery.id,
                "TICKWHEEL_ATTEMPT": str(delivery.attempt),
                "TICKWHEEL_SCHEDULED_AT": format_utc(delivery.scheduled_ms),
                "TICKWHEEL_IDEMPOTENCY_KEY": delivery.idempotency_key or delivery.id,
            }
        )
        try:
            return ProcessGroup(
                self._guard,
                self._command,
                cwd=self._handler.cwd,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except OSError as error:
            raise Failure(f"the command could not start: {error}") from None

    def _input(self, attempt: Attempt) -> bytes:
        if self._handler.stdin is not None:
            return self._handler.stdin.encode()
        # Without the newline, a shell's `read` would report failure.
        return orjson.dumps(attempt.delivery.body.get("payload"), option=orjson.OPT_APPEND_NEWLINE)


def inherited_environment(other_secrets: Collection[str]) -> dict[str, str]:
    """The executor's environment, less what would give a command the run of the cluster."""
    hidden = {*_CLUSTER_SECRETS, *other_secrets}
    if os.environ.get("TICKWHEEL_API_KEY") == os.environ.get("TICKWHEEL_ADMIN_KEY"):
        hidden.add("TICKWHEEL_API_KEY")
    return {name: value for name, value in os.environ.items() if name not in hidden}


def _command_line(handler: CommandHandler) -> list[str]:
    command = handler.command or [handler.shell_program, "-c", handler.shell or ""]
    # The shell that holds a program back until it is guarded drops variables with names such as `java.home`.
    unusual = [f"{name}={value}" for name, value in handler.env.items() if not re.fullmatch(r"(?a)(?!\d)\w+", name)]
    return ["/usr/bin/env", "--", *unusual, *command] if unusual else command


def _clear_leftovers(attempt: Attempt, group: ProcessGroup, pipes: "_Pipes") -> None:
    """End what the program left running, which could otherwise overlap the next job of its key."""
    if not group.wait_until_gone(_LINGER_SECONDS, pipes.pump):
        if not attempt.stopping:
            log.warning("stopping processes that the command left running", extra=attempt.about)
            group.terminate(_LEFTOVER_GRACE_SECONDS)
        group.wait_until_gone(pause=pipes.pump)


class _Pipes:
    """Feeds a program its input, passes on its output, and keeps the tail of that."""

    def __init__(self, group: ProcessGroup, input: bytes, output: CommandOutput) -> None:
        assert group.leader.stdout is not None
        self._stdin, self._stdout = group.stdin, group.leader.stdout
        self._unsent = memoryview(input)
        self._output = output
        self._tail = b""
        self._selector = selectors.PollSelector()
        for pipe, event in ((self._stdin, selectors.EVENT_WRITE), (self._stdout, selectors.EVENT_READ)):
            os.set_blocking(pipe.fileno(), False)
            self._selector.register(pipe, event)

    @property
    def are_open(self) -> bool:
        return bool(self._selector.get_map())

    def pump(self, seconds: float) -> None:
        if not self.are_open:
            return time.sleep(seconds)
        for key, _ in self._selector.select(seconds):
            self._write() if key.fileobj is self._stdin else self._read()

    def close(self) -> str:
        """Return the tail. The end of the pipe is not awaited, since a daemon that left the group may hold it open."""
        if self._stdout in [key.fileobj for key in self._selector.get_map().values()]:
            self._read(most_bytes=16 * _CHUNK_BYTES)
        self._output.end_line()
        self._selector.close()
        self._stdout.close()
        return self._tail.decode(errors="replace")

    def _write(self) -> None:
        try:
            self._unsent = self._unsent[self._stdin.write(self._unsent[:_CHUNK_BYTES]) or 0 :]
        except BrokenPipeError:  # the program does not want its input
            self._unsent = memoryview(b"")
        if not self._unsent:
            self._selector.unregister(self._stdin)
            self._stdin.close()

    def _read(self, most_bytes: int = _CHUNK_BYTES) -> None:
        if chunk := self._stdout.read(most_bytes):
            self._tail = (self._tail + chunk)[-_TAIL_BYTES:]
            self._output.write(chunk)
        elif chunk is not None:
            self._selector.unregister(self._stdout)
