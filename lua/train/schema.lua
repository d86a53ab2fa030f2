-- A recipe's typed keys. Settings are kept flat, by full name; a config is the same values nested by group.
local json = require "sys.json"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local sys = require "sys"
local values = require "train.values"

local MOST_SHOWN = 200 -- bytes

---@class train.Schema
---@field list train.Key[]
---@field keys table<string, train.Key>
---@field groups table<string, true>
local Schema = {}
Schema.__index = Schema

---@param a string
---@param b string
---@return integer
local function edit_distance(a, b)
  local row = {}
  for j = 0, #b do row[j] = j end
  for i = 1, #a do
    local diagonal = row[0]
    row[0] = i
    for j = 1, #b do
      local changed = diagonal + (a:byte(i) == b:byte(j) and 0 or 1)
      diagonal, row[j] = row[j], math.min(changed, row[j] + 1, row[j - 1] + 1)
    end
  end
  return row[#b]
end

---The key that `name` may be a misspelling of, or may be but for its group.
---@param name string
---@return string?
function Schema:nearest(name)
  name = name:sub(1, 100):upper()
  local best, least = nil, math.min(4, #name // 2)
  for _, key in ipairs(self.list) do
    local full = key[1]:upper()
    local distance = math.min(edit_distance(name, full), 1 + edit_distance(name:match("[^.]*$"), full:match("[^.]*$")))
    if distance < least then
      best, least = key[1], distance
    end
  end
  return best
end

---A value or name for a message: on one line, and not too long.
---@param text string|string[]
---@return string
local function shown(text)
  if type(text) == "table" then text = "[" .. table.concat(text, ",") .. "]" end
  return json.encode(#text > MOST_SHOWN and text:sub(1, MOST_SHOWN) .. "..." or text)
end

---@param key train.Key
---@param entry train.Entry
---@param where string
---@return any
local function value_of(key, entry, where)
  local value, wanted = values.parse(key, entry.text)
  if value == nil then mistake.raise("%s%s must be %s, not %s", where, key[1], wanted, shown(entry.text)) end
  if key.path and entry.escaped and not lfs.attributes(value) then
    mistake.raise("%s%s is %s: in double quotes \\ starts an escape, so put a path in single quotes", where, key[1],
      shown(value))
  end
  return value
end

---Reads entries into `settings`. A later one replaces an earlier one.
---@param settings table<string, any>
---@param entries train.Entry[]
---@return table<string, any> settings
function Schema:apply(settings, entries)
  for _, entry in ipairs(entries) do
    local key, where = self.keys[entry.name], entry.where and entry.where .. ": " or ""
    if key then
      settings[key[1]] = value_of(key, entry, where)
    elseif not self.groups[entry.name] then
      local near = self:nearest(entry.name)
      local hint = near and ("did you mean %s?"):format(near) or "--help lists the keys"
      mistake.raise("%sunknown key %s; %s", where, shown(entry.name):sub(2, -2), hint)
    elseif not entry.blank then
      mistake.raise("%s%s is a group of keys, and cannot be %s", where, entry.name, shown(entry.text))
    end
  end
  return settings
end

---Lays settings that already have types, such as a checkpoint's, over `settings`, with the same checks as for text.
---@param settings table<string, any>
---@param layer table<string, any>
---@param where string?
---@return table<string, any> settings
function Schema:merge(settings, layer, where)
  local entries = {}
  for name, value in pairs(layer) do
    entries[#entries + 1] = { name = name, text = values.format(value), where = where }
  end
  return self:apply(settings, entries)
end

---Makes the paths that a resumed run reads again independent of the working folder.
---@param settings table<string, any>
function Schema:makeAbsolute(settings)
  for name, value in pairs(settings) do
    if self.keys[name].reread and value ~= "" then settings[name] = sys.absolute(value) end
  end
end

---Each key's default, by its dotted name.
---@return table<string, any>
function Schema:defaults()
  local settings = {}
  for name, key in pairs(self.keys) do settings[name] = key[2] end
  return settings
end

---Settings by dotted name as nested tables.
---@param settings table<string, any>
---@return table config
function Schema:nest(settings)
  local config = {}
  for name in pairs(self.keys) do
    local group = config
    for part in name:gmatch("([^.]+)%.") do
      group[part] = group[part] or {}
      group = group[part]
    end
    group[name:match("[^.]+$")] = settings[name]
  end
  return config
end

---Nested settings by their dotted names.
---@param config table
---@param only string? a field, such as "carried", that a key must have
---@return table<string, any> settings
function Schema:flatten(config, only)
  local settings = {}
  for name, key in pairs(self.keys) do
    local value = config
    for part in name:gmatch("[^.]+") do value = value[part] end
    if not only or key[only] then settings[name] = value end
  end
  return settings
end

---@param list train.Key[]
---@return train.Schema
return function(list)
  local self = setmetatable({ list = list, keys = {}, groups = {} }, Schema)
  for _, key in ipairs(list) do
    self.keys[key[1]] = key
    for dot in key[1]:gmatch("()%.") do self.groups[key[1]:sub(1, dot - 1)] = true end
  end
  return self
end
