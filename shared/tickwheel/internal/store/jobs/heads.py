"""Choosing the shard that has a queue's next job. lua_lib/heads.lua says what a head is."""

from collections.abc import Container
from typing import NamedTuple

# A claim that asks for this priority takes only parked jobs.
ABOVE_ALL = 101
LOWEST = -100


class Head(NamedTuple):
    priority: int
    due_ms: int


class Heads(dict[int, list[Head]]):
    """Each shard's heads, highest priority first."""

    def put(self, shard: int, heads: list[Head]) -> None:
        if heads:
            self[shard] = heads
        else:
            self.pop(shard, None)

    def choose(self, now_ms: float, busy: Container[int] = ()) -> tuple[int, Head] | None:
        """Return the oldest due head of the highest priority, with its shard. It is None if only busy ones have any."""
        due = [(shard, head) for shard, heads in self.items() if (head := _first_due(heads, now_ms))]
        top = max((head.priority for _, head in due), default=0)
        fitting = [(shard, head) for shard, head in due if head.priority == top and shard not in busy]
        return min(fitting, key=lambda each: each[1].due_ms, default=None)

    def next_due_ms(self) -> int | None:
        return min((head.due_ms for heads in self.values() for head in heads), default=None)

    def has_priorities(self) -> bool:
        return any(head.priority for heads in self.values() for head in heads)


def _first_due(heads: list[Head], now_ms: float) -> Head | None:
    for head in heads:
        if head.due_ms <= now_ms:
            return head
    return None
