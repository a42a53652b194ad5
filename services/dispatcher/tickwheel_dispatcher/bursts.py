"""Who goes first in a burst."""

import asyncio


class Bursts:
    """Shared by a dispatcher's shards, for when more is due on one than a call can take."""

    def __init__(self) -> None:
        # Redis answers nobody until it has run every call that is waiting, so claims would wait for all the shards.
        self.turn = asyncio.Lock()
        # Counts the calls that left a shard behind.
        self.sightings = 0
