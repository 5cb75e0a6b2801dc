local service, read_epoch, read_sequence, units, sent, limits = unpack(input)
local receipt_ms, per_object, of_fleet, history_ms, max_deleted, max_outbox = unpack(limits)
local sequence, epoch = stamp()

local function passes(checks, receipts)
  for _, check in ipairs(checks) do
    if tonumber(call('ZSCORE', 'callsheet:versions:' .. check[1], check[2]) or 0) ~= check[3] then return false end
  end
  for _, receipt in ipairs(receipts) do
    if call('EXISTS', 'callsheet:receipt:' .. receipt[1]) == 1 then return false end
  end
  return true
end

local kinds = {}
local function write(kind, key, data)
  kinds[kind] = kinds[kind] or call('SADD', 'callsheet:kinds', kind)
  sequence = sequence + 1
  local deleted = 'callsheet:deleted:' .. kind
  if data then
    call('HSET', 'callsheet:records:' .. kind, key, data)
    if call('ZADD', 'callsheet:versions:' .. kind, sequence, key) == 1 then call('ZREM', deleted, key) end
  elseif call('HDEL', 'callsheet:records:' .. kind, key) == 1 then
    call('ZREM', 'callsheet:versions:' .. kind, key)
    call('ZADD', deleted, sequence, key)
    if call('ZCARD', deleted) > max_deleted then
      call('HSET', META, 'forgotten:' .. kind, call('ZPOPMIN', deleted)[2])
    end
  end
end

local function finish(shard, work, wake_ms)
  local queue = service .. ':' .. shard
  local noted = call('ZSCORE', 'callsheet:notes:' .. queue, work)
  if noted and tonumber(noted) <= read_sequence then call('ZREM', 'callsheet:notes:' .. queue, work) end
  if wake_ms then
    call('ZADD', 'callsheet:timers:' .. queue, wake_ms, work)
  else
    call('ZREM', 'callsheet:timers:' .. queue, work)
  end
end

local watchers, outgoing = {}, {}
local function emit(event_type, shard, work, data)
  local topic = event_type .. ':' .. shard
  if not watchers[topic] then
    watchers[topic] = call('SMEMBERS', 'callsheet:watchers:' .. event_type)
    for _, watcher in ipairs(watchers[topic]) do call('SADD', 'callsheet:shards:' .. watcher, shard) end
  end
  sequence = sequence + 1
  for _, watcher in ipairs(watchers[topic]) do
    call('ZADD', 'callsheet:notes:' .. watcher .. ':' .. shard, sequence, work)
  end
  local history = 'callsheet:history:' .. work
  if call('RPUSH', history, data) > per_object then call('LPOP', history) end
  call('PEXPIRE', history, history_ms)
  outgoing[#outgoing + 1] = data
end

-- Lua cannot roll back, so everything is checked before anything is written.
local passed = {}
for i, unit in ipairs(units) do
  passed[i] = epoch == read_epoch and passes(unit[1], unit[5])
end

local first_versions = {}
for i, unit in ipairs(units) do
  first_versions[i] = passed[i] and sequence + 1 or 0
  if passed[i] then
    for _, each in ipairs(unit[2]) do write(each[1], each[2], each[3]) end
    for _, each in ipairs(unit[3]) do finish(each[1], each[2], each[3]) end
    for _, each in ipairs(unit[4]) do emit(each[1], each[2], each[3], each[4]) end
    for _, each in ipairs(unit[5]) do call('SET', 'callsheet:receipt:' .. each[1], each[2], 'PX', receipt_ms) end
  end
end
call('HSET', META, 'sequence', sequence)

for _, id in ipairs(sent) do call('XDEL', 'callsheet:outbox', id) end
local batch_id = false
if #outgoing > 0 then
  batch_id = call('XADD', 'callsheet:outbox', 'MAXLEN', '~', max_outbox, '*', 'events', table.concat(outgoing))
  call('RPUSH', 'callsheet:history', unpack(outgoing, math.max(1, #outgoing - of_fleet + 1)))
  call('LTRIM', 'callsheet:history', -of_fleet, -1)
end
return {first_versions, batch_id}
