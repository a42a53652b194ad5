"""The guard process, which acts for an executor that is dead, frozen or too busy to.

Its arguments are the executor's process id, the mark of its descendants, and the command that runs stand_in.py.
It reads lines from a pipe, in which times are by `time.monotonic`:

    group ID TIME            Kill this process group at that time.
    forget ID                Do not.
    alive SILENT_AT KILL_AT  Unless this comes again, run the stand-in at one time and kill the executor at the other.
    exit [OUTCOME]           Once the executor has gone, have the stand-in record this outcome for its jobs.

It is run as a script without site-packages, so it imports only the standard library and descendants.py.
"""

import math
import os
import select
import signal
import sys
import time
from contextlib import suppress
from importlib import import_module

_LONGEST_WAIT_SECONDS = 0.5


class Watch:
    def __init__(self, executor_pid: int, stand_in: list[str]) -> None:
        self.outcome: str | None = None
        self._executor_pid = executor_pid
        self._stand_in = stand_in
        self._groups: dict[int, float] = {}
        self._silent_at = self._kill_at = math.inf

    def until_executor_ends(self) -> None:
        unread = b""
        while True:
            now = time.monotonic()
            soonest = min([now + _LONGEST_WAIT_SECONDS, self._silent_at, self._kill_at, *self._groups.values()])
            # Only an empty pipe proves that no renewal came in time.
            if select.select([0], [], [], max(0, soonest - now))[0]:
                if not (chunk := os.read(0, 65_536)):
                    break
                *lines, unread = (unread + chunk).split(b"\n")
                for line in lines:
                    self._obey(*line.decode().split())
            elif os.getppid() != self._executor_pid:
                break  # a child that a handler forked is keeping the pipe open
            else:
                self._act_on_deadlines(max(now, soonest))
        for group in self._groups:
            kill_session(group)

    def _obey(self, verb: str, *words: str) -> None:
        if verb == "group":
            self._groups[int(words[0])] = float(words[1])
        elif verb == "forget":
            self._groups.pop(int(words[0]), None)
        elif verb == "alive":
            self._silent_at, self._kill_at = map(float, words)
        else:
            self.outcome = words[0] if words else None

    def _act_on_deadlines(self, now: float) -> None:
        for group in [group for group, deadline in self._groups.items() if deadline <= now]:
            kill_session(group)
            del self._groups[group]
        if self._kill_at <= now:
            self._kill_at = math.inf
            os.kill(self._executor_pid, signal.SIGKILL)
            why = "it was not renewing the lease of a job that holds a key"
            print(f"the guard killed executor process {self._executor_pid}: {why}", file=sys.stderr, flush=True)
        elif self._silent_at <= now:
            self._silent_at = math.inf
            with suppress(OSError):
                os.posix_spawn(self._stand_in[0], [*self._stand_in, "silent"], os.environ)


def kill_session(leader: int) -> None:
    # Twice, for a group that was made during the first search.
    for _ in range(2):
        signal_session(leader, signal.SIGKILL)


def signal_session(leader: int, number: int) -> None:
    """Signal every group of a leader's session: `timeout`, and a shell with job control, make groups of their own."""
    for group in {leader, *session_members(leader).values()}:
        with suppress(ProcessLookupError, PermissionError):  # macOS answers EPERM for a group of zombies
            os.killpg(group, number)


def session_members(leader: int) -> dict[int, int]:
    """The processes in a leader's session, each with its group."""
    if os.path.isdir("/proc/self"):
        names = os.listdir("/proc")
    else:
        with os.popen("/bin/ps -axo pid=") as listing:
            names = listing.read().split()
    members = {}
    for pid in map(int, filter(str.isdigit, names)):
        with suppress(OSError):
            if os.getsid(pid) == leader:
                members[pid] = os.getpgid(pid)
    return members


if __name__ == "__main__":
    # A supervisor may signal every process of the service, and the executor needs its guard while it drains.
    # Ignoring SIGCHLD has the system reap the stand-ins.
    for each in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
        signal.signal(each, signal.SIG_IGN)
    end_descendants = import_module("descendants").end_descendants
    _, pid, mark, *stand_in = sys.argv
    watch = Watch(int(pid), stand_in)
    watch.until_executor_ends()
    # A job may be handed on only when nothing of its work is left.
    if end_descendants(int(mark)) and watch.outcome:
        os.execv(stand_in[0], [*stand_in, watch.outcome])
