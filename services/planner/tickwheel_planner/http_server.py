"""uvicorn, with deadlines. Left to itself, it waits for ever on a client that has stopped sending or reading."""

import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import orjson
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from tickwheel.internal.runtime.loops import Alarm
from tickwheel_planner import metrics

CLOSING_SECONDS = 5
# A route puts this in the scope of a request whose reply has no end.
IS_STREAM = "tickwheel.is_stream"
_KEEP_ALIVE_SECONDS = 75
_MOST_HEAD_BYTES = 256 * 1024
_MOST_COMMAND_BYTES = 4096


class _Transfer:
    """The time that a request or reply has been under way. It is counted in ticks, so a busy planner blames nobody."""

    def __init__(self) -> None:
        self._seconds = self._stalled_seconds = self._progress = 0

    def is_overdue(self, progress: int, timeout_seconds: int) -> bool:
        """Count a second. `progress` is any number that changes as bytes move."""
        self._seconds += 1
        self._stalled_seconds = self._stalled_seconds + 1 if progress == self._progress else 0
        self._progress = progress
        return self._seconds > timeout_seconds or self._stalled_seconds >= timeout_seconds / 3


class _Connection(HttpToolsProtocol):
    # A new connection counts as being in a request, so that one which never sends is closed too.
    _is_in_request = _is_in_head = True
    _received = _head_bytes = 0
    _request: _Transfer | None = None
    _reply: _Transfer | None = None

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        super().data_received(data)
        if self._is_in_head:
            self._head_bytes += len(data)
            if self._head_bytes > _MOST_HEAD_BYTES:
                self._refuse(431, "HEADERS_TOO_LARGE", f"the headers are larger than {_MOST_HEAD_BYTES:,} bytes")

    def on_message_begin(self) -> None:
        self._is_in_request = self._is_in_head = True
        self._request = None
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._is_in_head, self._head_bytes = False, 0
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._is_in_request = False
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._reply = None
        super().on_response_complete()

    def tick(self, timeout_seconds: int) -> None:
        unsent = self.transport.get_write_buffer_size()
        # A stream has no end, so its time starts afresh whenever its reader has caught up.
        self._reply = (self._reply or _Transfer()) if unsent else None
        if self._reply:
            if self._reply.is_overdue(unsent, timeout_seconds):
                _reset(self)
        elif self._is_in_request and not self.flow.read_paused:
            self._request = self._request or _Transfer()
            if not self._received:
                # A proxy may open connections ahead of need, so these get as long as any idle one.
                if self._request.is_overdue(0, 3 * _KEEP_ALIVE_SECONDS):
                    self.transport.close()
            elif self._request.is_overdue(self._received, timeout_seconds):
                message = "the request stalled, or took too long to arrive (TICKWHEEL_HTTP_TIMEOUT_SECONDS)"
                self._refuse(408, "REQUEST_TIMEOUT", message)

    def _refuse(self, status: int, code: str, message: str) -> None:
        """Close the connection, and say why unless a reply has been given or is owed to an earlier request."""
        cycle = self.cycle
        is_owed = (cycle is None or cycle.response_complete) if self._is_in_head else not cycle.response_started
        if is_owed and not self.transport.is_closing():
            body = orjson.dumps({"code": code, "message": message, "details": None})
            head = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n" % len(body)
            self.transport.write(STATUS_LINE[status] + head + body)
        self.transport.close()


class _WebSocket(WebSocketsSansIOProtocol):
    _reply: _Transfer | None = None

    def tick(self, timeout_seconds: int) -> None:
        unsent = self.transport.get_write_buffer_size()
        self._reply = (self._reply or _Transfer()) if unsent else None
        if self._reply and self._reply.is_overdue(unsent, timeout_seconds):
            _reset(self)


def _is_stream(connection: _Connection | _WebSocket) -> bool:
    return isinstance(connection, _WebSocket) or IS_STREAM in (connection.scope or ())


def _reset(connection: _Connection | _WebSocket) -> None:
    if _is_stream(connection):
        metrics.SLOW_STREAMS.inc()
    # After an orderly close, the kernel would go on holding what the client has not read.
    with suppress(OSError):
        its_socket = connection.transport.get_extra_info("socket")
        its_socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.transport.abort()


class HttpServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, timeout_seconds: int) -> None:
        config = uvicorn.Config(
            app,
            http=_Connection,
            ws=_WebSocket,
            ws_max_size=_MOST_COMMAND_BYTES,
            ws_per_message_deflate=False,
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=CLOSING_SECONDS,
        )
        super().__init__(config)
        self._timeout_seconds = timeout_seconds
        self._alarm = Alarm()

    def stop(self) -> None:
        self.should_exit = True
        self._alarm.ring()
        # Other streams end by themselves, but these would wait for their readers.
        for connection in self._connections():
            if _is_stream(connection) and connection.transport.get_write_buffer_size():
                _reset(connection)

    async def main_loop(self) -> None:
        """Tick once a second, for the deadlines and the Date header. uvicorn's own loop wakes ten times as often."""
        while not await self.on_tick(0):
            await self._alarm.sleep(1)
            for connection in self._connections():
                connection.tick(self._timeout_seconds)

    def _connections(self) -> list[_Connection | _WebSocket]:
        return [each for each in self.server_state.connections if isinstance(each, _Connection | _WebSocket)]

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `Lifecycle` handles the signals instead
