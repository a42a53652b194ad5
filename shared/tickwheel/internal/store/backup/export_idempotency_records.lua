#!lua flags=no-writes
-- Read the idempotency records that outlive their jobs.
-- args: digests.
-- Returns a list of them, as lua_lib/exports.lua reads them.
local exports = require("exports")
local shard = require("shard")

local found = {}
for _, digest in ipairs(shard.args.digests) do
  found[#found + 1] = exports.read_idempotency_record(digest) or nil
end
return shard.reply(found)
