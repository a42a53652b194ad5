#!lua flags=allow-oom
-- Act on batches of messages from another shard, but for those that an earlier call has brought.
-- args: shard; source, that other shard; batches, each { its id in the source's stream, packed messages }.
local changes = require("changes")
local inbox = require("inbox")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

local function is_after(id, other)
  local ms, number = string.match(id, "(%d+)-(%d+)")
  local other_ms, other_number = string.match(other, "(%d+)-(%d+)")
  return tonumber(ms) > tonumber(other_ms) or (ms == other_ms and tonumber(number) > tonumber(other_number))
end

local last = redis.call("HGET", redis_keys.MESSAGES_HEARD, args.source) or "0-0"
for _, batch in ipairs(args.batches) do
  if is_after(batch[1], last) then
    inbox.act_on_batch(batch[2])
    last = batch[1]
  end
end
redis.call("HSET", redis_keys.MESSAGES_HEARD, args.source, last)
inbox.act_on_own(args.shard)
return changes.commit(true)
