"""A peer that is given workflows."""

from loadtest.harness.flows import Flows
from loadtest.peers import servers
from loadtest.peers.peer import Peer
from loadtest.peers.settings import DBOS, TEMPORAL

_SERVERS = {DBOS: servers.postgres, TEMPORAL: servers.temporal}


class FlowPeer(Peer):
    adapter_kind = "flows"

    def submit_flows(self, flows: Flows, numbers: range) -> None:
        self._send({"shape": flows.shape, "first": numbers.start, "count": flows.count, "size": flows.size})

    def _start(self) -> None:
        # These variables could connect DBOS to its makers' service.
        self.env = {name: value for name, value in self.env.items() if not name.startswith("DBOS_")}
        if server := _SERVERS.get(self.name):
            self.env["BENCH_SERVER"] = self._stack.enter_context(server(self.directory))
        super()._start()
