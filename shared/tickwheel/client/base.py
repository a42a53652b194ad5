"""What `Client` and `AsyncClient` have in common: their arguments, and the settings of their connections."""

from functools import cached_property
from typing import Any

import httpx

from tickwheel.client.address import find_address
from tickwheel.client.planner import Planner
from tickwheel.errors import SetupError
from tickwheel.internal.model.proxies import http_options

# Idle connections are dropped before the planner drops them, so that a request seldom meets a closing one.
_LIMITS = httpx.Limits(max_connections=100, max_keepalive_connections=20, keepalive_expiry=4)


class BaseClient:
    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, timeout: float = 30, retry_seconds: float = 60
    ) -> None:
        """`url` and `api_key` default to the environment's, else to those of the running `tickwheel up`.

        `timeout` is the seconds to wait for one reply. A request is tried again for `retry_seconds` after it first
        fails, provided that this cannot do anything twice.
        """
        self._planner = Planner(find_address(url, api_key), timeout, retry_seconds)
        self._closed = False

    @property
    def url(self) -> str:
        return self._planner.address.url

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.url!r})"

    @cached_property
    def _http_options(self) -> dict[str, Any]:
        return {"limits": _LIMITS, **http_options(self.url)}

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise SetupError("this client has been closed; make a new one")
