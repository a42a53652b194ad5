#!lua flags=no-writes
-- Read the results that members of this shard's workflows depend on.
-- args: wanted, a list of { workflow id, the member's place, how many of its dependencies have been read }.
-- Returns for each { a flat list of name and result, how many have been read if any are left, or false }; or false if
-- the workflow has gone. It stops when it has read enough.
local bodies = require("bodies")
local shard = require("shard")
local statuses = require("statuses")
local workflows = require("workflows")

local reads_left, bytes_left = 1000, bodies.MOST_BYTES

local function read(workflow, place, passed)
  local needs, results = workflows.member(workflow, place).needs, {}
  for i = passed + 1, workflows.count(needs) do
    if reads_left <= 0 or bytes_left <= 0 then return { results, i - 1 } end
    local other = workflows.place_at(needs, i)
    if workflows.status_of(workflow, other) == statuses.COMPLETED then
      local result = workflows.read(workflow, "result", other) or "null"
      results[#results + 1] = workflows.member(workflow, other).name
      results[#results + 1], reads_left, bytes_left = result, reads_left - 1, bytes_left - #result
    end
  end
  return { results, false }
end

local found = {}
for i, wanted in ipairs(shard.args.wanted) do
  if reads_left <= 0 or bytes_left <= 0 then break end
  local workflow = workflows.load(wanted[1])
  found[i] = workflow and read(workflow, wanted[2], wanted[3])
end
return shard.reply(found)
