#!lua flags=allow-oom
-- Read the last offset that was applied of an intake partition, having first advanced it if `offset` is given.
-- args: partition, offset?
-- Returns the offset, or -1.
local intake_offsets = require("intake_offsets")
local shard = require("shard")

local args = shard.args

if args.offset then intake_offsets.advance({ args.partition, args.offset }) end
return shard.reply(intake_offsets.read(args.partition))
