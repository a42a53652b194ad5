"""Answering a scrape of /metrics: who may ask, and in which format."""

import hmac
import re
from collections.abc import Iterable

from prometheus_client.core import Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

_QUALITY = re.compile(r";\s*q=(\d(?:\.\d*)?)")
_VERSION = re.compile(r";\s*version=([^;\s]*)")
# These are the media types that can be served, with their versions. An empty version is one that was left out.
_FORMATS = {"text/plain": ("", "0.0.4", "1.0.0"), "application/openmetrics-text": ("", "1.0.0"), "*/*": ("",)}


def may_scrape(authorization: str, key: str) -> bool:
    scheme, _, given = authorization.strip().partition(" ")
    return not key or (scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), key.encode()))


def encode_metrics(families: Iterable[Metric], accept: str) -> tuple[str, bytes]:
    """Return the content type and body, in the format that the Accept header prefers, or else text 0.0.4."""
    # The library picks by place in the header, and passes over a wish for 0.0.4. So it is given only one choice.
    wishes = sorted(accept.split(","), key=_quality, reverse=True)
    encode, content_type = choose_encoder(next(filter(_can_serve, wishes), ""))
    return content_type, encode(_Collected(families))


def _quality(wish: str) -> float:
    return float(match[1]) if (match := _QUALITY.search(wish)) else 1


def _can_serve(wish: str) -> bool:
    version = match[1] if (match := _VERSION.search(wish)) else ""
    return _quality(wish) > 0 and version in _FORMATS.get(wish.partition(";")[0].strip(), ())


class _Collected(Collector):
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families
