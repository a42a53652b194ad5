-- A transition changes jobs in memory, with `move` and `save`. At the end of the script, `commit` stores them all with
-- one command for each Redis key. A job's index follows from its status, so no transition can leave the two apart.
local commands = require("commands")
local events = require("events")
local indexes = require("indexes")
local job_groups = require("job_groups")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local search_index = require("search_index")
local shard = require("shard")
local statuses = require("statuses")
local unsent = require("unsent")

-- The scripts that dispatch and claim set `are_towards_a_start`.
local changes = { are_towards_a_start = false }

local SAVED, MOVED = 1, 2
local changed, change_of, written_states, other_writes = {}, {}, {}, {}
local old_statuses = shard.is_on(shard.switches.LISTENERS) and {}

-- Call this after changing any field of a job but `status` and `at`.
function changes.save(job)
  if not change_of[job] then
    change_of[job], changed[#changed + 1] = SAVED, job
  end
end

-- Give a job a status, and `at` as its score in the index of that status.
function changes.move(job, status, at)
  local change = change_of[job]
  if change ~= MOVED then
    change_of[job] = MOVED
    if old_statuses then old_statuses[job] = job.status end
    if not change then changed[#changed + 1] = job end
    if job.status == statuses.ABSENT then
      search_index.add(job)
    else
      indexes.remove(job)
    end
  end
  job.status, job.at = status, at
end

function changes.set_rules(job, rules)
  search_index.remove(job)
  job.rules = rules
  search_index.add(job)
  changes.save(job)
end

function changes.has_changed(job) return change_of[job] ~= nil end

function changes.are_any() return #changed > 0 end

-- Have a module's own gathered writes made with the others.
function changes.also_write(write) other_writes[#other_writes + 1] = write end

local function append_states(fields, job)
  local packed, length, group = jobs.encode(job), #fields + 2, job.group
  written_states[job], fields[length - 1], fields[length] = packed, job.id, packed
  for i = 1, group and #group or 0 do
    fields[length + 2 * i - 1], fields[length + 2 * i] = group[i], packed
  end
end

local function write_jobs()
  local fields, deleted = {}, {}
  for i = 1, #changed do
    local job = changed[i]
    if job.status == statuses.ABSENT then
      job_groups.append_ids(deleted, job)
      search_index.remove(job)
    else
      append_states(fields, job)
      if change_of[job] == MOVED then
        indexes.add(job)
        if job.status == statuses.PENDING then unsent.add(job) end
      end
    end
  end
  commands.write_many("HSET", redis_keys.STATES, fields)
  commands.write_many("HDEL", redis_keys.STATES, deleted)
  commands.write_many("HDEL", redis_keys.BODIES, deleted)
  commands.write_many("HDEL", redis_keys.RESULTS, deleted)
end

-- A rebuild puts every unfinished job back in the wheel, so the journal need not follow a plain one towards its start.
local function is_only_on_its_way(job)
  if job.status == statuses.SCHEDULED then return true end
  return job.rules == "" and job.flags == 0 and (job.status == statuses.PENDING or job.status == statuses.PROCESSING)
end

local function note_for_journal()
  local ids = shard.changes_of_kind("job")
  for _, job in ipairs(changed) do
    if not (changes.are_towards_a_start and is_only_on_its_way(job)) then job_groups.append_ids(ids, job) end
  end
end

-- Store every change, once in a script. Returns whether the dispatcher has new work.
function changes.write()
  for _, write in ipairs(other_writes) do
    write()
  end
  write_jobs()
  if shard.is_journalled then note_for_journal() end
  search_index.write()
  local is_any_pending, is_any_sooner = unsent.write(), indexes.write()
  if old_statuses then require("listeners").tell(changed, old_statuses) end
  events.write(function(job) return written_states[job] or jobs.encode(job) end)
  return is_any_pending or is_any_sooner
end

function changes.write_and_wake()
  if changes.write() then shard.wake("due") end
end

-- Store every change, wake the dispatcher if it has new work, and make the script's reply.
function changes.commit(value)
  changes.write_and_wake()
  return shard.reply(value)
end

return changes
