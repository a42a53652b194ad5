"""The Redis keys of a namespace, whatever its number of shards."""

from collections.abc import AsyncIterator

from tickwheel.internal.store.redis.shards import REDIS_ERRORS, Shards

_PAGE = 1000


async def scan_keys(
    shards: Shards, pattern: str = "*", kind: str | None = None
) -> AsyncIterator[list[tuple[bytes, bytes]]]:
    """Return pages of the keys whose names match, each as its shard's prefix and its name. One may come twice."""
    page = []
    try:
        async for key in shards.redis.scan_iter(f"{shards.settings.namespace}:{{*}}:{pattern}", _PAGE, kind):
            start, end, name = key.partition(b"}:")
            page.append((start + end, name))
            if len(page) == _PAGE:
                yield page
                page = []
    except REDIS_ERRORS as error:
        raise shards.explain(error) from None
    yield page


async def delete_keys(shards: Shards, but: bytes) -> None:
    async for page in scan_keys(shards):
        if keys := [prefix + name for prefix, name in page if name != but]:
            try:
                await shards.redis.unlink(*keys)
            except REDIS_ERRORS as error:
                raise shards.explain(error) from None
