"""The dashboard's sign-ins and one-time links, and the tokens of /auth/login.

Each is a random token that stands for an API key. Redis has only a keyed digest of the token, so nothing stored there
is enough to make a cookie, and a new admin key ends them all. The key behind a token is checked on every request.
Nothing that a browser is given may depend on the admin key, or any tenant could test guesses at it offline.
"""

import hmac
import secrets
import time
from typing import Literal

from starlette.requests import Request

from tickwheel.errors import Forbidden, Unauthorized, Unavailable
from tickwheel.internal.store import Store
from tickwheel.internal.store.cluster.tables import STALE_SECONDS
from tickwheel.internal.store.cluster.tenants import hash_key
from tickwheel.internal.store.ids import digest

Kind = Literal["cookie", "link", "access", "refresh"]

LIFETIME_SECONDS: dict[Kind, int] = {"cookie": 12 * 3600, "link": 15 * 60, "access": 12 * 3600, "refresh": 7 * 86_400}
_CSRF_HEADER = "X-CSRF-Token"
# This is stored in place of the admin key's hash, because that key may be a weak password.
_ADMIN = "admin"
# This route must answer while the shard of the sign-ins is away, so it alone accepts a cookie that was good lately.
_OUTAGE_PATH = "/api/v1/attention"
_MOST_REMEMBERED = 10_000


class SignIns:
    def __init__(self, store: Store) -> None:
        self._namespace = store.settings.namespace
        self._records = store.sign_ins
        self._tenants = store.tenants
        self._secret = store.settings.admin_key.encode(errors="replace")
        self._admin_hash = hash_key(store.settings.admin_key)
        # This maps a token's digest to its holder, and to when Redis last confirmed that.
        self._lately: dict[str, tuple[str, float]] = {}

    @property
    def cookie_name(self) -> str:
        """A name that differs for each cluster, because browsers share cookies between the ports of a host."""
        if not self._tenants.first_started_ms:  # a wrong name would sign every viewer out
            raise Unavailable("the planner has not reached Redis yet")
        return f"tickwheel-{digest(self._namespace, str(self._tenants.first_started_ms))[:8]}"

    async def issue(self, kind: Kind, key_hash: str, prefix: str = "") -> str:
        token, holder = prefix + secrets.token_urlsafe(32), _ADMIN if key_hash == self._admin_hash else key_hash
        keep_ms = LIFETIME_SECONDS[kind] * 1000
        await self._records.keep(self._digest(kind, token), holder, keep_ms)
        return token

    async def find(self, kind: Kind, token: str, *, take: bool = False) -> str | None:
        """Return the hash of the API key that a token stands for. With `take`, the token is also used up."""
        name = self._digest(kind, token)
        if take:
            self._lately.pop(name, None)
        if (holder := await self._records.find(name, take=take)) is None:
            self._lately.pop(name, None)
            return None
        key_hash = self._admin_hash if holder == _ADMIN else holder
        if not take:
            if len(self._lately) >= _MOST_REMEMBERED:
                self._lately.clear()
            self._lately[name] = key_hash, time.monotonic()
        return key_hash

    def cookie_of(self, request: Request) -> str | None:
        return request.cookies.get(self.cookie_name) if request.cookies else None

    def csrf_token(self, cookie: str) -> str:
        """Derive the token from the cookie. It needs no other secret, because no other page can read the cookie."""
        return hmac.digest(cookie.encode(errors="replace"), b"csrf", "sha256").hex()

    def check_csrf(self, request: Request, cookie: str) -> None:
        """Check the CSRF token.

        SameSite is not enough: another port or subdomain is the same site, and can post JSON. A GET needs no
        token. But one that has another's comes from a tab that has yet to learn of a new sign-in, and must get no data.
        """
        sent = request.headers.get(_CSRF_HEADER, "").encode()
        if (sent or request.method != "GET") and not hmac.compare_digest(sent, self.csrf_token(cookie).encode()):
            raise Forbidden(
                f"a change made with the dashboard's cookie needs its {_CSRF_HEADER} header; reload the page",
                details={"sign_in": "changed"},
            )

    async def key_hash_of(self, request: Request, cookie: str) -> str:
        try:
            key_hash = await self.find("cookie", cookie)
        except Unavailable:
            key_hash, confirmed = self._lately.get(self._digest("cookie", cookie), (None, 0))
            if not key_hash or request.scope["path"] != _OUTAGE_PATH or time.monotonic() - confirmed > STALE_SECONDS:
                raise
        if key_hash is None:
            raise Unauthorized("the sign-in has ended; sign in again")
        self.check_csrf(request, cookie)
        return key_hash

    def _digest(self, purpose: str, token: str) -> str:
        return hmac.digest(self._secret, f"{purpose}:{token}".encode(errors="replace"), "sha256").hex()
