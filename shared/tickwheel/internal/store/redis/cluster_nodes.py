"""Asking the nodes of a Redis Cluster who holds each shard, and whether a replica could take its place."""

import asyncio
import random
from collections.abc import Sequence
from typing import Any, NamedTuple

from redis import exceptions
from redis.asyncio import Redis
from redis.crc import key_slot

from tickwheel.errors import SetupError
from tickwheel.internal.store.redis.connection import REDIS_ERRORS, connect_to
from tickwheel.internal.store.redis.replicas import Opinion
from tickwheel.internal.store.redis.routes import Layout
from tickwheel.internal.tasks import cancel_all

_OTHERS_ASKED = 3
# After the first good answer, the other nodes get this long, so that one which hangs delays little.
_STRAGGLER_SECONDS = 0.2


class _View(NamedTuple):
    """What one node says. Each failover raises the epoch, and a node that is cut off says that the Cluster is down."""

    epoch: int
    is_up: bool
    layout: Layout
    nodes: set[str]


class ClusterNodes:
    """The URL's seeds are always among those asked, so a Cluster can come back at other addresses behind them."""

    def __init__(self, url: str, seeds: Sequence[str], prefixes: Sequence[str]) -> None:
        self._url = url
        self._seeds = set(seeds)
        self._slots = [key_slot(prefix.encode()) for prefix in prefixes]
        self._clients = {seed: connect_to(url, seed) for seed in seeds}
        self._others: list[str] = []

    async def read_layout(self, reconnect: bool) -> Layout:
        if reconnect:
            await self.close()  # a seed's name may lead somewhere else by now
        answers = await self._ask_all(
            [*self._seeds, *random.sample(self._others, min(_OTHERS_ASKED, len(self._others)))]
        )
        if not (views := [answer for answer in answers if isinstance(answer, _View)]):
            if all("cluster support disabled" in str(answer) for answer in answers):
                raise SetupError("TICKWHEEL_REDIS_URL names a Redis that is not a Cluster; start it with redis://")
            errors = [answer for answer in answers if isinstance(answer, Exception)]
            raise max(errors, key=lambda error: isinstance(error, exceptions.AuthenticationError))
        best = max(views, key=lambda view: (view.is_up, view.epoch))
        self._others = sorted(best.nodes - self._seeds)
        for gone in self._clients.keys() - best.nodes - self._seeds:
            await self._clients.pop(gone).aclose()
        return best.layout

    async def close(self) -> None:
        for client in self._clients.values():
            await client.aclose()

    async def _ask_all(self, nodes: list[str]) -> list[_View | Exception]:
        asked = [asyncio.create_task(self._ask(node)) for node in nodes]
        try:
            for answer in asyncio.as_completed(asked):
                if isinstance(await answer, _View):
                    await asyncio.wait(asked, timeout=_STRAGGLER_SECONDS)
                    break
            return [task.result() for task in asked if task.done()]
        finally:
            await cancel_all(asked)

    async def _ask(self, node: str) -> _View | Exception:
        if node not in self._clients:
            self._clients[node] = connect_to(self._url, node)
        try:
            info, ranges, table = await _questions(self._clients[node])
        except REDIS_ERRORS as error:
            return error
        state = dict(line.split(":", 1) for line in info.decode().splitlines())
        is_up = state["cluster_state"] == "ok"
        rows = [line.split() for line in table.decode().splitlines()]
        nodes, opinions, owners = set[str](), {}, []
        for first, last, *servers in ranges:
            # A node leaves out a host that it cannot know, which is then the one that it was reached by.
            addresses = [f"{(host or b'').decode() or node.rpartition(':')[0]}:{port}" for host, port, *_ in servers]
            nodes.update(addresses)
            owners.append((first, last, addresses[0]))
            opinions[addresses[0]] = _opinion(servers[0][2].decode(), rows, is_up)
        holders = [next((at for first, last, at in owners if first <= slot <= last), None) for slot in self._slots]
        return _View(int(state["cluster_current_epoch"]), is_up, Layout(holders, opinions), nodes)


async def _questions(redis: Redis) -> Any:
    pipeline: Any = redis.pipeline(transaction=False)
    for question in ("INFO", "SLOTS", "NODES"):
        pipeline.execute_command("CLUSTER", question)
    return await pipeline.execute()


def _opinion(id: str, rows: list[list[str]], is_up: bool) -> Opinion:
    """A row of CLUSTER NODES starts with a node's id, address, flags and primary. `fail` needs a majority's word."""
    has_failed = {row[0]: "fail" in row[2].split(",") for row in rows}
    replicas = [row[0] for row in rows if row[3] == id]
    return Opinion(
        is_primary=is_up and not has_failed.get(id, True),
        has_replica=bool(replicas),
        can_fail_over=not all(has_failed[replica] for replica in replicas),
    )
