-- A record from the Kafka intake applies once, because its offset is stored in the script that applies it.
-- `position` is { partition, offset }, or nil for a request that came some other way.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local intake_offsets = {}

-- The last offset of a partition that was applied on this shard, or -1.
function intake_offsets.read(partition) return commands.read_number(redis_keys.INTAKE_OFFSETS, partition) or -1 end

function intake_offsets.write(partition, offset)
  redis.call("HSET", redis_keys.INTAKE_OFFSETS, partition, offset)
  shard.note_change("intake_mark", partition)
end

function intake_offsets.is_replay(position) return position and intake_offsets.read(position[1]) >= position[2] end

function intake_offsets.advance(position)
  if position and not intake_offsets.is_replay(position) then intake_offsets.write(position[1], position[2]) end
end

return intake_offsets
