#!lua flags=no-writes
-- Pick the jobs of one type.
-- args: ids, type.
-- Returns those of the ids whose jobs have that type.
local commands = require("commands")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")

local ids, wanted = shard.args.ids, shard.args.type

local found, as_packed = {}, "\0" .. wanted .. "\0"
for i, packed in ipairs(commands.read_many(redis_keys.STATES, ids)) do
  -- Searching is far cheaper than decoding, which then rules out a match in another field.
  if packed and string.find(packed, as_packed, 1, true) and jobs.decode(ids[i], packed).type == wanted then
    found[#found + 1] = ids[i]
  end
end
return shard.reply(found)
