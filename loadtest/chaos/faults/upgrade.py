"""The rolling upgrade from the last release, with which a run begins."""

from loadtest.chaos.deployment import Deployment
from loadtest.chaos.ledger import now
from loadtest.chaos.notes import Trouble
from loadtest.chaos.services import ROLES
from loadtest.chaos.topologies import TOPOLOGIES
from loadtest.chaos.waiting import wait_for

# The outdated service has this long to do harm before it is replaced.
_AWAKE_SECONDS = 5


def upgrade(deployment: Deployment) -> None:
    """Replace the services one by one. The last is frozen instead, and wakes after the stored format has changed."""
    services, rng = deployment.services, deployment.rng
    # Each topology freezes another role.
    role = ROLES[(TOPOLOGIES.index(deployment.servers.topology) + deployment.seed) % len(ROLES)]
    last = rng.choice(services.of(role))
    for service in rng.sample(services.all, len(services.all)):
        if service is not last:
            service.terminate()
            services.choose_release(service, is_last_release=False)
            service.start()
            service.wait_until_ready()
            deployment.probe()
    if _switched_shards(deployment):
        deployment.ledger.note(Trouble(f"the format changed while the old {last.name} was running", now()))
    # From here on it is free to exit.
    last.should_run = False
    with last.frozen():
        wait_for(lambda: _switched_shards(deployment) == services.shards, "the switch to format 2")
        deployment.probe()
    deployment.sleep(_AWAKE_SECONDS)
    last.kill()
    services.choose_release(last, is_last_release=False)
    last.start()


def _switched_shards(deployment: Deployment) -> int:
    """Count the shards in format 2. Redis is asked, because a planner may be the frozen one."""
    deployment.sleep(0.5)
    return sum(
        server.command("BITFIELD_RO", header, "GET", "u4", 4) == [2]
        for server in deployment.servers.redis_primaries()
        for header in server.command("KEYS", f"{deployment.services.namespace}:*:header")
    )
