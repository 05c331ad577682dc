-- live.lua: the arguments of a batch, and the hash that holds every lease and meter.
--
-- One hash, because a key for each meter costs a command for each, to set its expiry. Each value starts with the time
-- at which it lapses. Lapsed fields are swept as new ones come, and the hash itself expires with its last field.
--
-- KEYS: the hash, the epoch, the gate, then one for each swap, claim or guard, unless those are all or none.
-- ARGV: the header, the meters, the needs and the operations, each packed by codec.c; each meter's field; each value.
local KEYS, ARGV, unpack, call, pack, read = KEYS, ARGV, unpack, redis.call, struct.pack, struct.unpack
local min, max, floor, ceil = math.min, math.max, math.floor, math.ceil
local LIVE, EPOCH, GATE, KEYS_BEFORE_OPS, ARGS_BEFORE_FIELDS = KEYS[1], KEYS[2], KEYS[3], 3, 4

local worker, sequence, lease_ms, void_redis, meter_count, op_count, all_or_none, epoch, spare_epoch, settled, run_id =
    read('<c8dddHHBc16c16BBc0', ARGV[1])
local time = call('TIME')
local now = time[1] * 1000 + floor(time[2] / 1000)

local sets, set_count, deletes, last_expiry = {}, 0, {}, 0
local sweep_count = 0 -- How many fields live_save() looks at.

local function is_live(value)
    return value and read('<d', value) > now
end

local function live_set(field, old, expires, value)
    if expires > now then
        sets[set_count + 1], sets[set_count + 2], set_count = field, value, set_count + 2
        if expires > last_expiry then last_expiry = expires end
    elseif old then
        deletes[#deletes + 1] = field
    end
end

local function live_save()
    if #deletes > 0 then call('HDEL', LIVE, unpack(deletes)) end
    if set_count > 0 then
        call('HSET', LIVE, unpack(sets))
        if call('PEXPIRETIME', LIVE) < last_expiry then call('PEXPIREAT', LIVE, digits(last_expiry)) end
    end
    if sweep_count > 0 then
        local sample, lapsed = call('HRANDFIELD', LIVE, digits(sweep_count), 'WITHVALUES'), {}
        for i = 1, #sample, 2 do
            if not is_live(sample[i + 1]) then lapsed[#lapsed + 1] = sample[i] end
        end
        if #lapsed > 0 then call('HDEL', LIVE, unpack(lapsed)) end
    end
end

-- The sequence of the batch that last renewed a worker's lease, or false if that has run out.
local function lease_of(owner)
    local lease = call('HMGET', LIVE, 'l' .. owner)[1]
    return is_live(lease) and read('<d', lease, 9)
end

-- Padded past 64 bytes, which makes Redis keep the hash as a table and not as a list that it must search.
local function lease_renew()
    local expires = now + lease_ms
    live_set('l' .. worker, nil, expires, pack('<dd', expires, sequence) .. string.rep(' ', 49))
end

