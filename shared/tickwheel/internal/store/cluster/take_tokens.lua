#!lua flags=allow-oom
-- Take tokens from a bucket that refills at a steady rate. It runs on shard 0.
-- args: name; rate, a second; burst, the bucket's size; wanted;
--       whole?, to get all or none, running into debt for a request that is larger than the bucket.
-- Returns { tokens taken, milliseconds until there are enough for another request }.
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local key = redis_keys.tokens(args.name)

local bucket = redis.call("HMGET", key, "tokens", "at")
local refill = math.max(0, shard.clock - (tonumber(bucket[2]) or 0)) * args.rate / 1000
local tokens = math.min(args.burst, (tonumber(bucket[1]) or args.burst) + refill)

local needed, taken = args.whole and math.min(args.wanted, args.burst) or 1, 0
if tokens >= needed then taken = args.whole and args.wanted or math.min(args.wanted, math.floor(tokens)) end
tokens = tokens - taken
redis.call("HSET", key, "tokens", tokens, "at", shard.clock)
redis.call("PEXPIRE", key, math.ceil((args.burst - tokens) / args.rate * 1000) + 1000)
return shard.reply({ taken, math.ceil(math.max(0, needed - tokens) / args.rate * 1000) })
