-- Runs before every script. Its one argument is a MessagePack list.
local input = cmsgpack.unpack(ARGV[1])
local call = redis.call
local META = 'callsheet:meta'

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function info(section, name)
  local text = redis.pcall('INFO', section)
  return type(text) == 'string' and string.match(text, '\n' .. name .. ':(%w+)') or ''
end

-- The replication id changes at a restart and at a failover; the nonce, when the data is wiped or restored.
local function stamp()
  local meta = call('HMGET', META, 'format', 'nonce', 'sequence')
  if not meta[1] then
    meta = {FORMAT_VERSION, time[1] .. time[2], 0}
    call('HSET', META, 'format', meta[1], 'nonce', meta[2], 'sequence', meta[3])
  elseif tonumber(meta[1]) ~= FORMAT_VERSION then
    error({err = 'FORMAT ' .. meta[1] .. ' '})
  end
  return tonumber(meta[3]), info('replication', 'master_replid') .. ':' .. meta[2]
end
