-- Takes a call from its node, and ends it if an envelope is given. Returns 0,
-- and changes nothing, if the call has been written since the sweeper read it.
local meta, events, fence = KEYS[1], KEYS[2], KEYS[4]
local written, seq, summary, envelope, ttl, fenceTTL = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5], ARGV[6]

local found = redis.pcall('HGET', meta, 'written')
if (type(found) == 'string' and found or '') ~= written then
  return 0
end
redis.call('SET', fence, '1', 'PX', fenceTTL)
if envelope ~= '' then
  redis.pcall('XADD', events, '*', 'type', 'call.ended', 'event', envelope)
  redis.call('HSET', meta, 'summary', summary, 'seq', seq, 'written', (tonumber(written) or 0) + 1)
  redis.call('HDEL', meta, 'state')
  for i = 1, 3 do
    redis.call('PEXPIRE', KEYS[i], ttl)
  end
end
return 1
