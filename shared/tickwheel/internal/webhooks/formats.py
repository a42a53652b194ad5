"""A webhook's message as the body of a request: as it is, or as a chat service takes it."""

import html
import re
from collections.abc import Mapping
from typing import Any

import orjson

_SHOWN = (
    "name",
    "job_type",
    "job_id",
    "workflow_id",
    "queue_name",
    "worker_id",
    "status",
    "error",
    "reason",
    "message",
)
_LONGEST_VALUE = 300
_LONGEST_DISCORD_MESSAGE = 2000


def encode_message(message: Mapping[str, Any], format: str) -> bytes:
    """Users' text is escaped, so that an error cannot make a link or mention anyone."""
    if format == "json":
        return orjson.dumps(message)
    title, data = f"Tickwheel: {message['event']}", message["data"]
    facts = {name: str(data[name])[:_LONGEST_VALUE] for name in _SHOWN if data.get(name)}
    text = "\n".join([title, *(f"{name}: {value}" for name, value in facts.items())])
    if format == "slack":
        return orjson.dumps({"text": html.escape(text, quote=False), "mrkdwn": False})
    if format == "discord":
        content = _escape_markdown(text)[:_LONGEST_DISCORD_MESSAGE]
        return orjson.dumps({"content": content, "allowed_mentions": {"parse": []}})
    rows = [{"name": name, "value": html.escape(value)} for name, value in facts.items()]
    card = {"@type": "MessageCard", "summary": title, "title": title, "sections": [{"facts": rows, "markdown": False}]}
    return orjson.dumps(card)


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\*_~`|<>\[\]#]", r"\\\g<0>", text)
