-- Loading a batch together with its keys. Twins stay together only while each one's key will fare as the first's does.
-- include: holders

local function takes_key(job) return job and job.rules ~= "" and rules_of(job).overlap ~= ALLOW end

-- Read the keys of a batch in two commands, rather than two for each job. Only a holder's ending can need its line.
local function read_keys(keys, names, any_held)
  local holders, stored = read_fields(key_of.holders(keys.tenant), names), keys.stored
  for i = 1, #names do stored[names[i]] = holders[i] or "" end
  if any_held then
    local lines, stem = {}, key_of.line(keys.tenant, "")
    for i = 1, #names do lines[i] = stem .. names[i] end
    keys.lines_are_empty = call("EXISTS", unpack(lines)) == 0
  end
end

local function is_held_alone(holders) return #holders == HOLDER_SIZE and unpack_struct("<H", holders, 37) == 1 end

-- Such a job can do nothing to a key that is held, but wait for it.
local function only_queues(job)
  return has(job, IN_LINE) and not has(job, OCCURRENCE) and rules_of(job).limit == 1 and routine[job]
end

-- Whether each twin's key stands as the others' do, and nothing else in the batch can change that.
local function keys_are_alike(job, keys, uses, queuers)
  local names, stored = key_names(job), keys.stored
  if has(job, IN_LINE) then
    for twin = 0, #job do
      local name = names[twin]
      if uses[name] ~= queuers[name] or not is_held_alone(stored[name]) then return false end
    end
  else
    local size = has(job, HOLDS_KEY) and HOLDER_SIZE or 0
    for twin = 0, #job do
      if uses[names[twin]] > 1 or #stored[names[twin]] ~= size then return false end
    end
  end
  return true
end

-- As load_twins, for a script that takes or frees keys. It must be the script's only batch.
local function load_with_keys(ids, is_routine)
  local jobs, places = load_twins(ids, is_routine)
  local wanted, parting = {}, {}
  for i = 1, #jobs do
    local job = jobs[i]
    if takes_key(job) then
      local keys = keys_of(job.lane)
      wanted[keys] = wanted[keys] or { names = {}, uses = {}, queuers = {} }
      local want, its_names, queues = wanted[keys], key_names(job), only_queues(job)
      local names, uses, queuers = want.names, want.uses, want.queuers
      want.any_held = want.any_held or has(job, HOLDS_KEY)
      for twin = 0, #job do
        local name = its_names[twin]
        if not uses[name] then names[#names + 1] = name end
        uses[name] = (uses[name] or 0) + 1
        if queues then queuers[name] = (queuers[name] or 0) + 1 end
      end
    end
  end
  for keys, want in pairs(wanted) do read_keys(keys, want.names, want.any_held) end
  for job in pairs(names_of_twins) do
    local keys = keys_of(job.lane)
    local want = wanted[keys]
    if takes_key(job) and not keys_are_alike(job, keys, want.uses, want.queuers) then parting[job] = true end
  end
  return part_twins(ids, jobs, places, parting)
end
