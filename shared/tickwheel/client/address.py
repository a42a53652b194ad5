"""Which planner a client talks to, and with which key."""

import os
import re
from dataclasses import dataclass, field

import httpx

from tickwheel.errors import SetupError
from tickwheel.internal.runtime.discovery import refuse_inside_local_job, running_up


@dataclass(frozen=True)
class Address:
    url: str
    api_key: str = field(repr=False)
    # This is false if it is the `up` that happened to be running.
    was_named: bool = field(default=True, compare=False)


def find_address(url: str | None, api_key: str | None) -> Address:
    """Use the arguments, else the environment, else the running `up`. The key of `up` is sent only to `up`."""
    url = url or _variable("TICKWHEEL_URL")
    url = url and _tidy_url(url)
    if not (was_named := bool(url)):
        refuse_inside_local_job("TICKWHEEL_URL")
    api_key = api_key or _variable("TICKWHEEL_API_KEY") or _variable("TICKWHEEL_ADMIN_KEY")
    if not (url and api_key) and (up := running_up()) and url.replace("//localhost:", "//127.0.0.1:") in ("", up.url):
        url, api_key = up.url, api_key or up.api_key
    if not url:
        raise SetupError("no Tickwheel was found: start one with `tickwheel up`, or set TICKWHEEL_URL")
    if not api_key:
        raise SetupError(f"there is no API key for {url}: set TICKWHEEL_API_KEY")
    # The key is checked here because httpx would refuse the header and quote the key in its message.
    if not re.fullmatch(r"[!-~]+( +[!-~]+)*", api_key := api_key.strip()):
        raise SetupError("the API key may hold only printable ASCII characters")
    return Address(url, api_key, was_named)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _tidy_url(text: str) -> str:
    # The text is left out of the message because it may hold a password.
    refusal = SetupError("the URL (TICKWHEEL_URL) must look like http://127.0.0.1:8080, with no login or query")
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        raise refusal from None
    has_extras = url.userinfo or url.query or url.fragment
    if url.scheme not in ("http", "https") or not url.host or has_extras or (url.port or 0) > 65535:
        raise refusal
    return str(url).rstrip("/").removesuffix("/api/v1")
