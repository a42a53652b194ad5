#!lua flags=no-writes
-- Read the idempotency markers that outlive their jobs. The others are read with their jobs.
-- args: digests.
-- Returns a list of { digest, job id, lane, type, until when it lasts }.
-- include: export
local found = {}
for _, digest in ipairs(args.digests) do
  local marker = read_marker(digest)
  if marker and marker.keep_until > now and not is_backed_up(load_job(marker.id)) then
    found[#found + 1] = { digest, marker.id, marker.lane, marker.type, marker.keep_until }
  end
end
return reply(found)
