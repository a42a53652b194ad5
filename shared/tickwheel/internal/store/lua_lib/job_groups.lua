-- Plain jobs that arrive together mostly have the very same state, and most of a script's time would go on a table for
-- each of them. So such neighbours in a batch are loaded as one job, the leader, whose `group` lists the others' ids.
-- A transition changes the leader, and the commit writes the same change for them all.
local commands = require("commands")
local job_rules = require("job_rules")
local jobs = require("jobs")
local redis_keys = require("redis_keys")

local job_groups = {}

-- Such a job has nothing stored under its id but its state, its body and its places in indexes. It is plain, or its
-- rules are ones like a priority and tags.
function job_groups.can_lead(job) return job.flags == 0 and (job.rules == "" or job_rules.of(job).can_group) end

function job_groups.join(leader, id)
  local group = leader.group or {}
  leader.group, group[#group + 1] = group, id
end

-- Load a batch. Neighbours with the same state form a group, unless `may_group(leader, place)` is given and is false
-- of one's place among the ids. Returns the leaders and single jobs, with false for a missing job, and their places.
function job_groups.load(ids, may_group)
  may_group = may_group or function() return true end
  local found, places, states, loaded = {}, {}, commands.read_many(redis_keys.STATES, ids), jobs.loaded
  local leader, leader_state
  for place = 1, #ids do
    local id, packed = ids[place], states[place]
    local is_new = loaded[id] == nil
    if is_new and leader and packed == leader_state and may_group(leader, place) then
      loaded[id] = leader
      job_groups.join(leader, id)
    else
      if is_new then loaded[id] = packed and jobs.decode(id, packed) end
      local job, count = loaded[id], #places + 1
      found[count], places[count] = job, place
      leader, leader_state = is_new and job and job_groups.can_lead(job) and may_group(job, place) and job, packed
    end
  end
  return found, places
end

-- Load a script's first batch, of jobs that exist and need no answers. Jobs with a priority then form groups even if
-- they are not neighbours, since their order in the batch means nothing.
function job_groups.load_across_priorities(ids)
  local found, states, leaders, neighbour = {}, commands.read_many(redis_keys.STATES, ids), {}, nil
  for place = 1, #ids do
    local id, packed = ids[place], states[place]
    local leader = leaders[packed]
    if leader and (leader == neighbour or job_rules.of(leader).priority ~= 0) then
      job_groups.join(leader, id)
    else
      leader = jobs.decode(id, packed)
      found[#found + 1], leaders[packed] = leader, job_groups.can_lead(leader) and leader
    end
    jobs.loaded[id] = leader
    if leader ~= neighbour and job_rules.of(leader).priority == 0 then neighbour = leader end
  end
  return found
end

-- How many jobs this one stands for.
function job_groups.size(job) return job.group and #job.group + 1 or 1 end

-- Append the ids of a job and of its group to a list.
function job_groups.append_ids(list, job)
  local length, group = #list + 1, job.group
  list[length] = job.id
  for i = 1, group and #group or 0 do
    list[length + i] = group[i]
  end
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
