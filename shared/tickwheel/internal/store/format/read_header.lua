#!lua flags=allow-oom
-- Read this shard's header. It writes nothing, but is not marked so, because a replica must refuse it: one that is
-- behind would seem to have lost writes.
-- args: place, that of a write counter.
-- Returns the fields of `Header` in header.py.
local shard = require("shard")

local function read(kind, at) return redis.call("BITFIELD_RO", shard.header, "GET", kind, at)[1] end

local latest = read("u16", 56)
return shard.reply({
  shard.format,
  read("u48", 8),
  read("u48", shard.counter_at(shard.args.place)),
  latest,
  read("u48", shard.counter_at(latest)),
})
