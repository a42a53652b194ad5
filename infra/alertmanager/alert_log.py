"""A webhook receiver for Alertmanager that prints a line of JSON for each alert. Usage: alert_log.py HOST PORT"""

import json
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class AlertLog(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self) -> None:
        try:
            alerts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"]
            lines = [{"status": each["status"], **each["labels"], **each["annotations"]} for each in alerts]
        except (ValueError, KeyError, TypeError):
            return self.send_error(HTTPStatus.BAD_REQUEST, "this is not an Alertmanager notification")
        for line in lines:
            print(json.dumps(line), flush=True)
        self.send_response_only(HTTPStatus.NO_CONTENT)
        self.end_headers()


if __name__ == "__main__":
    ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), AlertLog).serve_forever()
