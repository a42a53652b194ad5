"""An embedded Redis Cluster: three primaries and their replicas."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from tickwheel_cli.local.child import Child
from tickwheel_cli.local.ports import LOOPBACK, Announce, remembered_port
from tickwheel_cli.local.redis_server import QUICK_REPLICATION, RedisServer
from tickwheel_cli.local.server import Server

_PRIMARIES = 3
_SLOTS = 16_384
_READY_SECONDS = 60

_QUICK_TIMERS = {
    **QUICK_REPLICATION,
    "cluster-node-timeout": "2000",
    # With so short a timeout, the default would bar a replica from taking over after a brief outage.
    "cluster-replica-validity-factor": "0",
    "cluster-allow-replica-migration": "no",
}


class RedisCluster(Server):
    """Redis Cluster with `replicas` for each primary.

    It fails over after two seconds of silence, or with `stock_timers` after Redis's own fifteen.
    """

    def __init__(
        self,
        data_dir: str | Path,
        replicas: int = 1,
        options: Mapping[str, str] | None = None,
        *,
        stock_timers: bool = False,
        announce: Announce = lambda port: port,
    ) -> None:
        self.data_dir = Path(data_dir).absolute()
        options = {"cluster-enabled": "yes", **({} if stock_timers else _QUICK_TIMERS), **(options or {})}
        self.servers: list[RedisServer] = []
        self._announced: list[tuple[int, int]] = []
        for number in range(1, _PRIMARIES * (1 + replicas) + 1):
            directory = self.data_dir / f"server-{number}"
            # The default bus port is 10,000 above the client port, where nothing has reserved it.
            bus_port = remembered_port(directory / "bus-port")
            server = RedisServer(directory, options=options | {"cluster-port": str(bus_port)})
            announced = announce(server.port), announce(bus_port)
            if announced != (server.port, bus_port):
                server.options["cluster-announce-port"] = server.options["replica-announce-port"] = str(announced[0])
                server.options["cluster-announce-bus-port"] = str(announced[1])
            self._announced.append(announced)
            self.servers.append(server)

    @property
    def children(self) -> list[Child]:
        return [server.child for server in self.servers]

    @property
    def url(self) -> str:
        return f"redis+cluster://{','.join(f'{LOOPBACK}:{port}' for port, _ in self._announced[:_PRIMARIES])}"

    def primaries(self) -> list[RedisServer]:
        """Return the servers that answer and call themselves primaries: fewer than three during a failover."""
        return [server for server in self.servers if server.info().get("role") == "master"]

    def launch(self) -> None:
        for server in self.servers:
            server.launch()

    def wait_until_ready(self) -> None:
        """Form the cluster if it is new, and return once every slot is served and every replica is in sync."""
        for server in self.servers:
            server.wait_until_ready()
        if _cluster_info(self.servers[0]).get("cluster_known_nodes") == "1":
            self._form()
        for server in self.servers:
            server.child.wait_until(partial(self._is_settled, server), _READY_SECONDS)

    def _form(self) -> None:
        for index, server in enumerate(self.servers):
            server.command("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            if index < _PRIMARIES:
                first, last = _SLOTS * index // _PRIMARIES, _SLOTS * (index + 1) // _PRIMARIES - 1
                server.command("CLUSTER", "ADDSLOTSRANGE", first, last)
        # Introducing every pair is seconds quicker than waiting for gossip.
        for index, server in enumerate(self.servers):
            for ports in self._announced[:index]:
                server.command("CLUSTER", "MEET", LOOPBACK, *ports)
        for index, replica in enumerate(self.servers[_PRIMARIES:]):
            primary_id = self.servers[index % _PRIMARIES].command("CLUSTER", "MYID")
            replica.child.wait_until(partial(_follows, replica, primary_id), _READY_SECONDS)

    def _is_settled(self, server: RedisServer) -> bool:
        replicas_known = (server.ask("CLUSTER", "NODES") or "").count("slave")
        return (
            _cluster_info(server).get("cluster_state") == "ok"
            and replicas_known == len(self.servers) - _PRIMARIES
            and server.is_in_sync()
        )


def _follows(replica: RedisServer, primary_id: str) -> bool:
    """Try to attach a replica, which is refused until it has met its primary."""
    return replica.ask("CLUSTER", "REPLICATE", primary_id) is not None


def _cluster_info(server: RedisServer) -> dict[str, str]:
    return dict(line.split(":", 1) for line in (server.ask("CLUSTER", "INFO") or "").splitlines())
