"""The tokens of /auth/login.

A token stands for an API key, as a dashboard's cookie does. It has the shape of a JWT, from which Spooled's clients
read when to renew it, but its last part is random: it is looked up, never verified.
"""

import base64
from typing import Any

import orjson

from tickwheel_planner.dashboard.sign_ins import LIFETIME_SECONDS, Kind, SignIns


def _encode(fields: dict[str, Any]) -> str:
    return base64.urlsafe_b64encode(orjson.dumps(fields)).decode().rstrip("=")


TOKEN_START = _encode({"typ": "JWT", "alg": "tickwheel"}) + "."


async def issue_token(sign_ins: SignIns, kind: Kind, key_hash: str, now_ms: float) -> str:
    claims = {"iat": int(now_ms / 1000), "exp": int(now_ms / 1000) + LIFETIME_SECONDS[kind]}
    return await sign_ins.issue(kind, key_hash, prefix=f"{TOKEN_START}{_encode(claims)}.")


def times_of(token: str) -> tuple[int, int]:
    """Return when a token that has been found was issued and when it expires, in epoch seconds."""
    claims = orjson.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    return claims["iat"], claims["exp"]
