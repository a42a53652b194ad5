#!lua flags=no-writes
-- Returns this shard's format.
local shard = require("shard")

return shard.reply(shard.format)
