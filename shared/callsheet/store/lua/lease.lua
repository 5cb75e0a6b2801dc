-- A shard is held for as long as its holder is a live replica.
local service, replica, lease_ms, shards = unpack(input)
local replicas, holders = 'callsheet:replicas:' .. service, 'callsheet:holders:' .. service

call('ZADD', replicas, now + lease_ms, replica)
call('ZREMRANGEBYSCORE', replicas, '-inf', now)
-- After the clock has stepped back, a dead replica would otherwise live on for as long as the step.
call('ZREMRANGEBYSCORE', replicas, now + 10 * math.max(lease_ms, 6000), '+inf')
for _, shard in ipairs(shards) do call('SADD', 'callsheet:shards:' .. service, shard) end

local known = call('SMEMBERS', 'callsheet:shards:' .. service)
table.sort(known)
local share = lease_ms > 0 and math.ceil(#known / call('ZCARD', replicas)) or 0
local held, free = {}, {}
for _, shard in ipairs(known) do
  local holder = call('HGET', holders, shard)
  if holder == replica and #held < share then
    held[#held + 1] = shard
  elseif holder == replica then
    call('HDEL', holders, shard)
  elseif not holder or not call('ZSCORE', replicas, holder) then
    free[#free + 1] = shard
  end
end
for i = 1, math.min(#free, share - #held) do
  call('HSET', holders, free[i], replica)
  held[#held + 1] = free[i]
end
return {held, known}
