#!lua flags=allow-oom
-- Take tokens from a bucket that refills at a steady rate. Lives on shard 0.
-- args: name, rate (a second), burst, wanted; whole, to get all or none, running into debt for a large request.
-- Returns { tokens taken, milliseconds until there is another }.
local key = key_of.tokens(args.name)
local bucket = call("HMGET", key, "tokens", "at")
local refill = math.max(0, clock - (tonumber(bucket[2]) or 0)) * args.rate / 1000
local tokens = math.min(args.burst, (tonumber(bucket[1]) or args.burst) + refill)

local needed = args.whole and math.min(args.wanted, args.burst) or 1
local taken = tokens < needed and 0 or args.whole and args.wanted or math.min(args.wanted, math.floor(tokens))
tokens = tokens - taken
call("HSET", key, "tokens", tokens, "at", clock)
call("PEXPIRE", key, math.ceil((args.burst - tokens) / args.rate * 1000) + 1000)
return reply({ taken, math.ceil(math.max(0, needed - tokens) / args.rate * 1000) })
