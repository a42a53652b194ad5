"""A namespace's keys as plain values, which any Redis or Valkey can take back."""

import msgpack

from tickwheel.internal.store.backup.keyspace import delete_keys

_READ = """#!lua flags=no-writes
local readers = {
  string = { "GET" }, hash = { "HGETALL" }, set = { "SMEMBERS" }, list = { "LRANGE", 0, -1 },
  zset = { "ZRANGE", 0, -1, "WITHSCORES" }, stream = { "XRANGE", "-", "+" },
}
local found = {}
for i, key in ipairs(redis.call("KEYS", ARGV[1] .. ":*")) do
  local kind = redis.call("TYPE", key).ok
  found[i] = { key, kind, redis.call(readers[kind][1], key, unpack(readers[kind], 2)) }
end
return cmsgpack.pack(found)
"""


async def read_values(store):
    """Every key of a single server, as (name, type, value). Hashes and sorted sets are flat lists."""
    found = msgpack.unpackb(await store.shards.redis.eval(_READ, 0, store.settings.namespace), raw=True)
    return [(key.decode(), kind.decode(), value) for key, kind, value in found]


async def read_data(store):
    """As `read_values`, less what only marks the format, and with each key under the name that it has in format 1."""
    return [
        (key.replace("}:v2:", "}:"), kind, value)
        for key, kind, value in await read_values(store)
        if not key.endswith(("}:header", "}:waits")) and not _is_fence(value)
    ]


def comparable(rows):
    """Rows by key, in a form that does not depend on the order in which Redis lists a hash or a set."""
    forms = {"hash": lambda flat: dict(zip(flat[::2], flat[1::2], strict=True)), "set": set}
    return {key: forms[kind](value) if kind in forms else value for key, kind, value in rows}


def _is_fence(value):
    return any(isinstance(each, bytes) and b"upgrade Tickwheel" in each for each in [value, *value])


async def write_values(store, rows):
    """The reverse of `read_values`: the namespace is left with these keys and no others."""
    await delete_keys(store.shards, but=b"")
    for row in rows:
        await _write_value(store.shards.redis, *row)


async def _write_value(redis, key, kind, value):
    if kind == "stream":
        for id, fields in value:
            await redis.execute_command("XADD", key, id, *fields)
    elif kind == "zset":
        await redis.zadd(key, dict(zip(value[::2], map(float, value[1::2]), strict=True)))
    elif kind == "string":
        await redis.set(key, value)
    else:
        await redis.execute_command({"hash": "HSET", "set": "SADD", "list": "RPUSH"}[kind], key, *value)
