#!lua flags=allow-oom
-- Remove the entries of a feed that have been dealt with, and read the oldest of the rest.
-- args: feed; done, the ids of entries; bytes, after which to stop.
-- Returns for each entry { id, tenant, batch }.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local key = redis_keys.feed(args.feed)

commands.write_many("XDEL", key, args.done)
local found, bytes, after = {}, 0, "-"
repeat
  local entries = redis.call("XRANGE", key, after, "+", "COUNT", 8)
  for _, entry in ipairs(entries) do
    if bytes >= args.bytes then break end
    local tenant, batch = unpack(entry[2])
    found[#found + 1] = { entry[1], tenant, batch }
    bytes, after = bytes + #batch, "(" .. entry[1]
  end
until #entries == 0 or bytes >= args.bytes
return shard.reply(found)
