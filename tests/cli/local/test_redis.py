from pathlib import Path

import pytest
import redis

from tests.cli.local.helpers import eventually
from tests.cli.local.secure_servers import secure_redis
from tickwheel.errors import SetupError
from tickwheel_cli.local import RedisCluster, RedisSentinel, RedisServer


def test_data_survives_a_kill(tmp_path: Path) -> None:
    with RedisServer(tmp_path / "a folder", options={"appendfsync": "always"}) as server:
        server.command("SET", "greeting", "hello")
        server.kill()
        server.start()
        assert server.command("GET", "greeting") == "hello"
        assert server.command("CONFIG GET", "bind", "maxmemory-policy") == {
            "bind": "127.0.0.1",
            "maxmemory-policy": "noeviction",
        }
    assert not server.child.running


def test_another_server_on_the_port_is_not_taken_for_ours(tmp_path: Path) -> None:
    with RedisServer(tmp_path / "first") as first, pytest.raises(SetupError, match="already in use"):
        RedisServer(tmp_path / "second", port=first.port).start()


def test_secure_redis_demands_tls_and_a_login(tmp_path: Path) -> None:
    with secure_redis(tmp_path) as server:

        def who_am_i(url: str) -> str:
            with redis.Redis.from_url(url, decode_responses=True) as client:
                return str(client.acl_whoami())

        assert who_am_i(server.url) == "scheduler"
        assert who_am_i(server.url.replace("scheduler:", ":")) == "default"
        with pytest.raises(redis.AuthenticationError):
            who_am_i(server.url.replace("word@", "wrong@"))
        with pytest.raises(redis.ConnectionError):
            who_am_i(f"redis://{server.address}")


@pytest.mark.heavy
def test_sentinel_promotes_the_replica_and_takes_the_old_primary_back(tmp_path: Path) -> None:
    with RedisSentinel(tmp_path) as topology:
        assert topology.url == f"redis+sentinel://{','.join(each.address for each in topology.sentinels)}/tickwheel"
        first, second = topology.servers
        assert topology.primary() is first
        first.command("SET", "greeting", "hello")
        eventually(lambda: second.command("GET", "greeting"))

        first.kill()
        eventually(lambda: topology.primary() is second)
        assert second.command("APPEND", "greeting", " again") == len("hello again")

        first.start()
        assert eventually(lambda: first.ask("GET", "greeting") == "hello again")

    assert RedisSentinel(tmp_path).servers[0].data_dir == second.data_dir


@pytest.mark.heavy
def test_cluster_fails_over_and_keeps_its_data_through_a_restart(tmp_path: Path) -> None:
    keys = [f"key-{number}" for number in range(30)]

    def stored_keys(cluster: RedisCluster) -> list[str]:
        return sorted(key for primary in cluster.primaries() for key in primary.command("KEYS", "*"))

    with RedisCluster(tmp_path) as cluster:
        assert cluster.url == f"redis+cluster://{','.join(each.address for each in cluster.primaries())}"
        with redis.RedisCluster("127.0.0.1", cluster.servers[0].port) as client:
            for key in keys:
                client.set(key, "value")
        eventually(lambda: sum(server.command("DBSIZE") for server in cluster.servers) == 2 * len(keys))

        cluster.primaries()[0].kill()
        eventually(lambda: len(cluster.primaries()) == 3)
        assert stored_keys(cluster) == sorted(keys)

    with RedisCluster(tmp_path) as restarted:
        assert stored_keys(restarted) == sorted(keys)
