-- Applies a batch of one call's writes, each once however often it is sent.
-- Returns the number of the last write applied before, or -1 if this node no
-- longer holds the call, or -2 if the keys are another call's; then, for events
-- and userdata, 1 if the key was replaced; then the seq of the last event before.
-- It applies nothing if the keys lack writes that the node was told they have.
local meta, events, userdata, fence = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local upTo, node, ttl, shared, sensitive, summary, knownSeq = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5], ARGV[6], ARGV[7]
local epoch, fenceTTL, origin, knownWritten = tonumber(ARGV[8]), ARGV[9], ARGV[10], ARGV[11]

-- The fence is "EPOCH NODE" after a takeover, and any other text bars everyone.
-- An epoch below the writer's means that Redis has lost the takeover in a failover.
local barrier, own = redis.call('GET', fence), ARGV[8] .. ' ' .. node
if barrier and barrier ~= own and (tonumber(string.match(barrier, '^(%d+) ') or epoch) >= epoch) then
  return {-1, 0, 0, 0}
end

local function claim(key, wanted)
  local found = redis.call('TYPE', key).ok
  if found == wanted or found == 'none' then
    return 0
  end
  return redis.call('DEL', key)
end

-- This is for a stream that has outlived its meta hash.
local function lastSeq()
  local entry = redis.call('XREVRANGE', events, '+', '-', 'COUNT', 1)[1]
  return tonumber(entry and string.match(entry[2][4] or '', '^{"seq":(%d+)') or 0)
end

claim(meta, 'hash')
local had = tonumber(redis.call('HGET', meta, 'written') or 0) or 0
if epoch == 0 and had > 0 and redis.call('HGET', meta, 'origin') ~= origin then
  return {-2, 0, 0, 0}
end
if had > tonumber(upTo) then -- held up in the network, and overtaken by its retry
  return {had, 0, 0, tonumber(knownSeq)}
end
local reply = {had, claim(events, 'stream'), claim(userdata, 'hash'), 0}
if redis.call('EXISTS', events) == 1 then
  reply[4] = tonumber(redis.call('HGET', meta, 'seq') or '') or lastSeq()
end
local seq = reply[4]
if had < tonumber(knownWritten) or seq < tonumber(knownSeq) then
  return reply
end

-- A Redis that is out of memory refuses a script's first write or none of them.
redis.call('HSET', meta, 'written', upTo, 'node', node, 'shared', shared,
  'sensitive', sensitive, 'summary', summary)
if epoch > 0 then
  redis.call('SET', fence, own, 'PX', fenceTTL)
else
  redis.call('HSET', meta, 'origin', origin)
end
-- An event goes by its seq, which it keeps when it is written again.
for i = 12, #ARGV, 4 do
  local number, kind, name, value = tonumber(ARGV[i]), ARGV[i + 1], ARGV[i + 2], ARGV[i + 3]
  if kind == 'event' then
    if number > seq then
      seq = number
      redis.call('XADD', events, '*', 'type', name, 'event', value)
    end
    if name == 'call.ended' then
      redis.call('HDEL', meta, 'state')
    end
  elseif number > had then
    if kind == 'set' then
      redis.call('HSET', userdata, name, value)
    elseif kind == 'delete' then
      redis.call('HDEL', userdata, name)
    elseif kind ~= 'touch' then
      redis.call('HSET', meta, kind, value)
    end
  end
end
redis.call('HSET', meta, 'seq', seq)
for i = 1, 3 do
  redis.call('PEXPIRE', KEYS[i], ttl)
end
return reply
