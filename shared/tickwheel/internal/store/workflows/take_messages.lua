#!lua flags=allow-oom
-- Delete the batches of messages that other shards have acted on, act on those that this shard has sent itself, and read
-- the next for the others. It is run durably, so that no shard hears of an ending which a failover could undo.
-- args: shard; confirmed, a list of { target, ids of batches }; skip, a map of the targets that are away.
-- Returns { a list of { target, its batches as { id, packed messages } }, whether this shard has more for itself,
-- whether any starter is ready }.
local changes = require("changes")
local inbox = require("inbox")
local messages = require("messages")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local MOST_BATCHES = 200

local function delete(target, ids)
  redis.call("XDEL", redis_keys.messages(target), unpack(ids))
  if redis.call("XLEN", redis_keys.messages(target)) == 0 then
    redis.call("SREM", redis_keys.MESSAGE_TARGETS, target)
  end
end

-- Returns the oldest batches for a shard, and their weight. They are read one by one, since one can be a megabyte.
local function read(target, most_weight)
  local batches, weight, after = {}, 0, "-"
  while weight < most_weight and #batches < MOST_BATCHES do
    local entry = redis.call("XRANGE", redis_keys.messages(target), after, "+", "COUNT", 1)[1]
    if not entry then break end
    batches[#batches + 1], weight, after = { entry[1], entry[2][2] }, weight + entry[2][4], "(" .. entry[1]
  end
  return batches, weight
end

for _, confirmed in ipairs(args.confirmed) do
  delete(unpack(confirmed))
end
for _, batch in ipairs((read(args.shard, messages.FULL_WEIGHT))) do
  inbox.act_on_batch(batch[2])
  delete(args.shard, { batch[1] })
end
inbox.act_on_own(args.shard)
changes.write_and_wake()

local found, weight_left = {}, 4 * messages.FULL_WEIGHT
-- The order is random, so that no target waits for ever behind the others.
for _, target in ipairs(redis.call("SRANDMEMBER", redis_keys.MESSAGE_TARGETS, 64)) do
  if weight_left > 0 and tonumber(target) ~= args.shard and not args.skip[tonumber(target)] then
    local batches, weight = read(target, messages.FULL_WEIGHT)
    found[#found + 1], weight_left = { tonumber(target), batches }, weight_left - weight
  end
end
local has_more = redis.call("SISMEMBER", redis_keys.MESSAGE_TARGETS, args.shard) == 1
return shard.reply({ found, has_more, redis.call("EXISTS", redis_keys.READY_STARTERS) == 1 })
