#!lua flags=no-writes
-- One step of a walk over a shard's jobs, schedules or intake marks. It may name one twice.
-- args: of, cursor.
-- Returns { the next cursor, names }.
local hashes = { jobs = STATES, schedules = PLANS, marks = MARKS }
local scan, names = call("HSCAN", hashes[args.of], args.cursor, "COUNT", 500), {}
for i = 1, #scan[2], 2 do names[#names + 1] = scan[2][i] end
return reply({ scan[1], names })
