"""Posting one signed message to a webhook."""

import asyncio
import base64
import hmac
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

import httpx
from standardwebhooks import Webhook as Signer

from tickwheel import __version__
from tickwheel.errors import InvalidInput
from tickwheel.internal.model.proxies import proxy_for
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.webhooks import check_host, read_url
from tickwheel.internal.webhooks.endpoints import read_start, retry_after_seconds, secrets_in
from tickwheel.internal.webhooks.formats import encode_message

_KEPT_CHARACTERS = 1024
_LONGEST_RETRY_AFTER_SECONDS = 3600


class Answer(NamedTuple):
    """`error` is None for a success. `is_final` says that another try would be no use."""

    error: str | None
    status_code: int | None = None
    body: str | None = None
    is_final: bool = False
    retry_after: float | None = None


async def post(
    settings: Settings, target: Mapping[str, Any], message: Mapping[str, Any], attempt: int, timeout_seconds: float
) -> Answer:
    """`target` has `url`, and perhaps `secret` and `format`. Errors name only the host, as a path may hold a token."""
    try:
        check_host(target["url"], settings, "not sent")
    except InvalidInput as refusal:
        return Answer(refusal.message, is_final=True)
    url, body = read_url(target["url"]), encode_message(message, target.get("format", "json"))
    where, hidden = f"the webhook at {url.netloc.decode()}", [*filter(None, [target.get("secret")]), *secrets_in(url)]
    request = httpx.Request("POST", url, headers=_headers(message, body, target.get("secret"), attempt), content=body)
    # A bare transport keeps no cookies and follows no redirect. A pool that all shared would slow as it filled.
    try:
        async with httpx.AsyncHTTPTransport(verify=_certificates(), proxy=proxy_for(target["url"])) as transport:
            async with asyncio.timeout(timeout_seconds):
                response = await transport.handle_async_request(request)
            reply = _without(await read_start(response), hidden)[:_KEPT_CHARACTERS]
    except TimeoutError:
        return Answer(f"{where} did not answer within {timeout_seconds:g} s")
    except (httpx.HTTPError, OSError, ValueError) as error:
        return Answer(_without(f"{where} did not answer: {type(error).__name__}: {error}".removesuffix(": "), hidden))
    status = response.status_code
    if response.is_success:
        return Answer(None, status, reply)
    failure = f"{where} answered {status} {httpx.codes.get_reason_phrase(status)}".rstrip()
    if response.is_redirect:
        return Answer(f"{failure}; redirects are not followed, so give the final url", status, reply, is_final=True)
    wait = retry_after_seconds(response.headers.get("Retry-After", ""), datetime.now(UTC))
    return Answer(failure, status, reply, status == httpx.codes.GONE, wait and min(wait, _LONGEST_RETRY_AFTER_SECONDS))


def _headers(message: Mapping[str, Any], body: bytes, secret: str | None, attempt: int) -> dict[str, str]:
    """A message is signed in two ways: by the Standard Webhooks scheme, and as Spooled's receivers expect."""
    now = int(time.time())
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"tickwheel/{__version__}",
        "Accept-Encoding": "identity",
        "webhook-id": message["id"],
        "webhook-timestamp": str(now),
        "X-Spooled-Event": message["event"],
        "X-Spooled-Timestamp": str(now),
        "X-Spooled-Delivery-Attempt": str(attempt),
    }
    if secret:
        signer = Signer(_signing_key(secret))
        headers["webhook-signature"] = signer.sign(message["id"], datetime.fromtimestamp(now, UTC), body.decode())
        headers["X-Spooled-Signature"] = (
            "sha256=" + hmac.digest(secret.encode(), b"%d.%b" % (now, body), "sha256").hex()
        )
    return headers


def _signing_key(secret: str) -> bytes:
    """The scheme's own secrets are `whsec_` and base64. Any other text is the key itself."""
    if secret.startswith("whsec_"):
        text = secret.removeprefix("whsec_").rstrip("=")
        with suppress(ValueError):
            return base64.b64decode(text + "=" * (-len(text) % 4), validate=True) or secret.encode()
    return secret.encode()


def _without(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***")
    return text


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
