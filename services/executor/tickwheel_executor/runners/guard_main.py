"""The guard process: it kills process groups at their deadlines, and all its executor's descendants when that has gone.

It reads lines from a pipe: `GROUP DEADLINE` sets a group's deadline, by `time.monotonic`, and `GROUP` forgets it.
It is run as a script without site-packages, so it imports only the standard library and descendants.py.
"""

import os
import select
import signal
import sys
import time
from contextlib import suppress
from importlib import import_module

_LONGEST_WAIT_SECONDS = 0.5


def guard(executor_pid: int) -> None:
    # A supervisor may signal every process of the service, and the executor needs its guard while it drains.
    for each in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(each, signal.SIG_IGN)
    deadlines: dict[int, float] = {}
    unread = b""
    while True:
        now = time.monotonic()
        wait = max(0, min([now + _LONGEST_WAIT_SECONDS, *deadlines.values()]) - now)
        # Only an empty pipe proves that no renewal came in time.
        if select.select([0], [], [], wait)[0]:
            if not (chunk := os.read(0, 65_536)):
                break
            *lines, unread = (unread + chunk).split(b"\n")
            for line in lines:
                _obey(line, deadlines)
        elif os.getppid() != executor_pid:
            break  # a child that a handler forked is keeping the pipe open
        else:
            for group in [group for group, deadline in deadlines.items() if deadline <= now + wait]:
                kill_session(group)
                del deadlines[group]
    for group in deadlines:
        kill_session(group)


def _obey(line: bytes, deadlines: dict[int, float]) -> None:
    group, _, deadline = line.partition(b" ")
    if deadline:
        deadlines[int(group)] = float(deadline)
    else:
        deadlines.pop(int(group), None)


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
    end_descendants = import_module("descendants").end_descendants
    guard(int(sys.argv[1]))
    end_descendants(int(sys.argv[2]))
