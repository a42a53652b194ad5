#!lua flags=no-writes
-- Make one step of a walk over the running jobs of some queues. The walk may name one twice.
-- args: queue_ids, cursor.
-- Returns for each queue that has any { queue id, the next cursor, ids }.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local found = {}
for _, queue_id in ipairs(shard.args.queue_ids) do
  local cursor, ids = commands.scan("ZSCAN", redis_keys.index("leased", queue_id), shard.args.cursor, 100)
  if #ids > 0 or cursor ~= "0" then found[#found + 1] = { queue_id, cursor, ids } end
end
return shard.reply(found)
