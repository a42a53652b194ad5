"""Finding loopback ports for servers."""

import random
import socket
from collections.abc import Callable
from pathlib import Path

from tickwheel.errors import SetupError

LOOPBACK = "127.0.0.1"
# Given a port on which a server listens, this returns the one that others are told to use, such as a proxy's.
Announce = Callable[[int], int]

# These are below the ephemeral ranges of Linux and macOS, so no outgoing connection takes the port of a restarting
# server.
_CANDIDATES = range(12_000, 32_000)
_MAX_RESERVATIONS = 100

# Holding the UDP port of the same number keeps other processes' `free_port` off it until the server has bound it.
_reservations: dict[int, socket.socket] = {}


def free_port() -> int:
    """Return a loopback port that nothing uses and no other Tickwheel process is about to."""
    for port in random.SystemRandom().sample(_CANDIDATES, 200):
        if is_free(port) and reserve(port):
            return port
    raise SetupError(f"found no free port on {LOOPBACK} between {_CANDIDATES.start} and {_CANDIDATES.stop}")


def remembered_port(record: Path) -> int:
    """Return the port kept in the file `record` if it is still free; otherwise keep and return a new one."""
    kept = record.read_text().strip() if record.exists() else ""
    if kept.isdecimal() and is_free(int(kept)) and (int(kept) in _reservations or reserve(int(kept))):
        return int(kept)
    port = free_port()
    record.parent.mkdir(parents=True, exist_ok=True)
    record.write_text(f"{port}\n")
    return port


def is_free(port: int) -> bool:
    """Tell whether a server could listen on this loopback port now."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


def is_listening(port: int) -> bool:
    """Tell whether something accepts connections on this loopback port."""
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0


def reserve(port: int) -> bool:
    """Keep `free_port` off this port, in every process, and tell whether it was unreserved until now."""
    reservation = socket.socket(type=socket.SOCK_DGRAM)
    try:
        reservation.bind((LOOPBACK, port))
    except OSError:
        reservation.close()
        return False
    _reservations[port] = reservation
    if len(_reservations) > _MAX_RESERVATIONS:
        _reservations.pop(next(iter(_reservations))).close()
    return True
