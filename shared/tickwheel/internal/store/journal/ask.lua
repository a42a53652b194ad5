#!lua flags=allow-oom
-- Say whether the journal has every change that was made by a position, and hurry its writer if not.
-- args: by?, the position, which is the present one if absent; place, that of the caller's write counter.
-- Returns { whether it has, the position, `restored_at`, that counter }.
local journal = require("journal")
local redis_keys = require("redis_keys")
local shard = require("shard")

local by = shard.args.by or journal.read("position")
local has_all = journal.read("whole") > by or redis.call("XLEN", redis_keys.UNJOURNALLED) == 0
if not has_all then shard.wake("journal") end
local header =
  redis.call("BITFIELD_RO", shard.header, "GET", "u48", 8, "GET", "u48", shard.counter_at(shard.args.place))
return shard.reply({ has_all, by, header[1], header[2] })
