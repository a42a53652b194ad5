"""Outgoing webhooks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, Unpack

from tickwheel.client.fields import WebhookChanges, WebhookFormat
from tickwheel.client.lazy import replies
from tickwheel.client.planner import Planner, Steps, segment

# The planner waits this long for the endpoint.
_TEST_SECONDS = 15


def create_webhook(
    planner: Planner,
    name: str,
    url: str,
    events: str | Iterable[str],
    *,
    secret: str | None = None,
    format: WebhookFormat = "json",
    enabled: bool = True,
) -> Steps[replies.WebhookInfo]:
    """Have each of these events posted to `url`, signed with `secret` if there is one."""
    body = {"name": name, "url": url, "events": _listed(events), "secret": secret, "format": format, "enabled": enabled}
    return planner.change(replies.WebhookInfo, "POST", "/outgoing-webhooks", body, repeat="keyed")


def list_webhooks(planner: Planner) -> Steps[list[replies.WebhookInfo]]:
    """List the outgoing webhooks, oldest first."""
    return planner.get_list(replies.WebhookInfo, "/outgoing-webhooks")


def get_webhook(planner: Planner, webhook_id: str) -> Steps[replies.WebhookInfo]:
    """Return an outgoing webhook, without its secret."""
    return planner.get(replies.WebhookInfo, _path(webhook_id))


def edit_webhook(planner: Planner, webhook_id: str, **changes: Unpack[WebhookChanges]) -> Steps[replies.WebhookInfo]:
    """Change the fields given. `secret=None` removes the secret."""
    body: dict[str, Any] = {**changes}
    if body.get("events") is not None:
        body["events"] = _listed(body["events"])
    return planner.change(replies.WebhookInfo, "PUT", _path(webhook_id), body, repeat="harmless")


def delete_webhook(planner: Planner, webhook_id: str) -> Steps[None]:
    """Delete an outgoing webhook. Its deliveries that are still waiting are dropped."""
    yield from planner.call("DELETE", _path(webhook_id), repeat="deleting")


def test_webhook(planner: Planner, webhook_id: str) -> Steps[replies.WebhookTest]:
    """Send the event `webhook.test` once, and say how the endpoint answered."""
    path = f"{_path(webhook_id)}/test"
    return planner.change(replies.WebhookTest, "POST", path, repeat="never", wait_seconds=_TEST_SECONDS)


def webhook_deliveries(
    planner: Planner,
    webhook_id: str,
    *,
    status: Literal["pending", "success", "failed"] | None = None,
    limit: int | None = 100,
    offset: int = 0,
) -> Steps[list[replies.WebhookDelivery]]:
    """List a webhook's deliveries, newest first."""
    return planner.pages(replies.WebhookDelivery, f"{_path(webhook_id)}/deliveries", limit, offset, status=status)


def redeliver(planner: Planner, webhook_id: str, delivery_id: str) -> Steps[replies.Redelivery]:
    """Have a delivery sent again now."""
    path = f"{_path(webhook_id)}/retry/{segment(delivery_id)}"
    return planner.change(replies.Redelivery, "POST", path, repeat="never")


def _path(webhook_id: str) -> str:
    return f"/outgoing-webhooks/{segment(webhook_id)}"


def _listed(events: str | Iterable[str]) -> list[str]:
    return [events] if isinstance(events, str) else list(events)
