#!lua flags=no-writes
-- Read a page of the jobs that have some terms: the newest, or with `ascending` the oldest.
-- args: tenant, terms, count, ascending; after?, the id beyond which to start.
-- Returns false while the shard has jobs that the search index lacks. Else it returns each term's ids.
local redis_keys = require("redis_keys")
local search_index = require("search_index")
local shard = require("shard")

local args = shard.args
local key = redis_keys.search_index(args.tenant)

local function entries_of(term)
  local first, last, after = "[" .. term, "(" .. term .. "~", args.after and "(" .. term .. args.after
  if args.ascending then return redis.call("ZRANGE", key, after or first, last, "BYLEX", "LIMIT", 0, args.count) end
  return redis.call("ZRANGE", key, after or last, first, "BYLEX", "REV", "LIMIT", 0, args.count)
end

if shard.format == 1 or redis.call("EXISTS", redis_keys.UNINDEXED) == 1 then return shard.reply(false) end
local found = {}
for i, term in ipairs(args.terms) do
  found[i] = entries_of(term)
  for place, entry in ipairs(found[i]) do
    found[i][place] = string.sub(entry, search_index.TERM_SIZE + 1)
  end
end
return shard.reply(found)
