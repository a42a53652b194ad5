"""What a process of a service that runs with `--processes` is told of the others.

Their parent opens every socket and keeps it open, so no address changes and no connection is refused while a process
is restarted. All accept on the service's port. Each also has a loopback port of its own, on which the others ask it
for its health and metrics.
"""

import os
import socket
from dataclasses import dataclass
from typing import Self

import orjson

_VARIABLE = "TICKWHEEL_INTERNAL_SIBLINGS"


@dataclass(frozen=True)
class Siblings:
    """`ports` has each process's own port, by its number. This one is `number`, and listens on `own`."""

    number: int
    ports: dict[int, int]
    own: socket.socket
    shared: socket.socket | None

    @property
    def descriptors(self) -> list[int]:
        return [each.fileno() for each in (self.own, self.shared) if each is not None]

    @property
    def environment(self) -> dict[str, str]:
        return {_VARIABLE: orjson.dumps([self.number, list(self.ports.items()), self.descriptors]).decode()}

    @classmethod
    def inherit(cls) -> Self | None:
        """Take over what a parent has passed, if there is one. Nothing that a handler starts will see any of it."""
        if (passed := os.environ.pop(_VARIABLE, None)) is None:
            return None
        number, ports, descriptors = orjson.loads(passed)
        own, *shared = sockets = [socket.socket(fileno=descriptor) for descriptor in descriptors]
        for each in sockets:
            each.set_inheritable(False)
        return cls(number, dict(ports), own, shared[0] if shared else None)
