"""A receiver of webhooks."""

import json
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from tests.harness.waiting import PATIENCE, wait_for


class Endpoint(ThreadingHTTPServer):
    """A path answers with its `answers` in turn, each a status and headers, and then with 200. /hang never answers."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = defaultdict(list)
        self.answers = defaultdict(list)
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def wait(self, path, count=1):
        return wait_for(lambda: len(got := self.requests[path]) >= count and list(got), what=f"{count} at {path}")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        server.requests[self.path].append(SimpleNamespace(headers=self.headers, body=body, json=json.loads(body)))
        if self.path == "/hang":
            server.closing.wait(PATIENCE)
        status, headers = server.answers[self.path].pop(0) if server.answers[self.path] else (200, {})
        reply = f"thanks for {self.path}".encode()
        with suppress(OSError):
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(reply)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(reply)

    def log_message(self, *_):
        pass
