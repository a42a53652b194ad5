#!lua flags=allow-oom
-- Read how far an intake partition has been followed, having first changed that if asked. It runs on shard 0.
-- intake_progress.py explains the numbers. Each has a field whose name ends in ":all", which is what a backup saves.
-- args: topic_id, partition; and, only if `generation` is still the current one, either of
--   seen          { offset, fingerprint, latest time } of records that are about to be applied
--   lost_from     the offset from which Kafka has replaced records, and at which the next generation starts
-- Returns { name, generation, start, applied, seen, fingerprint, latest time }, with -1 for what is not known.
local intake_offsets = require("intake_offsets")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local base = args.topic_id .. ":" .. args.partition

local function read(name) return intake_offsets.read(name .. ":all") end

local function write(name, number) intake_offsets.write(name .. ":all", number) end

local function name_of(generation) return generation > 0 and base .. ":" .. generation or base end

local function has_followed_another_topic()
  for _, field in ipairs(redis.call("HKEYS", redis_keys.INTAKE_OFFSETS)) do
    if string.sub(field, 1, #args.topic_id) ~= args.topic_id then return true end
  end
  return false
end

local generation = math.max(0, read(base .. ":generation"))
local name = name_of(generation)
if args.generation == generation and args.lost_from then
  local kept = math.min(args.lost_from - 1, read(name))
  generation = generation + 1
  name = name_of(generation)
  write(base .. ":generation", generation)
  write(name .. ":start", kept + 1)
  write(name .. ":seen", kept)
  write(name, kept)
elseif args.generation == generation and args.seen and args.seen[1] > read(name .. ":seen") then
  write(name .. ":seen", args.seen[1])
  write(name .. ":fingerprint", args.seen[2])
  write(base .. ":time", math.max(args.seen[3], read(base .. ":time")))
end

local start, applied = read(name .. ":start"), read(name)
if start < 0 and applied < 0 and has_followed_another_topic() then start = 0 end
local seen, fingerprint = read(name .. ":seen"), read(name .. ":fingerprint")
return shard.reply({ name, generation, start, applied, seen, fingerprint, read(base .. ":time") })
