"""A loopback HTTP proxy in front of a real planner, which can lose the replies to requests that it has passed on."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.harness import PATIENCE
from tests.harness.cluster import NO_CERTIFICATES


@dataclass
class LossyProxy:
    url: str = ""
    # Requests are numbered from 0 as they arrive.
    lose_replies_to: range = range(0)
    most_bytes: int = 2**30
    requests: list[httpx.Request] = field(default_factory=list)


@contextmanager
def lossy_proxy(planner_url: str) -> Iterator[LossyProxy]:
    proxy = LossyProxy()

    class Handler(BaseHTTPRequestHandler):
        def pass_on(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = httpx.Request(self.command, planner_url + self.path, headers=self.headers.items(), content=body)
            number = len(proxy.requests)
            proxy.requests.append(request)
            reply = httpx.Response(413, text="too large") if len(body) > proxy.most_bytes else planner.send(request)
            if number not in proxy.lose_replies_to:
                self.send_response_only(reply.status_code)
                for name, value in reply.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.content)

        do_GET = do_POST = do_PUT = do_DELETE = pass_on

    planner = httpx.Client(trust_env=False, timeout=PATIENCE, verify=NO_CERTIFICATES)
    with planner, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        proxy.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            server.shutdown()
