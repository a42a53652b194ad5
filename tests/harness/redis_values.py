"""A namespace's keys as plain values, which any Redis or Valkey can take back."""

import msgpack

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
