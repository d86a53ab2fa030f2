-- A config file as libyaml's events, within limits that keep any file quick to read.
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local text = require "sys.text"

local MAX_BYTES, MAX_DEPTH, MAX_EVENTS = 1 << 20, 16, 20000
local NO_BREAK = "\u{A0}"
local ESCAPES = "in double quotes \\ starts an escape, so put a path in single quotes"

---@param path string
---@return string
local function read_text(path)
  local whole = (lfs.attributes(path, "size") or 0) <= MAX_BYTES and text.read(path)
  if whole and #whole <= MAX_BYTES then return whole end
  return mistake.raise("%s is too large to be a config file: the limit is %d MB", path, MAX_BYTES >> 20)
end

---A line that was pasted from a web page may have no-break spaces before its key and after the colon.
---@param line string
---@return string
local function with_plain_spaces(line)
  local start, rest = line:match("^([ \xC2\xA0]*[%w_.]*:?[ \xC2\xA0]*)(.*)")
  return start:gsub(NO_BREAK, " ") .. rest
end

---YAML is indented by spaces. Tabs in place of them all are as clear, but a mixture depends on the width of a tab.
---@param whole string
---@param path string
---@return string
local function indent_by_spaces(whole, path)
  local number, first = 0, nil
  return (whole:gsub("([ \t]*)([^\n]*)(\n?)", function(indent, rest, ending)
    number = number + 1
    if indent == "" then return nil end
    if rest == "" or rest:find("^#") then return (" "):rep(#indent) .. rest .. ending end
    first = first or indent:sub(1, 1)
    if indent:find("[^" .. first .. "]") then
      mistake.raise("%s:%d: the file is indented with both tabs and spaces; use only spaces", path, number)
    end
    return (" "):rep(#indent) .. rest .. ending
  end))
end

---@param path string
---@param message string lyaml's
local function refuse(path, message)
  mistake.passOnLackOfMemory(message)
  local problem, line = message:match("^(.-) at document: %d+, line: (%d+)")
  problem = problem or message:match("^(.-) at document") or message:match("[^\n]*")
  if problem:find("escape") or problem:find("hexdecimal") then
    problem = problem .. "; " .. ESCAPES
  end
  mistake.raise("%s:%s: not valid YAML: %s", path, line or 1, problem)
end

---@param whole string
---@return fun(event: train.Event): string # its text as it was written; events must come in order
local function source_reader(whole)
  local byte, index = 1, 0 -- libyaml counts characters
  local function advance(mark)
    byte, index = utf8.offset(whole, mark.index - index + 1, byte), mark.index
    return byte
  end
  return function(event) return whole:sub(advance(event.start_mark), advance(event.end_mark) - 1) end
end

---lyaml would silently end the value there, and a path such as "runs\01" holds one.
---@param source string of a value in double quotes
---@return boolean
local function escapes_zero(source)
  source = source:gsub("\\\\", "")
  return (source:find("\\0") or source:find("\\x00") or source:find("\\u0000") or source:find("\\U00000000")) ~= nil
end

---@class train.Event
---@field type string such as SCALAR or MAPPING_START
---@field where string the file and line
---@field depth integer how many groups and lists are open after it
---@field [string] any libyaml's other fields

---@param path string
---@return fun(): train.Event
return function(path)
  local whole = read_text(path)
  if whole:find(NO_BREAK, 1, true) then whole = whole:gsub("[^\n]+", with_plain_spaces) end
  if whole:find("\t", 1, true) then whole = indent_by_spaces(whole, path) end
  -- The parser reads the string in place without holding it, so it is `source_of` that keeps it from the collector.
  local parser, source_of, depth, count = require("yaml").parser(whole), source_reader(whole), 0, 0
  return function()
    local parsed, event = pcall(parser)
    if not parsed then refuse(path, event) end
    local change = event.type:match("^MAPPING_(.*)") or event.type:match("^SEQUENCE_(.*)")
    depth, count = depth + (change == "START" and 1 or change == "END" and -1 or 0), count + 1
    event.where, event.depth = ("%s:%d"):format(path, event.start_mark.line + 1), depth
    if depth > MAX_DEPTH then mistake.raise("%s: nested too deeply: the limit is %d levels", event.where, MAX_DEPTH) end
    if count > MAX_EVENTS then mistake.raise("%s: over %d keys and values", event.where, MAX_EVENTS) end
    if event.style == "DOUBLE_QUOTED" and escapes_zero(source_of(event)) then
      mistake.raise("%s: a value cannot hold \\0; %s", event.where, ESCAPES)
    end
    return event
  end
end
