"""Faults of the services' processes."""

from loadtest.chaos.deployment import Deployment
from loadtest.chaos.faults.kafka import wait_until_replicated
from loadtest.chaos.services import ROLES
from loadtest.chaos.waiting import PATIENCE_SECONDS

# This is just past the three seconds for which a planner or a dispatcher owns its shards.
_OWNERSHIP_SECONDS = 3.5


def kill(role: str, deployment: Deployment) -> None:
    victim = deployment.victim(role)
    victim.kill()
    deployment.pause(1)
    victim.start()


def terminate(role: str, deployment: Deployment) -> None:
    victim = deployment.victim(role)
    victim.terminate()
    victim.start()


def freeze(role: str, deployment: Deployment) -> None:
    """Freeze a service. Two times in three, this lasts long enough that others take over what it held."""
    with deployment.victim(role).frozen():
        if deployment.rng.random() < 2 / 3:
            deployment.sleep(deployment.timers.past_keyless_lease if role == "executor" else _OWNERSHIP_SECONDS)
        deployment.pause(1)


def freeze_executor(is_long: bool, deployment: Deployment) -> None:
    """Freeze an executor with its guard, its worker processes and its commands."""
    timers = deployment.timers
    with deployment.victim("executor").frozen(with_descendants=True):
        deployment.sleep(timers.past_keyed_lease if is_long else timers.past_keyless_lease + 2)


def kill_all_planners(deployment: Deployment) -> None:
    planners = deployment.services.of("planner")
    for planner in planners:
        planner.kill()
    deployment.sleep(deployment.timers.outage_seconds)
    for planner in planners:
        planner.start()


def skew_clock(deployment: Deployment) -> None:
    """Restart a service with a wrong clock, which it keeps until a later fault restarts it."""
    victim = deployment.victim(deployment.rng.choice(ROLES))
    victim.kill()
    victim.start(skew_seconds=deployment.rng.choice([-600, -5, 5, 600]))


def restart_everything(deployment: Deployment) -> None:
    """Restart every service, Redis server and broker in turn, each once the last is back."""
    for service in deployment.services.all:
        service.terminate()
        service.start()
        service.wait_until_ready()
    for server in deployment.servers.redis_servers:
        deployment.servers.redis.wait_until_ready()
        server.stop(PATIENCE_SECONDS)
        server.start()
    for broker in deployment.servers.kafka.brokers:
        wait_until_replicated(deployment)
        broker.stop()
        broker.start()
