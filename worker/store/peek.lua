-- peek.lua: returns each meter's level, and changes nothing.
local levels = {}
for i, meter in ipairs((meters_load())) do levels[i] = meter.level end
return pack_numbers(levels)
