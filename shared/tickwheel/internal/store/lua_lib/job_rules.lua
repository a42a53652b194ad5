-- The options of a job that scripts act on. They are packed at the end of its state, as jobs/state.py lays them out.
-- A job with only defaults, which scripts call plain, has the empty string for its rules.
-- After the fixed fields come the extras that the job uses, each a zero byte, a letter and a value. Tags come last.
local shard = require("shard")

local job_rules = {
  -- These are the values of `overlap`.
  SKIP = "s",
  WAIT = "w",
  ORDERED = "o",
  REPLACE = "r",
  DEBOUNCE = "d",
  ALLOW = "a",
}

local LAYOUT = "<c1HHdddI4Bssss"
local DEFAULTS = { job_rules.ALLOW, 1, 5, 0, 0, -1, 0, 0, "", "", "", "" }
local EXTRAS = { p = "priority", r = "rate", w = "max_wait", m = "workflow", f = "parent", h = "has_webhook" }

local decoded = {}

local function decode(packed)
  local overlap, limit, max_lost, expires, grace, sla, epoch, supersedes, key, schedule, idempotency, name, rest =
    struct.unpack(LAYOUT, packed)
  local rules = {
    overlap = overlap,
    limit = limit,
    max_lost = max_lost,
    expires = expires,
    grace = grace,
    sla = sla,
    epoch = epoch,
    supersedes = supersedes == 1,
    key = key,
    schedule = schedule,
    schedule_name = name,
    idempotency = idempotency,
    priority = 0,
    -- Nothing is stored under such a job's id that a job group could not write for it.
    can_group = key == "" and schedule == "" and idempotency == "" and expires == 0 and sla < 0,
  }
  -- The journal holds back the start of each of these by its id.
  if max_lost == 0 and shard.is_journalled then rules.can_group = false end
  local extras = string.find(packed, "\0", rest, true)
  while extras do
    local letter, next_extra = string.sub(packed, extras + 1, extras + 1), string.find(packed, "\0", extras + 1, true)
    local value = string.sub(packed, extras + 2, (next_extra or 0) - 1)
    if letter == "x" then
      rules.tag_terms = value
      break
    end
    local is_id = letter == "m" or letter == "f"
    rules[EXTRAS[letter]], extras = is_id and value or tonumber(value), next_extra
    if is_id or letter == "h" then rules.can_group = false end
  end
  return rules
end

decoded[""] = {
  overlap = job_rules.ALLOW,
  max_lost = 5,
  expires = 0,
  sla = -1,
  key = "",
  schedule = "",
  idempotency = "",
  priority = 0,
  can_group = true,
}

-- A job that does not use `rate`, `max_wait`, `workflow`, `parent`, `has_webhook` or `tag_terms` has nil for it.
function job_rules.of(job)
  local rules = decoded[job.rules]
  if not rules then
    rules = decode(job.rules)
    decoded[job.rules] = rules
  end
  return rules
end

-- Returns the fixed fields of packed rules, and their extras.
local function split(packed)
  if packed == "" then return struct.pack(LAYOUT, unpack(DEFAULTS)), "" end
  local extras = string.find(packed, "\0", select(-1, struct.unpack(LAYOUT, packed)), true) or #packed + 1
  return string.sub(packed, 1, extras - 1), string.sub(packed, extras)
end

local function join(fixed, extras) return extras == "" and fixed == split("") and "" or fixed .. extras end

function job_rules.with_priority(packed, priority)
  local fixed, extras = split(packed)
  return join(fixed, (priority == 0 and "" or "\0p" .. priority) .. string.gsub(extras, "^%zp%Z*", ""))
end

function job_rules.with_workflow(packed, workflow_id)
  local fixed, extras = split(packed)
  local priority, others = string.match(extras, "^(%zp%Z*)(.*)")
  return fixed .. (priority or "") .. "\0m" .. workflow_id .. (others or extras)
end

-- `tags` is the packed extras of the job's tags, or the empty string.
function job_rules.with_tags(packed, tags)
  local fixed, extras = split(packed)
  return join(fixed, string.gsub(extras, "%zx.*", "") .. tags)
end

return job_rules
