"""A program that stands in for a service, or for the demo, and notes in the working directory what befalls it."""

import json
import os
import signal
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import TCPServer

name = sys.argv[1] if len(sys.argv) > 1 else "demo"


class Ready(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200 if self.path == "/health/ready" else 404)
        self.end_headers()


def note(event: str) -> None:
    settings = {key: value for key, value in os.environ.items() if key.startswith("TICKWHEEL_")}
    line = json.dumps({"event": event, "name": name, "pid": os.getpid(), "arguments": sys.argv[2:], "env": settings})
    with Path("events.jsonl").open("a") as events:
        events.write(line + "\n")


def stop(*_: object) -> None:
    note("stopping")
    if "endless:app" not in sys.argv:
        os._exit(0)


if __name__ == "__main__":
    if "missing:app" in sys.argv:
        sys.exit("no module named missing")
    signal.signal(signal.SIGTERM, stop)
    note("started")
    if name == "demo":
        signal.pause()
    TCPServer.allow_reuse_address = True
    TCPServer(("127.0.0.1", int(sys.argv[-1])), Ready).serve_forever()
