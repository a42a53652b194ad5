"""A loopback proxy that can swallow traffic without closing any connection."""

import socket
import socketserver
import threading
from contextlib import suppress


class BlackHoleProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.port = self.server_address[1]
        self.target_port = target_port
        self.is_swallowing = False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            threading.Thread(target=self._copy, args=(target, self.request), daemon=True).start()
            self._copy(self.request, target)

    def _copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65_536):
                if not self.server.is_swallowing:
                    sink.sendall(data)
