#!lua flags=no-writes
-- Make one step of a walk over a shard's jobs, schedules or intake partitions. The walk may name one twice.
-- args: of, cursor.
-- Returns { the next cursor, names }.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local hashes = { jobs = redis_keys.STATES, schedules = redis_keys.PLANS, intake_offsets = redis_keys.INTAKE_OFFSETS }

return shard.reply({ commands.scan("HSCAN", hashes[shard.args.of], shard.args.cursor, 500) })
