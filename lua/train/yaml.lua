-- Config files. They are read from libyaml's events, because lyaml's loader guesses types, lets a key appear twice
-- and forgets line numbers.
local json = require "sys.json"
local mistake = require "nnlua.mistake"
local sys = require "sys"
local values = require "train.values"

local yaml = {}

---@class train.Entry one setting, as text, and where it was given
---@field name string
---@field text string|string[]
---@field where string? a file and line, or a flag
---@field blank boolean? nothing follows the name: an empty value, or an empty group

---@class train.Dialect what a config file may hold beside settings
---@field unread table<string, true>? names whose values, of any form, are passed over
---@field appendices boolean? the documents after the first are passed over

local MAX_BYTES, MAX_DEPTH = 1 << 20, 16

---@param path string
---@return fun(): table next_event
local function events_of(path)
  local file <close> = sys.open(path, "rb")
  local text = file:read(MAX_BYTES + 1) or ""
  if #text > MAX_BYTES then mistake.raise("%s is too large to be a config file", path) end
  local parser = require("yaml").parser(text)
  return function()
    local parsed, event = pcall(parser)
    if parsed then return event end
    local problem, line = event:match("^(.-) at document: %d+, line: (%d+)")
    problem = problem or event:match("^(.-) at document") or event:match("[^\n]*")
    if problem:find("UTF%-8") then mistake.raise("%s is not UTF-8 text; save it as that", path) end
    if text:find("\n *\t") then problem = problem .. "; indent with spaces, not tabs" end
    mistake.raise("%s:%s: not valid YAML: %s", path, line or 1, problem)
    return event
  end
end

---@param first table the value's first event
---@param next_event fun(): table
local function skip_value(first, next_event)
  local function change(event) return event.type:find("_START$") and 1 or event.type:find("_END$") and -1 or 0 end
  local depth = change(first)
  while depth > 0 do depth = depth + change(next_event()) end
end

---The settings in a file, in order, with their groups' names joined by dots.
---@param path string
---@param dialect train.Dialect?
---@return train.Entry[]
function yaml.read(path, dialect)
  dialect = dialect or {}
  local next_event, unread = events_of(path), dialect.unread or {}
  local entries, anchors, lines = {}, {}, {}
  local function where(event) return ("%s:%d"):format(path, event.start_mark.line + 1) end

  local function read_value(event)
    local value
    if event.type == "ALIAS" then
      return anchors[event.anchor] or mistake.raise("%s: *%s does not name a value", where(event), event.anchor)
    elseif event.type == "SCALAR" then
      value = values.unquote(event.value)
    else
      value = {}
      for item in next_event do
        if item.type == "SEQUENCE_END" then break end
        if item.type:find("START") then mistake.raise("%s: a list may hold only plain values", where(item)) end
        value[#value + 1] = read_value(item)
      end
    end
    if event.anchor then anchors[event.anchor] = value end
    return value
  end

  local function read_group(prefix, depth)
    for key in next_event do
      if key.type == "MAPPING_END" then return end
      if key.type ~= "SCALAR" or depth > MAX_DEPTH then mistake.raise("%s: expected KEY: VALUE", where(key)) end
      local name, event = prefix .. key.value, next_event()
      if lines[name] then mistake.raise("%s: %s was already given on line %d", where(key), name, lines[name]) end
      lines[name] = key.start_mark.line + 1
      if unread[name] then
        skip_value(event, next_event)
      elseif event.type == "MAPPING_START" then
        read_group(name .. ".", depth + 1)
      else
        local blank = event.style == "PLAIN" and (event.value == "" or event.value == "~" or event.value == "null")
        local text = blank and "" or read_value(event)
        entries[#entries + 1] = { name = name, text = text, where = where(key), blank = blank }
      end
    end
  end

  for event in next_event do
    if event.type == "STREAM_END" or event.type == "DOCUMENT_END" and dialect.appendices then break end
    if event.type == "MAPPING_START" then
      read_group("", 1)
    elseif not (event.type:find("^STREAM") or event.type:find("^DOCUMENT") or event.value == "") then
      mistake.raise("%s: expected KEY: VALUE", where(event))
    end
  end
  return entries
end

---@param value any
---@return string
local function format(value)
  if type(value) == "boolean" then return json.encode(values.format(value)) end
  return json.encode(value)
end

---@param config table nested settings
---@param indent string?
---@return string
function yaml.format(config, indent)
  indent = indent or ""
  local lines = {}
  for name, value in pairs(config) do
    local is_group = type(value) == "table" and not json.isArray(value)
    local text = is_group and "\n" .. yaml.format(value, indent .. "  ") or " " .. format(value) .. "\n"
    lines[#lines + 1] = indent .. name .. ":" .. text
  end
  table.sort(lines)
  return table.concat(lines)
end

return yaml
