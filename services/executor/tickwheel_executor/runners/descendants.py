"""Finding and ending every process that an executor has started, however indirectly, even after its death.

Parent ids are lost at that death, and a child can drop its environment, group and session. But it keeps its resource
limits, and Linux has ignored the limit on file locks since 2003. So the executor sets that limit to a number of its
own. Other systems have no such limit, and there nothing is found.

The guard process imports this without site-packages, so it uses only the standard library.
"""

import os
import resource
import signal
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from functools import cache

_RLIMIT_LOCKS = 10
_NO_MARK = 0
_GRACE_SECONDS = 0.2
_KILLING_SECONDS = 2.0


@cache
def mark_descendants() -> int:
    """Mark this process and all that it starts from now on, and return the mark."""
    if sys.platform != "linux":
        return _NO_MARK
    mark = 2**62 + int.from_bytes(os.urandom(7))
    try:
        resource.setrlimit(_RLIMIT_LOCKS, (mark, resource.getrlimit(_RLIMIT_LOCKS)[1]))
    except (OSError, ValueError):
        return _NO_MARK
    return mark


def freeze_descendants(mark: int, spared: Collection[int]) -> None:
    """Stop every other process with the mark. A handler that waits for one would take its death for its end."""
    frozen = {os.getpid(), *spared}
    while running := _find(mark) - frozen:
        for pid in running:
            with suppress(OSError):
                os.kill(pid, signal.SIGSTOP)
        frozen |= running


def end_descendants(mark: int) -> bool:
    """Send TERM to every other process with the mark, and KILL after a moment's grace. Returns whether all ended."""
    began, number = time.monotonic(), signal.SIGTERM
    while (marked := _find(mark) - {os.getpid()}) and time.monotonic() < began + _KILLING_SECONDS:
        if number == signal.SIGTERM or time.monotonic() > began + _GRACE_SECONDS:
            for pid in marked:
                with suppress(OSError):
                    os.kill(pid, number)
        number = signal.SIGKILL
        time.sleep(0.01)
    return not marked


def _find(mark: int) -> set[int]:
    found = set[int]()
    if sys.platform == "linux" and mark != _NO_MARK:
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with suppress(OSError):
                if resource.prlimit(pid, _RLIMIT_LOCKS)[0] == mark and not _is_zombie(pid):
                    found.add(pid)
    return found


def _is_zombie(pid: int) -> bool:
    with open(f"/proc/{pid}/stat", "rb") as status:
        return status.read().rpartition(b") ")[2].startswith(b"Z")
