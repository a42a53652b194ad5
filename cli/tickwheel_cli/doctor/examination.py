"""Running the checks side by side, each within a time limit."""

import asyncio
import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

import httpx
from redis.exceptions import ResponseError

from tickwheel.client.address import find_address
from tickwheel.errors import SetupError, TickwheelError
from tickwheel.internal.model.proxies import http_options
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.runtime.discovery import running_up
from tickwheel.internal.store import Store
from tickwheel.internal.store.journal.gate import BehindJournal
from tickwheel.internal.store.redis.shards import REDIS_ERRORS, Shards
from tickwheel_cli.doctor.cluster_checks import examine_cluster
from tickwheel_cli.doctor.findings import Finding, listed
from tickwheel_cli.doctor.journal_checks import check_journal
from tickwheel_cli.doctor.kafka_checks import examine_kafka
from tickwheel_cli.doctor.redis_checks import Primary, judge_cluster_node, judge_primary
from tickwheel_cli.doctor.secrets import redact

_REDIS_SECONDS = 15
_PLANNER_SECONDS = 4
_CONFIG = ("appendfsync", "save", "min-replicas-to-write", "cluster-require-full-coverage")
_NO_REDIS = "Check TICKWHEEL_REDIS_URL, and that Redis runs and can be reached. No job starts or is accepted meanwhile."


async def examine(settings: Settings) -> list[Finding]:
    parts = await asyncio.gather(
        examine_redis(settings), asyncio.to_thread(examine_kafka, settings), _examine_planner(settings)
    )
    return [replace(finding, found=redact(finding.found, settings)) for part in parts for finding in part]


async def examine_redis(settings: Settings) -> list[Finding]:
    """Check the servers, and then their data. The store is never opened, since that would set up an empty Redis."""
    try:
        store = Store(settings)
    except SetupError as error:
        return [Finding("redis", "danger", str(error), "Give this command the environment that the services have.")]
    findings: list[Finding] = []
    try:
        async with asyncio.timeout(_REDIS_SECONDS):
            for address, info in (await store.shards.server_info()).items():
                opinion = await store.shards.routes.opinion_of(address, fresh=False)
                primary = Primary(address, info, await _read_config(store.shards, address), opinion)
                findings += judge_primary(primary, settings.redis_wait_replicas)
                if info.get("cluster_enabled"):
                    findings.append(judge_cluster_node(primary, store.shards.is_cluster))
                    if not store.shards.is_cluster:
                        return findings  # the data cannot be read through this URL
            findings.append(await check_journal(store))
            with suppress(BehindJournal):  # that has just been reported
                async for finding in examine_cluster(store):
                    findings.append(finding)
    except (TickwheelError, TimeoutError) as error:
        found = str(error) or f"the checks did not finish within {_REDIS_SECONDS} s"
        findings.append(Finding("redis", "danger", found, _NO_REDIS))
    finally:
        await store.close()
    return findings


async def _read_config(shards: Shards, address: str) -> dict[str, str]:
    try:
        with suppress(ResponseError, KeyError):  # CONFIG is renamed or forbidden, or the primary has just changed
            redis: Any = shards.routes.primaries[address].redis
            return dict(await redis.config_get(*_CONFIG))
    except REDIS_ERRORS as error:
        raise shards.explain(error) from None
    return {}


async def _examine_planner(settings: Settings) -> list[Finding]:
    """Check the planner's health, if its URL is known. No API key is sent."""
    up = running_up()
    if not (url := os.environ.get("TICKWHEEL_URL") or (up and up.redis_url == settings.redis_url and up.url)):
        return []
    try:
        address = find_address(url, "unused")
        async with asyncio.timeout(_PLANNER_SECONDS), httpx.AsyncClient(**http_options(address.url)) as client:
            health = (await client.get(f"{address.url}/health/ready")).json()
            is_exposed = bool(settings.metrics_key) and await _serves_metrics_without_key(client, address.url)
        stalled = [duty for duty, is_well in health["checks"].items() if not is_well]
    except (SetupError, httpx.HTTPError, TimeoutError) as error:
        found = f"no planner answers at TICKWHEEL_URL: {str(error) or 'timed out'}"
        return [Finding("api", "danger", found, "Start `tickwheel planner`, or correct TICKWHEEL_URL.")]
    except (ValueError, KeyError, TypeError, AttributeError):
        return [Finding("api", "danger", f"{address.url} does not answer as a planner", "Correct TICKWHEEL_URL.")]
    if stalled:
        found = f"the planner at {address.url} makes no progress with: {listed(stalled)}"
        return [Finding("api", "danger", found, "Read its log, which names the cause.")]
    if is_exposed:
        found = f"TICKWHEEL_METRICS_KEY is set here, but the planner at {address.url} serves /metrics without it"
        return [Finding("api", "warning", found, "Set TICKWHEEL_METRICS_KEY for every service, and restart them.")]
    return [Finding("api", "ok", f"the planner at {address.url} is ready")]


async def _serves_metrics_without_key(client: httpx.AsyncClient, url: str) -> bool:
    # A scrape can take seconds, and that must not pass for a planner that is away.
    with suppress(httpx.TimeoutException):
        return (await client.get(f"{url}/metrics", timeout=_PLANNER_SECONDS / 2)).is_success
    return False
