-- Reading and writing workflows. Each is one hash; ../workflows/README.md gives its fields.
-- A workflow in a script is its header, with its `id`. Members are known by their places, counted from 0.
local changes = require("changes")
local job_ids = require("job_ids")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

-- A member has one of these statuses until it has ended, and then its job's. A decided one has been released, or told
-- to end.
local workflows = { UNMADE = "u", HELD = "b", DECIDED = "q", RUNNING = "running" }

local loaded, members, new_statuses = {}, {}, {}

function workflows.remember(id, header)
  header.id, loaded[id], members[id] = id, header, {}
  return header
end

-- The workflow with this id, or false.
function workflows.load(id)
  if loaded[id] == nil then
    local packed = redis.call("HGET", redis_keys.workflow(id), "header")
    loaded[id] = packed and workflows.remember(id, cmsgpack.unpack(packed))
  end
  return loaded[id]
end

function workflows.save(workflow) new_statuses[workflow.id] = new_statuses[workflow.id] or {} end

function workflows.forget(workflow)
  loaded[workflow.id], new_statuses[workflow.id] = false, nil
  redis.call("UNLINK", redis_keys.workflow(workflow.id))
  shard.note_change("workflow", workflow.id)
end

-- Have the journal take a workflow whole.
function workflows.note_whole(workflow)
  if not shard.is_journalled then return end
  shard.note_change("workflow", workflow.id)
  for place = 0, #workflow.statuses - 1 do
    shard.note_change("member", workflow.id .. ":" .. place)
  end
end

function workflows.read(workflow, field, place)
  return redis.call("HGET", redis_keys.workflow(workflow.id), field .. ":" .. place)
end

-- A member as { id, name, mode, needs, needed_by }. The last two are packed places.
function workflows.member(workflow, place)
  local known = members[workflow.id]
  if not known[place] then
    local name, its_shard, mode, needs, needed_by = unpack(cmsgpack.unpack(workflows.read(workflow, "member", place)))
    local id = job_ids.of_member(workflow.id, its_shard, place)
    known[place] = { id = id, name = name, mode = mode, needs = needs, needed_by = needed_by }
  end
  return known[place]
end

function workflows.count(places) return #places / 2 end

-- The i-th of some packed places, counted from 1.
function workflows.place_at(places, i) return (struct.unpack("<H", places, 2 * i - 1)) end

function workflows.status_of(workflow, place)
  local new = new_statuses[workflow.id]
  return new and new[place] or string.sub(workflow.statuses, place + 1, place + 1)
end

local function tally(workflow, status, step)
  if not statuses.has_ended(status) then
    workflow.open = workflow.open + step
  elseif status ~= statuses.COMPLETED then
    workflow.failures = workflow.failures + step
  end
end

function workflows.set_status(workflow, place, status)
  workflows.save(workflow)
  tally(workflow, workflows.status_of(workflow, place), -1)
  tally(workflow, status, 1)
  new_statuses[workflow.id][place] = status
end

-- Bring `workflow.statuses` up to date. It is long, so it is not copied for each change.
function workflows.merge_statuses(workflow)
  local new, places, parts, from = new_statuses[workflow.id] or {}, {}, {}, 1
  for place in pairs(new) do
    places[#places + 1] = place
  end
  table.sort(places)
  for i, place in ipairs(places) do
    parts[i], from = string.sub(workflow.statuses, from, place) .. new[place], place + 2
    new[place] = nil
  end
  workflow.statuses = table.concat(parts) .. string.sub(workflow.statuses, from)
end

changes.also_write(function()
  for id in pairs(new_statuses) do
    workflows.merge_statuses(loaded[id])
    redis.call("HSET", redis_keys.workflow(id), "header", cmsgpack.pack(loaded[id]))
    shard.note_change("workflow", id)
  end
end)

return workflows
