#!lua flags=allow-oom
-- Read an intake partition's mark, and with `offset` advance it.
-- args: partition, offset?
-- Returns the mark, or -1.
-- include: marks
advance_mark(args.offset and { args.partition, args.offset })
return reply(tonumber(call("HGET", MARKS, args.partition)) or -1)
