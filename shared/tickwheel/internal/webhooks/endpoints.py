"""What every request to a user's endpoint needs: reading the reply with care, and keeping tokens out of it."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import unquote

import httpx

_REPLY_BYTES = 8192
_REPLY_SECONDS = 5
_LONGEST_RETRY_AFTER_SECONDS = 30 * 86_400
# Replacing anything shorter would garble replies, and hide nothing that could not be guessed.
_SHORTEST_SECRET = 4
# Shorter parts of a path are ordinary words.
_SHORTEST_TOKEN = 12


def secrets_in(url: httpx.URL) -> list[str]:
    """Return the parts of an address that may be secret, longest first."""
    query = url.query.decode()
    parts = {query, unquote(query), url.username, url.password, *(value for _, value in url.params.multi_items())}
    for path in (url.path, url.raw_path.decode().partition("?")[0]):
        parts |= {segment for segment in path.split("/") if len(segment) >= _SHORTEST_TOKEN}
    return sorted((part for part in parts if len(part) >= _SHORTEST_SECRET), key=len, reverse=True)


def retry_after_seconds(header: str, now: datetime) -> float | None:
    """Read a Retry-After header, in seconds or as a date. One that is neither leaves the wait to the job's backoff."""
    header = header.strip()
    try:
        if header.isdecimal():
            seconds = float(header)
        else:
            moment = parsedate_to_datetime(header)
            seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds()
    except (ValueError, OverflowError):
        return None
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER_SECONDS)


async def read_start(response: httpx.Response) -> str:
    """The status has decided the outcome, so a body that is endless, slow or cut off changes nothing."""
    start = b""
    try:
        with suppress(httpx.HTTPError, TimeoutError):
            async with asyncio.timeout(_REPLY_SECONDS):
                async for chunk in response.aiter_raw():
                    if len(start := start + chunk) >= _REPLY_BYTES:
                        break
    finally:
        await response.aclose()
    return start[:_REPLY_BYTES].decode(errors="replace")
