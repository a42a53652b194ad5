-- Jobs that arrive together mostly have the same state, and most of a script's time goes on a table for each of them.
-- So such neighbours in a batch are loaded as one job, the leader, whose `group.ids` lists the others. A transition
-- changes the leader, and changes.lua then writes the new state for them all.
--
-- Jobs with rules differ in the names at the end of their state, such as their keys. Their group also has `states`,
-- `keys` and `names_start`, and keyed_groups.lua splits it if the keys will not all fare alike.
local commands = require("commands")
local flags = require("flags")
local job_rules = require("job_rules")
local jobs = require("jobs")
local redis_keys = require("redis_keys")

-- `leaders` is the set of jobs that were fit to lead a group.
local job_groups = { leaders = {} }

-- A group with rules is split all at once, so it is kept small.
local MOST_WITH_RULES = 100

-- Nothing may be stored under a member's id but its state, its place in an index, and its turn at a key.
function job_groups.can_lead(job)
  if flags.has(job, flags.HAS_LOG_OR_STEPS + flags.LARGE + flags.TIMED_OUT) then return false end
  local rules = job_rules.of(job)
  return rules.expires == 0 and rules.sla < 0 and rules.idempotency == ""
end

function job_groups.join(leader, id)
  leader.group = leader.group or { ids = {} }
  local ids = leader.group.ids
  ids[#ids + 1] = id
end

local function up_to_names(job, packed) return string.sub(packed, 1, #packed - #job.rules + job_rules.HEAD_SIZE) end

local function join_with_rules(leader, id, packed, stem)
  local count = leader.group and #leader.group.ids + 1 or 1
  if count > MOST_WITH_RULES or string.find(packed, stem, 1, true) ~= 1 then return false end
  local key, _, idempotency = struct.unpack("sss", packed, #stem + 1)
  if idempotency ~= "" then return false end
  local group = leader.group or { ids = {}, states = {}, keys = {}, names_start = #stem + 1 }
  leader.group, group.ids[count], group.states[count], group.keys[count] = group, id, packed, key
  return true
end

-- Load a batch. Neighbours form a group if they are alike and `may_group(leader, place)` is true of each one's place
-- among the ids. Returns the leaders and single jobs, with false for a missing job, and the place of each.
function job_groups.load(ids, may_group)
  local found, places, states, loaded = {}, {}, commands.read_many(redis_keys.STATES, ids), jobs.loaded
  local leader, leader_state, stem
  for place = 1, #ids do
    local id, packed = ids[place], states[place]
    local job = loaded[id]
    local may_join = leader and job == nil and packed and may_group(leader, place)
    if may_join and not stem and packed == leader_state then
      loaded[id] = leader
      job_groups.join(leader, id)
    elseif may_join and stem and join_with_rules(leader, id, packed, stem) then
      loaded[id] = leader
    else
      leader = nil
      if job == nil then
        job = packed and jobs.decode(id, packed)
        loaded[id] = job
        if job and job_groups.can_lead(job) and may_group(job, place) then
          leader, leader_state, stem = job, packed, job.rules ~= "" and up_to_names(job, packed)
          job_groups.leaders[job] = true
        end
      end
      local count = #places + 1
      found[count], places[count] = job, place
    end
  end
  return found, places
end

-- How many jobs this one stands for.
function job_groups.size(job) return job and job.group and #job.group.ids + 1 or 1 end

-- Append the ids of a job and of its group to a list.
function job_groups.append_ids(list, job)
  local length = #list + 1
  list[length] = job.id
  if job.group then
    local ids = job.group.ids
    for i = 1, #ids do
      list[length + i] = ids[i]
    end
  end
end

-- The keys of a job and of its group.
function job_groups.keys_of(job)
  local key = job_rules.of(job).key
  return job.group and { key, unpack(job.group.keys) } or { key }
end

-- The packed state of a job. For a group with rules it is a list instead, of the leader's and then the others'.
function job_groups.encode(job)
  local packed, group = jobs.encode(job), job.group
  if not (group and group.states) then return packed end
  local all, stem, states, start = { packed }, up_to_names(job, packed), group.states, group.names_start
  for i = 1, #states do
    all[i + 1] = stem .. string.sub(states[i], start)
  end
  return all
end

-- Give the i-th job of a loaded batch, and all its group, the same answer.
-- `reply` is a flat list of place among the ids, counted from 0, and answer.
function job_groups.answer(reply, ids, places, i, answer)
  for place = places[i], (places[i + 1] or #ids + 1) - 1 do
    reply[#reply + 1] = place - 1
    reply[#reply + 1] = answer
  end
end

return job_groups
