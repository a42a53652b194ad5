"""What `tickwheel up` itself tells the user."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import httpx

import tickwheel_cli
from tickwheel.internal.runtime.discovery import RunningUp
from tickwheel_cli.local.ports import LOOPBACK
from tickwheel_cli.local.up.options import UpOptions

_DEMO_APP_FILE = Path(tickwheel_cli.__file__).parent / "demo" / "app.py"


def say(message: str) -> None:
    with suppress(OSError):  # a closed terminal must not cut an orderly stop short
        print(f"tickwheel up: {message}", file=sys.stderr, flush=True)


def banner(up: RunningUp, options: UpOptions, key_place: str) -> str:
    rows = [("Dashboard", _dashboard_link(up)), ("API key", key_place), ("Data", str(up.data_dir))]
    if not os.environ.get("TICKWHEEL_REDIS_URL"):  # one that was given is known, and may hold a password
        rows.append(("Redis", up.redis_url))
    if options.grpc_port:
        rows.append(("gRPC", f"{LOOPBACK}:{options.grpc_port}"))
    for index, (service, port) in enumerate(up.ports.items()):
        rows.append(("" if index else "Metrics", f"http://{LOOPBACK}:{port}/metrics ({service})"))
    if options.reload:
        watched = ["the app's Python files"] * bool(options.app) + [str(options.config)] * bool(options.config)
        rows.append(("Reload", f"watching {' and '.join(watched)}"))
    if options.demo:
        rows += [("Demo app", f"{_DEMO_APP_FILE} (read it, copy it)"), ("Try", "tickwheel status")]
    elif options.executor_arguments:
        rows.append(("Try", "tickwheel submit TYPE '{}' --wait   (TYPE names one of your handlers)"))
    else:
        rows += [
            ("Executor", "none started, so jobs will wait: pass --app, --config or --demo"),
            ("Try", "tickwheel status"),
        ]
    lines = [f"  {label:<9} {text}" for label, text in rows]
    return "\n".join(["", f"Tickwheel is ready at {up.url}", *lines, "Ctrl-C stops it.", ""])


def _dashboard_link(up: RunningUp) -> str:
    headers = {"Authorization": f"Bearer {up.api_key}"}
    try:
        link = httpx.post(f"{up.url}/dashboard/links", headers=headers, trust_env=False).raise_for_status().json()
    except httpx.HTTPError:
        return f"{up.url}/ (sign in with the API key)"
    return f"{up.url}{link['path']} (signs in once, within {link['expires_in_seconds'] // 60} minutes)"
