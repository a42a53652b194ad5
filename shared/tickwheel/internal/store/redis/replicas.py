"""Deciding whether a write waits for a replica, when TICKWHEEL_REDIS_WAIT_REPLICAS is `auto`.

A write is safe from a failover once a replica has it. While none can have it there are two choices: refuse writes, or
go on and risk them. Refusing is right for as long as the silence could mean that this primary is the one cut off,
since its replica is then about to be promoted without those writes. Only the sentinels, or the rest of a Cluster, can
tell the two apart. Behind a plain address nobody can, so the refusal lasts a fixed time.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

# none      No replica is known, so nothing waits.
# present   Each write waits for a replica.
# awaited   No replica takes writes, and one might be promoted, so writes are refused.
# missing   No replica takes writes, and they are acknowledged all the same.
State = Literal["none", "present", "awaited", "missing"]

UNMARKED_SECONDS = 5.0
# Copying the whole data can take many minutes, during which nobody marks the replica as down. So a replica that had
# been taking writes is awaited for as long as a stock Sentinel takes to mark a dead one.
RESYNC_SECONDS = 30.0
# A replica reports once a second.
_MOST_LAG_SECONDS = 2


class Opinion(NamedTuple):
    """What the sentinels, or the nodes of a Cluster, say about a server."""

    is_primary: bool
    has_replica: bool = False
    # This is true if some replica has not been marked as down.
    can_fail_over: bool = False


def attached_replicas(info: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [info.get(f"slave{number}", {}) for number in range(info.get("connected_slaves", 0))]


def live_replicas(info: Mapping[str, Any]) -> int:
    """Count the replicas that, by the primary's INFO, have all its data and have lately been heard from."""
    return sum(
        replica.get("state") == "online" and replica.get("lag", 0) <= _MOST_LAG_SECONDS
        for replica in attached_replicas(info)
    )


def has_had_replica(info: Mapping[str, Any]) -> bool:
    """A primary keeps its backlog for an hour after its last replica has left, and so does a promoted replica."""
    return bool(info.get("connected_slaves") or info.get("repl_backlog_active"))


class Replicas:
    """What is known of one primary's replicas. Times are seconds on the monotonic clock."""

    def __init__(self) -> None:
        self.state: State = "present"
        self._is_expected = False
        self._was_live = False
        self._lacking_since: float | None = None

    def note_live(self) -> None:
        self.state, self._is_expected, self._was_live, self._lacking_since = "present", True, True, None

    def note_failed_wait(self, since: float) -> None:
        if self.state == "present":
            self.state, self._lacking_since = "awaited", since

    def note_other_server(self) -> None:
        """The address leads to another server, or to one that restarted, which has not earned the last one's excuse."""
        self._lacking_since = None
        if self.state != "none":
            self.state = "present"

    def note_lacking(self, info: Mapping[str, Any], opinion: Opinion | None, now: float) -> None:
        """Judge a primary that has no live replica. There is no `opinion` behind a plain address."""
        self._is_expected |= has_had_replica(info) or bool(opinion and opinion.has_replica)
        if not self._is_expected:
            self.state = "none"
            return
        if self._lacking_since is None:
            self._lacking_since = now
        self.state = "missing" if self._may_go_on(info, opinion, now - self._lacking_since) else "awaited"

    def _may_go_on(self, info: Mapping[str, Any], opinion: Opinion | None, seconds: float) -> bool:
        if opinion and not opinion.is_primary:
            return False
        # A replica that joins or returns protects nothing until it has caught up, so its arrival must stop nothing.
        if self.state in ("none", "missing"):
            return True
        if opinion is None:
            return seconds >= UNMARKED_SECONDS
        if not opinion.can_fail_over:
            return True
        # A replica that is loading its copy is already listed as online, with no offset.
        is_syncing = any(each.get("state") != "online" or not each.get("offset") for each in attached_replicas(info))
        return is_syncing and seconds >= (RESYNC_SECONDS if self._was_live else UNMARKED_SECONDS)
