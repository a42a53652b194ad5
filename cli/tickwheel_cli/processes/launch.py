"""What the commands of the three services do: run the service in this process, or in several."""

import socket
from collections.abc import Awaitable, Callable
from typing import Any

from tickwheel.internal.model.settings import Settings
from tickwheel.internal.runtime.environment import load_settings
from tickwheel.internal.runtime.health_server import listen_on
from tickwheel.internal.runtime.lifecycle import Lifecycle, run_service
from tickwheel.internal.runtime.logs import set_up_logs
from tickwheel.internal.runtime.siblings import Siblings

# The last argument is the listening socket, or None for a service with no port.
Serve = Callable[[Lifecycle, Settings, Any], Awaitable[None]]


def launch(
    service: str,
    load: Callable[[], Serve],
    host: str,
    port: int | None,
    processes: int = 1,
    drain_seconds: float = 0,
    grpc_port: int | None = None,
) -> None:
    """Run a service. `load` imports it, and is called only in a process that will run it."""
    set_up_logs(service)
    siblings = Siblings.inherit()
    if grpc_port and siblings is None:
        # The processes each bind this port themselves, and would silently share it with another service's.
        listen_on(host, grpc_port, "--grpc-port").close()

    def listen() -> socket.socket | None:
        return None if port is None else listen_on(host, port)

    if processes > 1 and siblings is None:
        from tickwheel_cli.processes.parent import Parent

        Parent(service, processes, listen(), drain_seconds, load_settings().hung_seconds).run()
        return
    serve, settings = load(), load_settings()
    listener = siblings.shared if siblings else listen()
    run_service(service, lambda lifecycle: serve(lifecycle, settings, listener), siblings, settings.metrics_key)
