-- fence.lua: makes a shard's epoch a hash, on which every release's batch fails, and keeps its value there.
-- KEYS: the epoch. With an argument it also notes that the new shards have their epochs. It returns both.
local value = redis.pcall('GET', KEYS[1])
if type(value) ~= 'table' then
    redis.call('DEL', KEYS[1])
    redis.call('HSET', KEYS[1], 'epoch', value or '')
end
if #ARGV > 0 then redis.call('HSET', KEYS[1], 'passed-on', '1') end
return redis.call('HMGET', KEYS[1], 'epoch', 'passed-on')
