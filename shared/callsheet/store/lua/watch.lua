local service, event_types = unpack(input)
stamp()
call('SADD', 'callsheet:services', service)
for _, event_type in ipairs(event_types) do
  if call('SADD', 'callsheet:watchers:' .. event_type, service) == 1 then
    call('SREM', 'callsheet:caught-up', service)
  end
end
return 1 - call('SISMEMBER', 'callsheet:caught-up', service)
