"""Repeating one HTTP request on many connections, with so little CPU that the server sets the pace."""

import asyncio
import random
import re
import time
from typing import NamedTuple, cast

import uvloop

from loadtest.harness.checks import BrokenRun

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
# Each time that a request is sent, this placeholder is replaced by a new idempotency key.
_NEW_KEY = "<new key>"


class Hammered(NamedTuple):
    answers: int
    seconds: float
    own_cpu_seconds: float


class _Connection(asyncio.Protocol):
    def __init__(self, request: bytes, status: int) -> None:
        self.answers = 0
        self.ended = asyncio.get_running_loop().create_future()
        self._request = request
        self._status_line = b"HTTP/1.1 %d" % status
        self._received = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def begin(self, until: float) -> None:
        self._until = until
        self._send()

    def data_received(self, data: bytes) -> None:
        self._received = answer = self._received + data
        head_end = answer.find(b"\r\n\r\n")
        if head_end < 0:
            return
        length = _LENGTH.search(answer, 0, head_end)
        if length is None or not answer.startswith(self._status_line):
            return self._fail(f"the planner answered {answer[:300]!r}")
        if len(answer) < head_end + 4 + int(length[1]):
            return
        self._received = b""
        self.answers += 1
        if time.monotonic() < self._until:
            self._send()
        else:
            self.ended.set_result(None)

    def connection_lost(self, error: Exception | None) -> None:
        self._fail("the planner closed a connection")

    def _send(self) -> None:
        self.transport.write(self._request.replace(_NEW_KEY.encode(), b"%x" % random.getrandbits(64)))

    def _fail(self, reason: str) -> None:
        if not self.ended.done():
            self.ended.set_result(reason)


def request(
    method: str, path: str, api_key: str | None = None, body: bytes = b"", is_repeatable: bool = False
) -> bytes:
    lines = [f"{method} {path} HTTP/1.1", "Host: 127.0.0.1"]
    if api_key:
        lines.append(f"Authorization: Bearer {api_key}")
    if body:
        lines += ["Content-Type: application/json", f"Content-Length: {len(body)}"]
    if is_repeatable:
        lines.append(f"Idempotency-Key: {_NEW_KEY}")
    return "\r\n".join([*lines, "", ""]).encode() + body


def hammer(port: int, request: bytes, status: int, connections: int, seconds: float) -> Hammered:
    """Keep one request in flight on each connection to a loopback port. Any other status breaks the run."""

    async def run() -> Hammered:
        loop = asyncio.get_running_loop()
        opened = [
            (await loop.create_connection(lambda: _Connection(request, status), "127.0.0.1", port))[1]
            for _ in range(connections)
        ]
        try:
            began, cpu = time.monotonic(), time.process_time()
            for connection in opened:
                connection.begin(began + seconds)
            endings = await asyncio.wait_for(asyncio.gather(*(each.ended for each in opened)), seconds + 30)
            if failure := next(filter(None, endings), None):
                raise BrokenRun(failure)
            return Hammered(sum(each.answers for each in opened), time.monotonic() - began, time.process_time() - cpu)
        finally:
            for connection in opened:
                connection.transport.close()

    return uvloop.run(run())
