#!lua flags=allow-oom
-- Take a copy of the things that have changed, as they are now, under a new position. They stay noted until confirm.lua.
-- args: position, that of the caller's last reading.
-- Returns "stale" if another writer has read since, and "nothing" if nothing has changed. Else it returns the fields of
-- `Reading` in journal.py.
local bodies = require("bodies")
local commands = require("commands")
local copies = require("journal_copies")
local exports = require("exports")
local history = require("history")
local job_rules = require("job_rules")
local jobs = require("jobs")
local journal = require("journal")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local MOST_NAMES, ENTRIES_AT_ONCE = 1000, 10
local found, gone_ids, runs, plain_ids, plain_states = {}, {}, {}, {}, {}
local has_left_any = false

-- Returns the names by kind, the id of the last entry that was read, and whether that is the last of all.
local function read_notes()
  local names_of, is_seen, count, last = {}, {}, 0, nil
  repeat
    local entries =
      redis.call("XRANGE", redis_keys.UNJOURNALLED, last and "(" .. last or "-", "+", "COUNT", ENTRIES_AT_ONCE)
    for _, entry in ipairs(entries) do
      if count >= MOST_NAMES then return names_of, last, false end
      local kind, packed = entry[2][1], entry[2][2]
      names_of[kind], is_seen[kind], last = names_of[kind] or {}, is_seen[kind] or {}, entry[1]
      local names, seen = names_of[kind], is_seen[kind]
      for _, name in ipairs(cmsgpack.unpack(packed)) do
        if not seen[name] then
          names[#names + 1], seen[name] = name, true
        end
        count = count + 1
      end
    end
  until #entries < ENTRIES_AT_ONCE
  return names_of, last, true
end

local function leave_for_later(kind, name)
  shard.note_change(kind, name)
  has_left_any = true
end

local function copy(kind, name)
  if exports.has_read_enough() then return leave_for_later(kind, name) end
  found[#found + 1] = { kind, name, copies[kind](name) }
end

-- Most jobs are only a state and a body, and neighbours mostly have the same state.
local function copy_jobs(ids)
  local states, previous, job, is_kept, is_plain, schedule_id = commands.read_many(redis_keys.STATES, ids)
  for i, id in ipairs(ids) do
    local packed = states[i]
    if packed ~= previous then
      previous, job = packed, packed and jobs.decode(id, packed)
      is_kept, schedule_id = copies.is_kept(job), job and job_rules.of(job).schedule or ""
      is_plain = job and job.flags == 0 and not statuses.has_ended(job.status) and job_rules.of(job).can_group
    end
    if not is_kept then
      gone_ids[#gone_ids + 1] = id
    elseif is_plain then
      plain_ids[#plain_ids + 1], plain_states[#plain_states + 1] = id, packed
    else
      copy("job", id)
    end
    if schedule_id ~= "" and statuses.has_ended(job.status) then
      runs[#runs + 1] = { schedule_id, job.first_due, history.outcome_of(jobs.load(id)) }
    end
  end
end

local function read_plain_bodies()
  local their_bodies = bodies.read_small(plain_ids)
  for i = #their_bodies + 1, #plain_ids do
    leave_for_later("job", plain_ids[i])
    plain_ids[i], plain_states[i] = nil, nil
  end
  return their_bodies
end

if journal.read("position") ~= shard.args.position then return shard.reply("stale") end
local names_of, last_entry, is_last = read_notes()
if not last_entry then return shard.reply("nothing") end
for kind, names in pairs(names_of) do
  if kind == "job" then
    copy_jobs(names)
  else
    for _, name in ipairs(names) do
      copy(kind, name)
    end
  end
end
local plain_bodies = read_plain_bodies()
-- Positions follow the clock, so that a Redis that has gone back gives out none a second time.
local position = math.max(shard.args.position + 1, shard.now)
journal.write("position", position)
local is_whole = is_last and not has_left_any
return shard.reply({ position, last_entry, is_whole, found, gone_ids, runs, plain_ids, plain_states, plain_bodies })
