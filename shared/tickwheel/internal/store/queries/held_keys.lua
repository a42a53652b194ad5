#!lua flags=no-writes
-- Make one step of a walk over a tenant's keys that are held. The walk may name one twice.
-- args: tenant, cursor.
-- Returns { the next cursor, names }.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

return shard.reply({ commands.scan("HSCAN", redis_keys.holders(shard.args.tenant), shard.args.cursor, 500) })
