#!lua flags=no-writes
-- Tell whether the reply to a request is still kept for its repeats.
-- args: request
-- Returns 1 or 0.
return reply(call("EXISTS", key_of.request(args.request)))
