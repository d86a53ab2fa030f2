-- Remembers the order of keys in tables that were read from files, which stay plain tables.
local order = {}

---@type table<table, any[]>
local recorded = setmetatable({}, { __mode = "k" })

---Sets `map[key]`, and notes the key as the latest if it is new.
---@param map table
---@param key any
---@param value any
function order.put(map, key, value)
  if map[key] == nil and value ~= nil then
    recorded[map] = recorded[map] or {}
    table.insert(recorded[map], key)
  end
  map[key] = value
end

---@param a any
---@param b any
---@return boolean
local function precedes(a, b)
  if type(a) ~= type(b) then return type(a) < type(b) end
  if type(a) == "number" or type(a) == "string" then return a < b end
  return a == false and b == true
end

---The keys that `put` set, in that order, and then any others, sorted.
---@param map table
---@return any[]
function order.keys(map)
  local keys, listed, others = {}, {}, {}
  for _, key in ipairs(recorded[map] or {}) do
    if map[key] ~= nil and not listed[key] then keys[#keys + 1], listed[key] = key, true end
  end
  for key in pairs(map) do
    if not listed[key] then others[#others + 1] = key end
  end
  table.sort(others, precedes)
  return table.move(others, 1, #others, #keys + 1, keys)
end

return order
