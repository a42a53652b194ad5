"""An embedded Redis primary and replica, watched by three sentinels."""

import re
from collections.abc import Mapping
from pathlib import Path

from tickwheel.errors import Unavailable
from tickwheel_cli.local.child import Child
from tickwheel_cli.local.ports import LOOPBACK, Announce
from tickwheel_cli.local.redis_server import QUICK_REPLICATION, RedisServer
from tickwheel_cli.local.server import Server

_SERVICE = "tickwheel"
_SENTINELS = 3
_QUORUM = 2
_READY_SECONDS = 60


class RedisSentinel(Server):
    """Redis under Sentinel. `options` go to the two data `servers`.

    It fails over after a second of silence, or with `stock_timers` after Sentinel's own thirty.
    """

    service = _SERVICE

    def __init__(
        self,
        data_dir: str | Path,
        options: Mapping[str, str] | None = None,
        *,
        stock_timers: bool = False,
        announce: Announce = lambda port: port,
    ) -> None:
        self.data_dir = Path(data_dir).absolute()
        primary_dir, replica_dir = self._directories_by_role()
        options = {**({} if stock_timers else QUICK_REPLICATION), **(options or {})}
        self.servers = [RedisServer(directory, options=options) for directory in (primary_dir, replica_dir)]
        self._announced = primary_port, replica_port = [announce(server.port) for server in self.servers]
        self.servers[1].options["replicaof"] = f"{LOOPBACK} {primary_port}"
        for server, port in zip(self.servers, self._announced, strict=True):
            if port != server.port:
                server.options["replica-announce-port"] = str(port)
        self.sentinels = [
            _Sentinel(self.data_dir / f"sentinel-{number}", primary_port, replica_port, stock_timers)
            for number in range(1, _SENTINELS + 1)
        ]

    @property
    def children(self) -> list[Child]:
        return [server.child for server in [*self.sentinels, *self.servers]]

    @property
    def url(self) -> str:
        return f"redis+sentinel://{','.join(sentinel.address for sentinel in self.sentinels)}/{self.service}"

    def primary(self) -> RedisServer:
        """Return the server that most sentinels name as the primary. Until a failover ends, it may be a dead one."""
        votes = [sentinel.ask("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.service) for sentinel in self.sentinels]
        for server, port in zip(self.servers, self._announced, strict=True):
            if votes.count([LOOPBACK, str(port)]) >= _QUORUM:
                return server
        raise Unavailable("the sentinels do not agree on a primary")

    def launch(self) -> None:
        for server in [*self.servers, *self.sentinels]:
            server.launch()

    def wait_until_ready(self) -> None:
        """Return once a failover could succeed."""
        for server in [*self.servers, *self.sentinels]:
            server.wait_until_ready()
        for server in self.servers:
            server.child.wait_until(server.is_in_sync, _READY_SECONDS)
        for sentinel in self.sentinels:
            sentinel.child.wait_until(sentinel.could_fail_over, _READY_SECONDS)

    def _directories_by_role(self) -> tuple[Path, Path]:
        """Put first the server that an earlier run left as the primary, since it has the newest data."""
        first, second = self.data_dir / "server-1", self.data_dir / "server-2"
        record = self.data_dir / "sentinel-1" / "redis.conf"
        monitored = re.search(r"sentinel monitor \S+ \S+ (\d+)", record.read_text()) if record.exists() else None
        if monitored and monitored[1] == (second / "port").read_text().strip():
            return second, first
        return first, second


class _Sentinel(RedisServer):
    def __init__(self, data_dir: Path, primary_port: int, replica_port: int, stock_timers: bool) -> None:
        options = {
            "appendonly": "no",
            "sentinel monitor": f"{_SERVICE} {LOOPBACK} {primary_port} {_QUORUM}",
            "sentinel known-replica": f"{_SERVICE} {LOOPBACK} {replica_port}",
        }
        if not stock_timers:
            options["sentinel down-after-milliseconds"] = f"{_SERVICE} 1000"
            options["sentinel failover-timeout"] = f"{_SERVICE} 3000"
        self._has_stock_timers = stock_timers
        super().__init__(data_dir, options=options)
        self.child.command.append("--sentinel")

    def wait_until_ready(self) -> None:
        super().wait_until_ready()
        if not self._has_stock_timers:
            # At the stock periods, which no directive sets, an old primary takes up to 20 s to become a replica.
            self.command("SENTINEL", "DEBUG", "INFO-PERIOD", 500, "PUBLISH-PERIOD", 250, "PING-PERIOD", 250)

    def could_fail_over(self) -> bool:
        watched = self.info().get("master0", {})
        replicas = self.ask("SENTINEL SLAVES", _SERVICE) or []
        replica_is_linked = any(replica["master-link-status"] == "ok" for replica in replicas)
        return watched.get("status") == "ok" and watched.get("sentinels") == _SENTINELS and replica_is_linked
