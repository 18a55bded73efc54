-- Gives a call to another node. Returns 0, and changes nothing, if the call has
-- been written or fenced since that node read it.
local meta, fence = KEYS[1], KEYS[2]
local written, oldFence, newFence, node, fenceTTL = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]

local found = redis.call('GET', fence) or ''
if found == newFence then -- sent again, because the reply was lost
  return 1
end
if found ~= oldFence or redis.call('HGET', meta, 'written') ~= written then
  return 0
end
redis.call('SET', fence, newFence, 'PX', fenceTTL)
redis.call('HSET', meta, 'node', node, 'written', tonumber(written) + 1)
return 1
