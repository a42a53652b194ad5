"""The gRPC API, which tickwheel.proto describes. This module imports no gRPC, since that is an optional extra."""

import asyncio
from contextlib import AbstractAsyncContextManager
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from tickwheel.errors import SetupError

if TYPE_CHECKING:
    from tickwheel.internal.runtime.lifecycle import Lifecycle
    from tickwheel_planner.api.context import Context


class GrpcPort(NamedTuple):
    host: str
    port: int
    # If this is true, the other processes of this planner listen on it too.
    is_shared: bool = False

    def serving(self, context: "Context", lifecycle: "Lifecycle") -> AbstractAsyncContextManager[asyncio.Task[None]]:
        """Listen, and yield a task that ends once the planner is stopping and every call has been answered."""
        from tickwheel_planner.grpc_api.server import serving

        return serving(self, context, lifecycle)


def require_extra() -> None:
    if not all(find_spec(name) for name in ("grpc", "grpc_health", "grpc_reflection")):
        raise SetupError("--grpc-port needs the 'grpc' extra: pip install '.[grpc]' in a clone")
