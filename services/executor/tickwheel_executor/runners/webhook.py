"""Sending jobs to the URLs that a config file names, signed by the Standard Webhooks scheme."""

import asyncio
import base64
import os
import string
import time
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import httpx
import orjson
from standardwebhooks import Webhook as Signer

from tickwheel import __version__
from tickwheel.errors import SetupError
from tickwheel.internal.config_file import WebhookHandler
from tickwheel.internal.handlers.log_capture import current_job
from tickwheel.internal.model.attempt_log import Level, as_utf8
from tickwheel.internal.model.fields import format_utc
from tickwheel.internal.model.proxies import http_options, proxy_for
from tickwheel.internal.webhooks.endpoints import read_start, retry_after_seconds, secrets_in
from tickwheel.job import Job
from tickwheel_executor.runners.base import Failure

_CONNECT_SECONDS = 10
_SAFE_IN_HEADERS = string.punctuation.replace("%", "")


class HttpClients:
    """One client for each proxy that is in use, and one for direct connections."""

    def __init__(self, stack: AsyncExitStack) -> None:
        self._stack = stack
        self._by_proxy: dict[str | None, httpx.AsyncClient] = {}

    def for_url(self, url: str) -> httpx.AsyncClient:
        """The job's own timeout bounds the wait for a reply, and the executor's slots bound the connections."""
        if (proxy := proxy_for(url)) not in self._by_proxy:
            self._by_proxy[proxy] = httpx.AsyncClient(
                timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
                **http_options(url),
            )
            self._stack.push_async_callback(self._by_proxy[proxy].aclose)
        return self._by_proxy[proxy]


class Webhook:
    def __init__(self, type: str, handler: WebhookHandler, clients: HttpClients) -> None:
        self._signer = _make_signer(type, handler.secret_env) if handler.secret_env else None
        try:
            self._url = url = httpx.URL(handler.url)
        except (httpx.InvalidURL, UnicodeError):
            raise SetupError(f"the url of the handler {type!r} is not a valid address") from None
        self._client = clients.for_url(handler.url)
        # Errors name only the host, since some services put a token in the path.
        self._host = url.netloc.decode()
        self._secrets = secrets_in(url)

    async def send(self, job: Job) -> dict[str, Any]:
        # The HTTP library's own records have the whole URL, so none is kept, whatever level an app has given it.
        current_job.set(None)
        _log(job, "info", f"sending the request to {self._host}")
        try:
            result = await self._send(job)
        except Failure as failure:
            _log(job, "error", str(failure))
            raise
        except asyncio.CancelledError:
            _log(job, "warning", "the request was dropped, because the attempt was told to stop")
            raise
        _log(job, "info", self._answered(result["status_code"]))
        return result

    async def _send(self, job: Job) -> dict[str, Any]:
        try:
            response = await self._client.send(self._request(job), stream=True, follow_redirects=False)
        except httpx.HTTPError as error:
            cause = self._redact(f"{type(error).__name__}: {error}".removesuffix(": "))
            raise Failure(f"the webhook at {self._host} did not answer: {cause}") from None
        reply, status = self._redact(await read_start(response)), response.status_code
        if response.is_success:
            return {"status_code": status, "body": reply}
        error_text = self._answered(status)
        if status in (408, 429) or status >= 500:
            wait = retry_after_seconds(response.headers.get("Retry-After", ""), datetime.now(UTC))
            raise Failure(error_text, output=reply, retry_after=wait)
        hint = "; redirects are not followed, so give the final url" if response.is_redirect else ""
        raise Failure(error_text + hint, output=reply, give_up=True)

    def _answered(self, status: int) -> str:
        return f"the webhook at {self._host} answered {status} {httpx.codes.get_reason_phrase(status)}".rstrip()

    def _request(self, job: Job) -> httpx.Request:
        """Built apart from the client, so that one job's cookies never go with another's request."""
        content = {"payload": job.payload, "results": job.results} if "results" in job._body else job.payload
        body, now = orjson.dumps(content), datetime.now(UTC)
        headers = {
            "Content-Type": "application/json",
            "User-Agent": f"tickwheel/{__version__}",
            # A small compressed reply can be huge, so none is asked for or unpacked.
            "Accept-Encoding": "identity",
            "Idempotency-Key": quote(job.idempotency_key, _SAFE_IN_HEADERS),
            "Tickwheel-Type": quote(job.type, _SAFE_IN_HEADERS),
            "Tickwheel-Tenant": job.tenant,
            "Tickwheel-Attempt": str(job.attempt),
            "Tickwheel-Scheduled-At": format_utc(job._scheduled_ms),
            "webhook-id": job.id,
            "webhook-timestamp": str(int(now.timestamp())),
        }
        if self._signer is not None:
            headers["webhook-signature"] = self._signer.sign(job.id, now, body.decode())
        timeout = {"timeout": self._client.timeout.as_dict()}
        return httpx.Request("POST", self._url, headers=headers, content=body, extensions=timeout)

    def _redact(self, text: str) -> str:
        """Error pages often repeat the address."""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text


def _log(job: Job, level: Level, message: str) -> None:
    if log := job._supervisor.log_of(job):
        log.add(int(time.time() * 1000), level, [as_utf8(message)])


def _make_signer(type: str, variable: str) -> Signer:
    if not (secret := os.environ.get(variable, "").strip()):
        raise SetupError(f"the handler {type!r} signs with the secret in {variable}, which is not set")
    # The signing library would skip whatever is not base64, and sign with the few bytes that are left.
    text = "".join(secret.removeprefix("whsec_").split()).rstrip("=")
    with suppress(ValueError):
        if key := base64.b64decode(text + "=" * (-len(text) % 4), validate=True):
            return Signer(key)
    raise SetupError(
        f"{variable}, the secret of the handler {type!r}, must be base64, with or without whsec_ before it; "
        "make one with `openssl rand -base64 32`"
    )
