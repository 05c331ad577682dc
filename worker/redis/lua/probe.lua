-- probe.lua: run on connecting. Redis refuses it unless this server takes writes to the fleet's slot.
-- KEYS: the epoch. It returns the commands that the scripts need and this user may not run. Unless it is given an
-- argument, it also fails as a batch would if fence.lua has been here.
local key, missing = KEYS[1], {}
for _, command in ipairs({
    { 'time' }, { 'get', key }, { 'mget', key }, { 'pttl', key }, { 'pexpiretime', key }, { 'pexpireat', key, '0' },
    { 'set', key, '', 'get' }, { 'mset', key, '' }, { 'msetnx', key, '' },
    { 'multi' }, { 'exec' }, { 'del', key },
    { 'hmget', key, '' }, { 'hgetall', key }, { 'hrandfield', key }, { 'hset', key, '', '' }, { 'hdel', key, '' },
}) do
    if not redis.acl_check_cmd(unpack(command)) then missing[#missing + 1] = '+' .. command[1] end
end
if #missing == 0 and #ARGV == 0 and type(redis.pcall('GET', key)) == 'table' then return { err = 'FENCED here' } end
return table.concat(missing, ' ')
