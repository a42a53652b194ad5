"""One embedded Redis server."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tickwheel_cli.local.child import Child
from tickwheel_cli.local.conda import conda_prefix
from tickwheel_cli.local.ports import LOOPBACK, remembered_port
from tickwheel_cli.local.security import Security
from tickwheel_cli.local.server import Server

REDIS_VERSION = "8.8.0"
_OLDEST_REDIS = 7
# Loading a large append-only file takes minutes.
_READY_SECONDS = 600

# By default a primary waits five seconds for more replicas before it syncs one, and ten for a lagging one at shutdown;
# and a replica that is told to stop just after a full sync refuses, and carries on.
QUICK_REPLICATION = {"repl-diskless-sync-delay": "0", "shutdown-timeout": "1", "shutdown-on-sigterm": "force"}


class RedisServer(Server):
    """Redis on loopback, with its data in `data_dir`. `options` are redis.conf directives, which override ours."""

    def __init__(
        self,
        data_dir: str | Path,
        port: int | None = None,
        options: Mapping[str, str] | None = None,
        *,
        security: Security | None = None,
    ) -> None:
        self.data_dir = Path(data_dir).absolute()
        self.port = port or remembered_port(self.data_dir / "port")
        self.security = security
        self.options = dict(options or {})
        self.config_path = self.data_dir / "redis.conf"
        self._configured = False
        self.child = Child(
            "redis",
            [redis_program(), self.config_path],
            env={**os.environ, "LC_ALL": "C"},  # Redis refuses to start under a locale that is not installed
            cwd=self.data_dir,
            log_path=self.data_dir / "redis.log",
        )

    @property
    def children(self) -> list[Child]:
        return [self.child]

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    @property
    def url(self) -> str:
        if self.security is None:
            return f"redis://{self.address}"
        login = f"{quote(self.security.username, safe='')}:{quote(self.security.password, safe='')}"
        return f"rediss://{login}@{self.address}?ssl_ca_certs={quote(str(self.security.ca_file))}"

    def launch(self) -> None:
        # The file is written only once, because Sentinel records a failover in it, and a restart must not forget that.
        if not self._configured:
            self.data_dir.mkdir(parents=True, exist_ok=True)
            self.config_path.touch(mode=0o600)
            directives = (self._directives() | self.options).items()
            self.config_path.write_text("".join(f"{name} {value or _quoted('')}\n" for name, value in directives))
            self._configured = True
        self.child.start()

    def wait_until_ready(self) -> None:
        self.child.wait_until(self._is_ready, _READY_SECONDS)

    def command(self, *words: str | int) -> Any:
        """Run one command, on a connection of its own, and return the reply as redis-py parses it."""
        with redis.Redis.from_url(
            self.url,
            password=self.options.get("requirepass"),
            protocol=2,
            decode_responses=True,
            retry=Retry(NoBackoff(), 0),
            socket_timeout=2,
            socket_connect_timeout=2,
        ) as client:
            return client.execute_command(*words)

    def ask(self, *words: str | int) -> Any:
        """Like `command`, but return None when the server is down, frozen or unable to answer yet."""
        try:
            return self.command(*words)
        except redis.RedisError:
            return None

    def info(self) -> dict[str, Any]:
        """Return the reply to INFO, or nothing when the server does not answer."""
        return self.ask("INFO") or {}

    def is_in_sync(self) -> bool:
        """Tell whether this is a primary, or a replica that has caught up with one."""
        info = self.info()
        linked = info.get("role") == "master" or info.get("master_link_status") == "up"
        # After a full sync, a replica's data is not on disk until it has rewritten its append-only file.
        return linked and not info.get("aof_rewrite_in_progress")

    def _is_ready(self) -> bool:
        info = self.info()
        # The pid tells our server from another that already had the port.
        return info.get("process_id") == self.child.pid and not info.get("loading")

    def _directives(self) -> dict[str, str]:
        directives = {
            "bind": LOOPBACK,
            "port": str(self.port),
            "appendonly": "yes",
            "appendfsync": "everysec",
            "save": "",
            # Compressing is most of the cost of rewriting the append-only file, which takes CPU from due jobs.
            "rdbcompression": "no",
            "maxmemory-policy": "noeviction",
        }
        if self.security is not None:
            directives |= {
                "port": "0",
                "tls-port": str(self.port),
                "tls-cert-file": _quoted(self.security.certificate_file),
                "tls-key-file": _quoted(self.security.key_file),
                "tls-auth-clients": "no",
                "requirepass": _quoted(self.security.password),
                "user": f"{self.security.username} on {_quoted('>' + self.security.password)} ~* &* +@all",
            }
        return directives


def redis_program() -> Path:
    """Return a recent enough Redis or Valkey from PATH, else conda-forge's Redis."""
    for name in ("redis-server", "valkey-server"):
        on_path = shutil.which(name)
        if on_path and _major_version(on_path) >= _OLDEST_REDIS:
            return Path(on_path).absolute()
    instead = f"put redis-server {_OLDEST_REDIS} or newer on PATH, or set TICKWHEEL_REDIS_URL"
    return conda_prefix("redis-server", REDIS_VERSION, instead=instead) / "bin" / "redis-server"


@cache
def _major_version(program: str) -> int:
    version = re.search(r" v=(\d+)", subprocess.run([program, "--version"], capture_output=True, text=True).stdout)
    return int(version[1]) if version else 0


def _quoted(value: str | Path) -> str:
    return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"') + '"'
