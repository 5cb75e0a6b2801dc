-- Runs before every script. Its one argument is a MessagePack list.
local input = cmsgpack.unpack(ARGV[1])
local call = redis.call
local META = 'callsheet:meta'

-- A write that changes nothing. A replica refuses it, so nobody reads stale data from a demoted master. And Redis
-- lets a script that has written go on past maxmemory, so repairs, deletes and expiry still work on a full server.
call('DEL', 'callsheet:nothing')

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function replication_id()
  local text = redis.pcall('INFO', 'replication')
  return type(text) == 'string' and string.match(text, '\nmaster_replid:(%w+)') or ''
end

-- Writes may have been lost. No store makes 1,000 a millisecond, so this is past every number that they had.
local function leap(sequence)
  return math.max(sequence, now * 1000)
end

-- The replication id changes at a restart and at a failover; the nonce, when the data is wiped or restored.
local function stamp()
  local meta, server = call('HMGET', META, 'format', 'nonce', 'sequence', 'server'), replication_id()
  if not meta[1] then
    meta = {FORMAT_VERSION, time[1] .. time[2], 0}
    call('HSET', META, 'format', meta[1], 'nonce', meta[2], 'sequence', meta[3], 'server', server)
  elseif tonumber(meta[1]) ~= FORMAT_VERSION then
    error({err = 'FORMAT ' .. meta[1] .. ' '})
  elseif meta[4] ~= server then
    meta[3] = leap(tonumber(meta[3]))
    call('HSET', META, 'sequence', meta[3], 'server', server)
  end
  return tonumber(meta[3]), server .. ':' .. meta[2]
end

-- One page of a kind's changes after a version, and the version to go on from.
local function changes(kind, version, page, sequence)
  local after = string.format('(%d', version)
  local found = call('ZRANGEBYSCORE', 'callsheet:versions:' .. kind, after, '+inf', 'WITHSCORES', 'LIMIT', 0, page)
  local cursor = #found == 2 * page and tonumber(found[#found]) or sequence
  local written = {}
  for j = 1, #found, 2 do
    written[#written + 1] = {found[j], tonumber(found[j + 1]), call('HGET', 'callsheet:records:' .. kind, found[j])}
  end
  local deleted = version == 0 and {} or call('ZRANGEBYSCORE', 'callsheet:deleted:' .. kind, after, cursor)
  return {cursor, written, deleted, tonumber(call('HGET', META, 'forgotten:' .. kind) or 0)}
end
