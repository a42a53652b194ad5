"""The Tickwheel processes that `up` runs, and the environment that ties them together."""

import os
import sys
from collections.abc import Sequence

import httpx

from tickwheel.internal.runtime.discovery import RunningUp
from tickwheel_cli.local.child import Child
from tickwheel_cli.local.ports import LOOPBACK
from tickwheel_cli.local.up.options import UpOptions

EXECUTOR_STOP_SECONDS = 60


def service_child(
    name: str, up: RunningUp, options: UpOptions, variables: dict[str, str] | None = None, pass_fds: Sequence[int] = ()
) -> Child:
    arguments = options.executor_arguments if name == "executor" else []
    if name == "planner" and options.grpc_port:
        arguments = ["--grpc-port", str(options.grpc_port)]
    command = [sys.executable, "-m", "tickwheel_cli", name, *arguments, "--port", str(up.ports[name])]
    return Child(name, command, env=_environment(up) | (variables or {}), pass_fds=pass_fds)


def demo_child(up: RunningUp) -> Child:
    return Child("demo", [sys.executable, "-m", "tickwheel_cli.demo"], env=_environment(up))


def rebuilder_child(up: RunningUp) -> Child:
    return Child("rebuilder", [sys.executable, "-m", "tickwheel_cli.local.up.rebuilder"], env=_environment(up))


def is_ready(http: httpx.Client, port: int) -> bool:
    try:
        return http.get(f"http://{LOOPBACK}:{port}/health/ready").status_code == httpx.codes.OK
    except httpx.TransportError:
        return False


def _environment(up: RunningUp) -> dict[str, str]:
    environment = dict(os.environ)
    if not environment.get("TICKWHEEL_KAFKA_BOOTSTRAP"):
        environment.pop("TICKWHEEL_KAFKA_CONFIG", None)  # its TLS and SASL settings are for some other broker
    return environment | {
        "TICKWHEEL_REDIS_URL": up.redis_url,
        "TICKWHEEL_KAFKA_BOOTSTRAP": up.kafka_bootstrap,
        "TICKWHEEL_ADMIN_KEY": up.api_key,
        "TICKWHEEL_WEBHOOK_HOSTS": f"localhost,127.0.0.0/8,::1,{environment.get('TICKWHEEL_WEBHOOK_HOSTS', '')}",
        # A handler's own `Client()` must reach this `up`, even when several are running.
        "TICKWHEEL_URL": up.url,
        "TICKWHEEL_API_KEY": up.api_key,
        # What a handler prints should appear at once, even when the output is a pipe.
        "PYTHONUNBUFFERED": "1",
    }
