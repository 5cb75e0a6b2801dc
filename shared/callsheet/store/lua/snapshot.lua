-- A page of every kind's changes. With the last one comes the work that is due or set for later.
local cursors, page = unpack(input)
local sequence, epoch = stamp()

local feeds, complete = {}, true
for _, kind in ipairs(call('SMEMBERS', 'callsheet:kinds')) do
  local feed = changes(kind, cursors[kind] or 0, page, sequence)
  feeds[#feeds + 1] = {kind, feed}
  complete = complete and feed[1] == sequence
end

local queues = {}
for _, service in ipairs(complete and call('SMEMBERS', 'callsheet:services') or {}) do
  for _, shard in ipairs(call('SMEMBERS', 'callsheet:shards:' .. service)) do
    local queue = service .. ':' .. shard
    local notes, timers = 'callsheet:notes:' .. queue, 'callsheet:timers:' .. queue
    queues[#queues + 1] = {service, shard, call('ZRANGE', notes, 0, -1), call('ZRANGE', timers, 0, -1)}
  end
end
return {now, sequence, epoch, feeds, complete and queues}
