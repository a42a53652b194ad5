"""Dashboard sign-ins and one-time links, each found by a digest of its token."""

from tickwheel.internal.store.redis.shards import Shards


class SignInRecords:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def keep(self, digest: str, holder: str, keep_ms: int) -> None:
        await self._shards.run("cluster/sign_in", 0, digest=digest, holder=holder, keep_ms=keep_ms)

    async def find(self, digest: str, *, take: bool = False) -> str | None:
        """Return the holder. With `take`, the record is also deleted, so it can be used only once."""
        run = self._shards.run_durably if take else self._shards.run
        holder = await run("cluster/sign_in", 0, digest=digest, take=take)
        return holder.decode() if holder else None
