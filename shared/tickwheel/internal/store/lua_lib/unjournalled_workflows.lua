-- Workflows that make no job until the journal has them. Each has a member on another shard that must never start twice.
-- If the journal had that member and not its workflow, the workflow would be made again after a loss, with new members.
local commands = require("commands")
local journal = require("journal")
local redis_keys = require("redis_keys")
local shard = require("shard")

local unjournalled_workflows = {}

local KEY = redis_keys.UNJOURNALLED_WORKFLOWS

function unjournalled_workflows.hold(id)
  redis.call("ZADD", KEY, journal.read("position"), id)
  shard.wake("journal")
end

-- Start those that were held before a position, or all. It writes the script's changes.
function unjournalled_workflows.release(position)
  local ids = redis.call("ZRANGE", KEY, "-inf", position and "(" .. position or "+inf", "BYSCORE")
  if #ids == 0 then return end
  for _, id in ipairs(ids) do
    local workflow = require("workflows").load(id)
    if workflow then require("workflow_runs").make_members(workflow) end
  end
  commands.write_many("ZREM", KEY, ids)
  require("changes").write_and_wake()
end

return unjournalled_workflows
