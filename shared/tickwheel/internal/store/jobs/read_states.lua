#!lua flags=no-writes
-- Read jobs' packed states.
-- args: ids.
-- Returns each one's state, or false.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

return shard.reply(commands.read_many(redis_keys.STATES, shard.args.ids))
