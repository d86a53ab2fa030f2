-- Config files. They are read from libyaml's events, because lyaml's loader guesses types, lets a key appear twice
-- and forgets line numbers.
local base64 = require "sys.base64"
local events_of = require "train.yaml_events"
local json = require "sys.json"
local mistake = require "nnlua.mistake"
local values = require "train.values"

local yaml = {}

---@class train.Entry one setting, as text, and where it was given
---@field name string
---@field text string|string[]
---@field where string? a file and line, or a flag
---@field blank boolean? nothing follows the name: an empty value, or an empty group
---@field escaped boolean? it was in double quotes, and holds what a backslash there may have made

---@class train.Dialect what a config file may hold beside settings
---@field unread table<string, true>? names whose values, of any form, are passed over
---@field appendices boolean? the documents after the first are passed over

local MAX_NAME, MAX_REPEATED = 256, 1 << 20
local BINARY = "tag:yaml.org,2002:binary"
local BLANKS = { [""] = true, ["~"] = true, null = true, Null = true, NULL = true }

---What YAML allows only as an escape, or would take for the end of a line.
local UNPRINTABLE = { "%c", "\xC2[\x80-\xA0]", "\xE2\x80[\xA8\xA9]", "\u{FEFF}", "\xEF\xBF[\xBE\xBF]" }

---@param event train.Event
---@return boolean
local function is_escaped(event)
  for _, pattern in ipairs(event.style == "DOUBLE_QUOTED" and UNPRINTABLE or {}) do
    if event.value:find(pattern) then return true end
  end
  return false
end

---@param event train.Event
---@return string
local function scalar(event)
  if event.tag == BINARY then return base64.decode(event.value) or mistake.raise("%s: expected base64", event.where) end
  return event.style == "PLAIN" and values.unquote(event.value) or event.value
end

---@param next_event fun(): train.Event
---@return fun(first: train.Event): string|string[] # reads the value that starts with an event
local function value_reader(next_event)
  local anchors, repeated = {}, 0

  local function recall(event)
    local value = anchors[event.anchor] or mistake.raise("%s: *%s does not name a value", event.where, event.anchor)
    repeated = repeated + (type(value) == "table" and #table.concat(value, ",") or #value)
    if repeated <= MAX_REPEATED then return value end
    return mistake.raise("%s: aliases repeat too much: the limit is %d MB", event.where, MAX_REPEATED >> 20)
  end

  local read
  local function read_list()
    local list, previous = {}, nil
    for item in next_event do
      if item.type == "SEQUENCE_END" then break end
      local value = not item.type:find("START") and read(item)
      if type(value) ~= "string" then mistake.raise("%s: a list may hold only plain values", item.where) end
      local is_spaced = previous and item.start_mark.index > previous.end_mark.index + 1
      list[#list + 1], previous = (is_spaced and " " or "") .. value, item -- spacing gives decimal commas away
    end
    return list
  end

  function read(event)
    if event.type == "ALIAS" then return recall(event) end
    local value = event.type == "SCALAR" and scalar(event) or read_list()
    if event.anchor then anchors[event.anchor] = value end
    return value
  end
  return read
end

---The settings in a file, in order, with their groups' names joined by dots.
---@param path string
---@param dialect train.Dialect?
---@return train.Entry[]
function yaml.read(path, dialect)
  dialect = dialect or {}
  local next_event, unread, entries, lines = events_of(path), dialect.unread or {}, {}, {}
  local read_value = value_reader(next_event)

  local function read_group(prefix)
    for key in next_event do
      if key.type == "MAPPING_END" then return end
      if key.type ~= "SCALAR" then mistake.raise("%s: expected KEY: VALUE", key.where) end
      if #prefix + #key.value > MAX_NAME then
        mistake.raise("%s: a key is longer than the limit of %d bytes", key.where, MAX_NAME)
      end
      local name, event = prefix .. key.value, next_event()
      if lines[name] then mistake.raise("%s: %s was already given on line %d", key.where, name, lines[name]) end
      lines[name] = key.start_mark.line + 1
      if unread[name] then
        while event.depth > key.depth do event = next_event() end
      elseif event.type == "MAPPING_START" then
        read_group(name .. ".")
      else
        local entry = { name = name, where = key.where, escaped = is_escaped(event) }
        entry.blank = event.style == "PLAIN" and BLANKS[event.value]
        entry.text, entries[#entries + 1] = entry.blank and "" or read_value(event), entry
      end
    end
  end

  for event in next_event do
    if event.type == "STREAM_END" or event.type == "DOCUMENT_END" and dialect.appendices then break end
    if event.type == "MAPPING_START" then
      read_group("")
    elseif not (event.type:find("^STREAM") or event.type:find("^DOCUMENT") or event.value == "") then
      mistake.raise("%s: expected KEY: VALUE", event.where)
    end
  end
  return entries
end

---JSON that YAML takes for one line, as a value or in a comment.
---@param value any
---@return string
function yaml.inline(value)
  local text = json.encode(value)
  for _, pattern in ipairs(UNPRINTABLE) do
    text = text:gsub(pattern, function(character) return ("\\u%04x"):format(utf8.codepoint(character)) end)
  end
  return text
end

---@param value any
---@return string
local function format(value)
  if type(value) == "string" and not utf8.len(value) then return "!!binary " .. base64.encode(value) end
  return yaml.inline(type(value) == "boolean" and values.format(value) or value)
end

---Text that `read` gives back exactly.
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
