"""A loopback proxy that can cut, delay or swallow traffic."""

import socket
import socketserver
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

_LOOPBACK = "127.0.0.1"
_OPENING_BYTES = 128


class Proxy(socketserver.ThreadingTCPServer):
    """As in TCP, a stream never has a hole: once bytes are swallowed, so is the rest, until `heal` cuts it."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, target_port: int) -> None:
        super().__init__((_LOOPBACK, 0), _Connection)
        self.port = self.server_address[1]
        self.address = f"{_LOOPBACK}:{self.port}"
        self.target_port = target_port
        self.delay_seconds = 0.0
        self.swallows_requests = self.swallows_replies = False
        self.swallows_opening: Callable[[bytes], bool] | None = None
        self.connections: set[_Connection] = set()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.cut()
        self.server_close()

    def black_hole(self) -> None:
        self.swallows_requests = self.swallows_replies = True

    def black_hole_where(self, matches: Callable[[bytes], bool]) -> None:
        """Swallow the traffic of each connection, old or new, whose first bytes from the client match."""
        self.swallows_opening = matches

    def cut(self) -> None:
        for connection in self.connections.copy():
            connection.cut()

    def heal(self) -> None:
        self.delay_seconds, self.swallows_requests, self.swallows_replies = 0, False, False
        self.swallows_opening = None
        for connection in self.connections.copy():
            if connection.has_lost_bytes:
                connection.cut()


class _Connection(socketserver.BaseRequestHandler):
    server: Proxy
    has_lost_bytes = False
    _opening = b""

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection((_LOOPBACK, self.server.target_port)) as self._target:
            for end in (self.request, self._target):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.server.connections.add(self)
            replies = threading.Thread(target=self._copy, args=(self._target, self.request), daemon=True)
            replies.start()
            self._copy(self.request, self._target)
            replies.join()
        self.server.connections.discard(self)

    def cut(self) -> None:
        for end in (self.request, self._target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _copy(self, source: socket.socket, sink: socket.socket) -> None:
        proxy, is_broken = self.server, False
        with suppress(OSError):
            while data := source.recv(262_144):
                if sink is self._target and len(self._opening) < _OPENING_BYTES:
                    self._opening = (self._opening + data)[:_OPENING_BYTES]
                swallows = proxy.swallows_requests if sink is self._target else proxy.swallows_replies
                if is_broken or swallows or ((matches := proxy.swallows_opening) and matches(self._opening)):
                    is_broken = self.has_lost_bytes = True
                    continue
                if proxy.delay_seconds:
                    time.sleep(proxy.delay_seconds)
                sink.sendall(data)
        self.cut()
