#!lua
-- Write a part of a workflow from a backup. Its members are sent word of it once dispatchers run, by when all their jobs
-- have been restored.
-- args: id; fields, flat, of its hash; header?, with the last part.
local changes = require("changes")
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")
local workflow_runs = require("workflow_runs")
local workflows = require("workflows")

local args = shard.args

if workflows.load(args.id) then return shard.reply(false) end
commands.write_many("HSET", redis_keys.workflow(args.id), args.fields)
if args.header then workflow_runs.start_over(workflows.remember(args.id, args.header)) end
return changes.commit(true)
