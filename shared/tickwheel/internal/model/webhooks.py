"""What a webhook may be: its address, its secret and its events."""

import re
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import Annotated, Literal

import httpx
from pydantic import AfterValidator, BeforeValidator, StringConstraints

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.fields import PRINTABLE, QueueName
from tickwheel.internal.model.settings import Settings

# Deliveries are the jobs of this queue and type. lua_lib/listeners.lua has the same type.
DELIVERY_QUEUE = "tickwheel.webhooks"
DELIVERY_TYPE = "tickwheel.webhook"
# httpx lets a name hold such signs as a backslash, at which a proxy may take it to end. Only IPv6 has colons.
_HOST = re.compile(rb"[\w.-]+|[\da-fA-F.:]+")

WebhookEvent = Literal[
    "job.created",
    "job.started",
    "job.completed",
    "job.failed",
    "job.deadlettered",
    "job.cancelled",
    "job.skipped",
    "job.retried",
    "queue.paused",
    "queue.resumed",
    "worker.registered",
    "worker.deregistered",
    "schedule.triggered",
    "workflow.completed",
    "workflow.failed",
    "workflow.cancelled",
]
WebhookFormat = Literal["json", "slack", "discord", "teams"]


@lru_cache(maxsize=256)
def read_url(text: str) -> httpx.URL:
    """Parse an address as the library that sends to it does. No refusal quotes it, since it may hold a token."""
    try:
        url = httpx.URL(text)
        is_valid = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 65_536
    except (httpx.InvalidURL, UnicodeError):
        is_valid = False
    if not (is_valid and _HOST.fullmatch(url.raw_host)):
        raise InvalidInput("must be an http or https address, such as https://example.com/done")
    if url.userinfo:
        raise InvalidInput("must hold no user name or password, since it is shown to readers; give a secret instead")
    return url


def _checked_url(text: str) -> str:
    read_url(text)
    return text


WebhookUrl = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=2048, pattern=PRINTABLE), AfterValidator(_checked_url)
]
WebhookSecret = Annotated[str, StringConstraints(min_length=1, max_length=255, pattern=PRINTABLE)]
# Some producers send an empty text for a field that they leave out.
EmptyIsNone = BeforeValidator(lambda value: value or None)


def refuse_delivery_queue(queue_name: str) -> str:
    """A worker there would take deliveries and read others' results, and a job there would escape the quotas."""
    if queue_name == DELIVERY_QUEUE:
        raise InvalidInput(f"{DELIVERY_QUEUE!r} is only for the deliveries of webhooks; choose another queue")
    return queue_name


JobQueueName = Annotated[QueueName, AfterValidator(refuse_delivery_queue)]


def check_host(url: str, settings: Settings, field: str) -> None:
    host = read_url(url)
    names = {name.lower().removesuffix(".") for name in (host.host, host.raw_host.decode())}
    if not any(_covers(entry, name) for entry in settings.listed_webhook_hosts for name in names):
        raise InvalidInput(
            f"{field}: the host {host.host!r} is not in TICKWHEEL_WEBHOOK_HOSTS; ask an operator to add it"
        )


def _covers(entry: str, host: str) -> bool:
    with suppress(ValueError):
        address = ip_address(host)
        with suppress(ValueError):
            return address in ip_network(entry, strict=False)
        return False
    return host.endswith(entry[1:]) if entry.startswith("*.") else host == entry
