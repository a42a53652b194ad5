"""Who is calling, and what their role allows."""

import hmac
from functools import partial
from typing import Literal, NamedTuple

from starlette.requests import Request

from tickwheel.errors import Forbidden, Unauthorized
from tickwheel.internal.model.fields import DEFAULT_TENANT
from tickwheel.internal.store import Store
from tickwheel.internal.store.cluster.tenants import REMEMBER_KEY_SECONDS, hash_key
from tickwheel.internal.store.cluster.ttl_cache import TtlCache
from tickwheel_planner.api.tokens import TOKEN_START
from tickwheel_planner.dashboard.sign_ins import SignIns

Role = Literal["read", "worker", "write", "admin"]

# This maps the role that a route asks for to the roles that may use it.
ALLOWED: dict[Role, tuple[Role, ...]] = {
    "read": ("read", "write", "admin"),
    "worker": ("worker", "write", "admin"),
    "write": ("write", "admin"),
    "admin": ("admin",),
}


class Caller(NamedTuple):
    tenant: str
    role: Role
    key_id: str
    # This tells the tenant from a deleted one of the same name.
    generation: int = 0

    def require(self, role: Role) -> None:
        if self.role not in ALLOWED[role]:
            raise Forbidden(f"this needs a key with the role {' or '.join(ALLOWED[role])}, and yours has {self.role}")


_ADMIN = Caller(DEFAULT_TENANT, "admin", "admin")


def bearer_hash(authorization: str) -> str:
    return hash_key(bearer_of(authorization))


def bearer_of(authorization: str) -> str:
    scheme, _, key = authorization.strip().partition(" ")
    if scheme.lower() != "bearer" or not key.strip():
        raise Unauthorized("send an API key, in the header 'Authorization: Bearer KEY'")
    return key.strip()


class Authenticator:
    def __init__(self, store: Store) -> None:
        self._admin_hash = hash_key(store.settings.admin_key)
        self.keys = TtlCache(store.tenants.find_key, REMEMBER_KEY_SECONDS)
        self.sign_ins = SignIns(store)
        self.tokens = TtlCache(partial(self.sign_ins.find, "access"), REMEMBER_KEY_SECONDS)

    async def from_request(self, request: Request) -> Caller:
        """Identify the caller by the API key if one is sent, or else by the dashboard's cookie."""
        authorization = request.headers.get("authorization", "")
        if authorization[:6].lower() != "bearer" and (cookie := self.sign_ins.cookie_of(request)):
            return await self.from_hash(await self.sign_ins.key_hash_of(request, cookie))
        return await self.from_bearer(bearer_of(authorization))

    async def from_bearer(self, key_or_token: str) -> Caller:
        if not key_or_token.startswith(TOKEN_START):
            return await self.from_hash(hash_key(key_or_token))
        if (key_hash := await self.tokens.get(key_or_token)) is None:
            raise Unauthorized("the token is unknown or has expired; log in again")
        return await self.from_hash(key_hash)

    async def from_hash(self, key_hash: str) -> Caller:
        if hmac.compare_digest(key_hash, self._admin_hash):
            return _ADMIN
        if (row := await self.keys.get(key_hash)) is None:
            raise Unauthorized("the API key is unknown or has been revoked")
        return Caller(row["tenant"], row["role"], row["id"], row.get("generation", 0))
