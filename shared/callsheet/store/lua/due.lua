local service, shards, limit = unpack(input)
local work, more, next_timer = {}, 0, false

local function take(shard, found)
  for _, each in ipairs(found) do work[#work + 1] = {shard, each} end
  if #found == limit then more = 1 end
end

for _, shard in ipairs(shards) do
  local queue = service .. ':' .. shard
  take(shard, call('ZRANGEBYSCORE', 'callsheet:timers:' .. queue, '-inf', now, 'LIMIT', 0, limit))
  take(shard, call('ZRANGE', 'callsheet:notes:' .. queue, 0, limit - 1))
  local ahead = call('ZRANGEBYSCORE', 'callsheet:timers:' .. queue, now + 1, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2]
  if ahead then next_timer = math.min(tonumber(ahead), next_timer or math.huge) end
end
return {work, more, next_timer}
