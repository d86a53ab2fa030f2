-- Reads the lists of a large JSON file an entry at a time. Decoded whole, a file takes five times its size in memory.
local core = require "sys.core"
local json = require "sys.json"
local mistake = require "nnlua.mistake"
local sys = require "sys"

local CHUNK = 1 << 16

---@class sys.RecordReader
---@field path string
---@field file file*
---@field text string the part of the file that is in memory
---@field at integer the next byte of `text`
---@field before integer the bytes of the file before `text`
local Reader = {}
Reader.__index = Reader

---@return boolean more false at the end of the file
function Reader:refill()
  local chunk, reason = self.file:read(math.max(CHUNK, #self.text - self.at))
  if reason then mistake.raise("cannot read %s: %s", self.path, reason) end
  if not chunk then return false end
  self.text, self.before, self.at = self.text:sub(self.at) .. chunk, self.before + self.at - 1, 1
  return true
end

---@param reason string
function Reader:refuse(reason)
  mistake.raise("%s is not valid JSON at byte %d: %s", self.path, self.before + self.at, reason)
end

---Moves to the next character that is not a space, and returns it, or "" at the end of the file.
---@return string
function Reader:peek()
  repeat
    self.at = self.text:find("[^ \t\r\n]", self.at) or #self.text + 1
  until self.at <= #self.text or not self:refill()
  return self.text:sub(self.at, self.at)
end

---@param character string
---@return boolean
function Reader:accept(character)
  local found = self.text:byte(self.at) == character:byte() or self:peek() == character
  if found then self.at = self.at + 1 end
  return found
end

---@param character string
function Reader:expect(character)
  if self:accept(character) then return end
  self:refuse(self:peek() == "" and "it ends too early" or ("expected '%s'"):format(character))
end

---The last byte of the value that starts at `first`, or nil if `text` ends before it does.
---@param text string
---@param first integer
---@return integer?
local function end_of_value(text, first)
  if not text:find('^["[{]', first) then
    local after = text:find("[%s,%]}]", first + 1)
    return after and after - 1
  end
  local depth, quoted, at = 0, false, first - 1
  repeat
    local found, _, character = text:find(quoted and '(["\\])' or '(["[%]{}])', at + 1)
    if not found then return nil end
    at = character == "\\" and found + 1 or found
    if character == '"' then quoted = not quoted end
    if character == "[" or character == "{" then depth = depth + 1 end
    if character == "]" or character == "}" then depth = depth - 1 end
  until depth == 0 and not quoted
  return at
end

---@return any
function Reader:value()
  local plain, after = core.decodePlain(self.text, self.at)
  if plain then
    self.at = after
    return plain
  end
  self:peek()
  local last
  repeat
    last = end_of_value(self.text, self.at)
  until last or not self:refill()
  local value, reason = json.decode(self.text:sub(self.at, last))
  if reason then
    local id = last and self.text:sub(self.at, last):match('"id"%s*:%s*(%d+)')
    self.at = self.at + (tonumber(reason:match("at character (%d+)$")) or 1) - 1
    reason = reason:gsub(" at character %d+$", ""):gsub("^%u", string.lower)
    if self.at > #self.text then reason = "it ends too early" end
    self:refuse(id and ("%s, in the entry with id %s"):format(reason, id) or reason)
  end
  self.at = (last or #self.text) + 1
  if type(value) == "table" and not value[1] then
    for key, member in pairs(value) do
      if member == json.null then value[key] = nil end
    end
  end
  return value
end

---Calls `read` for each item up to the closing bracket.
---@param closing string
---@param read fun(place: integer)
function Reader:items(closing, read)
  if self:accept(closing) then return end
  local place = 0
  repeat
    place = place + 1
    read(place)
  until not self:accept(",")
  self:expect(closing)
end

---Calls `visit` with each entry of the list that a file holds, or of each list that is a member of the object that it
---holds. Entries are as `json.decode` gives them, but an entry's own null members are left out. A file that is not
---JSON is a mistake.
---@param path string
---@param visit fun(entry: any, place: integer, member: string?)
---@return boolean is_list whether the file holds a list
return function(path, visit)
  local file <close> = sys.open(path, "rb")
  local reader = setmetatable({ path = path, file = file, text = "", at = 1, before = 0 }, Reader)
  local function list(member)
    if not reader:accept("[") then return reader:value() end
    reader:items("]", function(place) visit(reader:value(), place, member) end)
  end

  if reader:refill() and reader.text:find("^\xEF\xBB\xBF") then reader.at = 4 end
  local is_list = reader:peek() == "["
  if reader:accept("{") then
    reader:items("}", function()
      if reader:peek() ~= '"' then reader:expect('"') end
      local member = reader:value()
      reader:expect(":")
      list(member)
    end)
  else
    list()
  end
  if reader:peek() ~= "" then reader:refuse("more follows its end") end
  return is_list
end
