local older_than_ms, limit = unpack(input)
return call('XRANGE', 'callsheet:outbox', '-', string.format('%d', now - older_than_ms), 'COUNT', limit)
