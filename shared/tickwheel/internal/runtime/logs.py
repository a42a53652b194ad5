"""Logs that are readable on a terminal, and JSON anywhere else."""

import logging
import os
import re
import sys
from datetime import UTC, datetime

import orjson

from tickwheel.errors import SetupError

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_LEVELS = ("debug", "info", "warning", "error")


def escape_controls(text: str) -> str:
    """Keep users' text from starting a line of its own or steering the terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def set_up_logs(service: str) -> None:
    form = os.environ.get("TICKWHEEL_LOG_FORMAT") or ("text" if sys.stderr.isatty() else "json")
    level = (os.environ.get("TICKWHEEL_LOG_LEVEL") or "info").lower()
    if form not in ("text", "json"):
        raise SetupError(f"TICKWHEEL_LOG_FORMAT must be text or json, not {form!r}")
    if level not in _LEVELS:
        raise SetupError(f"TICKWHEEL_LOG_LEVEL must be one of {', '.join(_LEVELS)}, not {level!r}")
    handler = logging.StreamHandler()
    handler.setFormatter(_Text(service) if form == "text" else _Json(service))
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    # httpx logs each URL, and a webhook's may hold a token.
    for name in ("httpx", "httpcore", "uvicorn", "redis"):
        logging.getLogger(name).setLevel(logging.WARNING)


class _Formatter(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self.service = service

    def extras(self, record: logging.LogRecord) -> dict[str, object]:
        extras = {name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS}
        return extras | ({"traceback": self.formatException(record.exc_info)} if record.exc_info else {})


class _Text(_Formatter):
    def format(self, record: logging.LogRecord) -> str:
        extras = self.extras(record)
        trace = str(extras.pop("traceback", None) or "")
        words = [record.getMessage(), *(f"{name}={value}" for name, value in extras.items())]
        line = f"{self.formatTime(record, '%H:%M:%S')} {record.levelname.lower():7} {self.service:10} {' '.join(words)}"
        return "\n    ".join(map(escape_controls, [line, *trace.splitlines()]))


class _Json(_Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self.service,
            "logger": record.name,
            "message": record.getMessage(),
            **self.extras(record),
        }
        try:
            return orjson.dumps(entry, default=str).decode()
        except TypeError:
            return orjson.dumps({name: ascii(value) for name, value in entry.items()}).decode()
