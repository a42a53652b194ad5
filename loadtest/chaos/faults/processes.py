"""Faults of the services' processes."""

import signal
import time

from loadtest.chaos.faults.kafka import wait_until_replicated
from loadtest.chaos.scene import Scene
from loadtest.chaos.services import ROLES

# This is just past the three seconds for which a planner or a dispatcher owns its shards.
_OWNERSHIP_SECONDS = 3.5


def kill(role: str, scene: Scene) -> None:
    victim = scene.victim(role)
    victim.kill()
    scene.hold(1)
    victim.start()


def terminate(role: str, scene: Scene) -> None:
    victim = scene.victim(role)
    victim.terminate()
    victim.start()


def freeze(role: str, scene: Scene) -> None:
    """Freeze a service. Two times in three, this lasts long enough that others take over what it held."""
    victim, lease_seconds = scene.victim(role), scene.services.setup.lease_seconds or 0
    victim.child.signal(signal.SIGSTOP)
    if scene.rng.random() < 2 / 3:
        time.sleep(lease_seconds + 0.5 if role == "executor" else _OWNERSHIP_SECONDS)
    scene.hold(1)
    victim.child.signal(signal.SIGCONT)


def skew_clock(scene: Scene) -> None:
    """Restart a service with a wrong clock, which it keeps until a later fault restarts it."""
    victim = scene.victim(scene.rng.choice(ROLES))
    victim.terminate()
    victim.start(skew_seconds=scene.rng.choice([-600, -5, 5, 600]))


def restart_everything(scene: Scene) -> None:
    """Restart every service, Redis server and broker in turn, each once the last is back."""
    for service in scene.services.all:
        service.wait_until_ready()
        service.terminate()
        service.start()
        service.wait_until_ready()
    for server in scene.servers.redis_servers:
        server.stop()
        server.start()
        scene.servers.redis.wait_until_ready()
    for broker in scene.servers.kafka.brokers:
        wait_until_replicated(scene)
        broker.stop()
        broker.start()
