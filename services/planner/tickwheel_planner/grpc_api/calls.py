"""What every gRPC call goes through: its key and role are checked, and its errors become statuses."""

import logging
import math
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, NoReturn

import grpc
from google.protobuf.message import Message

from tickwheel.errors import LeaseLost, RateLimited, TickwheelError, Unauthorized, Unavailable
from tickwheel.internal.store.cluster.tenants import hash_key
from tickwheel_planner.api.auth import Role, bearer_hash
from tickwheel_planner.api.context import Context
from tickwheel_planner.api.in_flight import Share

log = logging.getLogger(__name__)

_STATUS_CODES = {
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    404: grpc.StatusCode.NOT_FOUND,
    409: grpc.StatusCode.FAILED_PRECONDITION,
    413: grpc.StatusCode.INVALID_ARGUMENT,
    422: grpc.StatusCode.INVALID_ARGUMENT,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    503: grpc.StatusCode.UNAVAILABLE,
}
# A message travels percent-encoded in a header, and clients refuse headers of more than 8 KiB.
_LONGEST_MESSAGE = 500


class Call(NamedTuple):
    """A call whose caller is known."""

    context: Context
    rpc: "grpc.aio.ServicerContext[Any, Any]"
    tenant: str
    key_hash: str

    async def check_key(self) -> None:
        """Raise `Unauthorized` if the key has been revoked since the call began."""
        await self.context.auth.from_hash(self.key_hash)


Endpoint = Callable[[Call, Any], Awaitable[Any]]


def guarded(context: Context, role: Role, endpoint: Endpoint) -> Callable[[Any, Any], Awaitable[Any]]:
    async def handle(request: Any, rpc: "grpc.aio.ServicerContext[Any, Any]") -> Any:
        share = Share(context.in_flight)
        try:
            key_hash = _key_hash(dict(rpc.invocation_metadata() or ()))
            caller = await context.auth.from_hash(key_hash)
            caller.require(role)
            if not context.is_open or role == "write":
                context.store.shards.journal.check_writable()
            if not context.is_open:
                raise Unavailable("the planner has not reached Redis yet")
            # The message has been read already, so waiting for room would only keep it in memory for longer.
            if isinstance(request, Message):
                share.grow_now(request.ByteSize())
            return await endpoint(Call(context, rpc, caller.tenant, key_hash), request)
        except TickwheelError as error:
            if error.status == 500:
                log.error("gRPC %s: %s", endpoint.__name__, error)
            await _abort(rpc, error)
        except Exception:
            log.exception("gRPC %s failed", endpoint.__name__)
            await _abort(rpc, TickwheelError("the planner failed; its log has the cause"))
        finally:
            share.set(0)

    return handle


def _key_hash(metadata: dict[str, Any]) -> str:
    if key := metadata.get("x-api-key", "").strip():
        return hash_key(key)
    if "authorization" not in metadata:
        raise Unauthorized("send an API key, as the metadata 'x-api-key: KEY' or 'authorization: Bearer KEY'")
    return bearer_hash(metadata["authorization"])


async def _abort(rpc: "grpc.aio.ServicerContext[Any, Any]", error: TickwheelError) -> NoReturn:
    message, trailers = error.message[:_LONGEST_MESSAGE], [("error-code", error.code)]
    # Spooled's SDK knows a lost lease and a quota only by these words.
    if isinstance(error, LeaseLost):
        message += " (as for any lease that does not match the job's current lease)"
    elif error.code == "QUOTA_EXCEEDED":
        message = f"limit reached: {message}"
    elif isinstance(error, RateLimited):
        trailers.append(("retry-after", str(math.ceil(error.retry_after))))
    await rpc.abort(_STATUS_CODES.get(error.status, grpc.StatusCode.INTERNAL), message, tuple(trailers))
