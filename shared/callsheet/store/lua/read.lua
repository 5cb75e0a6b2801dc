local refs, receipt_ids, follows, page = unpack(input)
local sequence, epoch = stamp()

local records = {}
for i, ref in ipairs(refs) do
  local version = call('ZSCORE', 'callsheet:versions:' .. ref[1], ref[2])
  records[2 * i - 1] = version and tonumber(version) or 0
  records[2 * i] = version and call('HGET', 'callsheet:records:' .. ref[1], ref[2]) or ''
end

local receipts = {}
for i, id in ipairs(receipt_ids) do
  receipts[i] = call('GET', 'callsheet:receipt:' .. id)
end

local feeds = {}
for i, follow in ipairs(follows) do
  local kind, after = follow[1], string.format('(%d', follow[2])
  local found = call('ZRANGEBYSCORE', 'callsheet:versions:' .. kind, after, '+inf', 'WITHSCORES', 'LIMIT', 0, page)
  local cursor = #found == 2 * page and tonumber(found[#found]) or sequence
  local written = {}
  for j = 1, #found, 2 do
    written[#written + 1] = {found[j], tonumber(found[j + 1]), call('HGET', 'callsheet:records:' .. kind, found[j])}
  end
  local deleted = follow[2] == 0 and {} or call('ZRANGEBYSCORE', 'callsheet:deleted:' .. kind, after, cursor)
  feeds[i] = {cursor, written, deleted, tonumber(call('HGET', META, 'forgotten:' .. kind) or 0)}
end

return {now, sequence, epoch, records, receipts, feeds}
