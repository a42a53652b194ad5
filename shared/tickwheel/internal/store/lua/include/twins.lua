-- Jobs that arrive together mostly differ only in their ids, and in the names at the end of their rules. Such twins are
-- loaded as one job, with the others' ids in its array part, and share each transition. Nothing else in the script may
-- refer to a twin, so keyed_batch.lua parts those whose keys concern another job.
-- include: state

-- Twins with rules part all together, so there are few in a set.
local MOST_NAMED_TWINS = 100

-- For a job whose twins have rules: their packed `states`, where the names start in those, and their `keys`.
local names_of_twins = {}
-- The jobs that were fit to have twins.
local routine = {}

-- Only if nothing is stored by its id, but for its place in an index and its hold on a key or place in line.
local function can_have_twins(job)
  if has(job, HAS_EXTRAS + LARGE + TIMED_OUT) then return false end
  local rules = rules_of(job)
  return rules.expires == 0 and rules.sla < 0 and rules.marker == ""
end

local function up_to_names(job, packed) return substring(packed, 1, #packed - #job.rules + RULES_HEAD_SIZE) end

local function add_named_twin(job, id, packed, stem)
  local count = #job + 1
  if count > MOST_NAMED_TWINS or string.find(packed, stem, 1, true) ~= 1 then return false end
  local key, _, marker = unpack_struct("sss", packed, #stem + 1)
  if marker ~= "" then return false end
  local names = names_of_twins[job] or { start = #stem + 1, states = {}, keys = { [0] = rules_of(job).key } }
  names_of_twins[job], job[count], names.states[count], names.keys[count] = names, id, packed, key
  return true
end

-- As load_jobs, but with neighbours as twins wherever `is_routine(job, place)` holds for both.
-- Also returns each job's place among the ids, and then the place after the last.
local function load_twins(ids, is_routine)
  local jobs, places, count, states = {}, {}, 0, read_fields(STATES, ids)
  local first, first_state, stem
  for i = 1, #ids do
    local id, packed = ids[i], states[i]
    local job = loaded[id]
    local is_near = first and job == nil and packed and is_routine(first, i)
    if is_near and not stem and packed == first_state then
      loaded[id], first[#first + 1] = first, id
    elseif is_near and stem and add_named_twin(first, id, packed, stem) then
      loaded[id] = first
    else
      first = nil
      if job == nil then
        job = packed and decode(id, packed)
        loaded[id] = job
        if job and can_have_twins(job) and is_routine(job, i) then
          first, first_state, stem = job, packed, job.rules ~= "" and up_to_names(job, packed)
          routine[job] = true
        end
      end
      count = count + 1
      jobs[count], places[count] = job, i
    end
  end
  places[count + 1] = #ids + 1
  return jobs, places
end

-- Make separate jobs of the twins of each job in the set `parting`. Returns the batch as load_twins does.
local function part_twins(ids, jobs, places, parting)
  if not next(parting) then return jobs, places end
  for job in pairs(parting) do
    for twin, packed in ipairs(names_of_twins[job].states) do
      loaded[job[twin]], job[twin] = decode(job[twin], packed), nil
    end
    names_of_twins[job] = nil
  end
  local parted, their_places = {}, {}
  for i = 1, #jobs do
    for place = places[i], parting[jobs[i]] and places[i + 1] - 1 or places[i] do
      parted[#parted + 1], their_places[#their_places + 1] = loaded[ids[place]], place
    end
  end
  their_places[#their_places + 1] = #ids + 1
  return parted, their_places
end

-- The keys of a job's twins, and at 0 its own.
local function key_names(job) return names_of_twins[job] and names_of_twins[job].keys or { [0] = rules_of(job).key } end

-- The packed state of a job and then of each of its twins; or just the one, where all have the same.
local function encode_twins(job)
  local packed, names = encode(job), names_of_twins[job]
  if not names then return packed end
  local all, stem, states, start = { packed }, up_to_names(job, packed), names.states, names.start
  for twin = 1, #states do all[twin + 1] = stem .. substring(states[twin], start) end
  return all
end

-- Append the ids of a job and its twins to a list of `length`, and return its new length.
local function add_ids(list, length, job)
  list[length + 1] = job.id
  for twin = 1, #job do list[length + 1 + twin] = job[twin] end
  return length + 1 + #job
end

-- Add to a flat list the place of the i-th job and of each of its twins, counted from 0, each with a value.
local function note_places(list, places, i, value)
  for place = places[i], places[i + 1] - 1 do
    list[#list + 1] = place - 1
    list[#list + 1] = value
  end
end
