local service, work, caught_up = unpack(input)
local sequence = stamp() + 1
call('HSET', META, 'sequence', sequence)
for _, each in ipairs(work) do
  call('SADD', 'callsheet:shards:' .. service, each[1])
  call('ZADD', 'callsheet:notes:' .. service .. ':' .. each[1], sequence, each[2])
end
if caught_up then call('SADD', 'callsheet:caught-up', service) end
