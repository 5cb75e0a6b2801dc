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
  feeds[i] = changes(follow[1], follow[2], page, sequence)
end

return {now, sequence, epoch, records, receipts, feeds}
