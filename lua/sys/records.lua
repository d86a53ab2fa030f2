-- Reads the lists of a large JSON file an entry at a time. Decoded whole, a file takes five times its size in memory.
local core = require "sys.core"
local json = require "sys.json"
local mistake = require "nnlua.mistake"
local sys = require "sys"
local text = require "sys.text"

local CHUNK = 1 << 16
local MAX_ENTRY = 4 << 20 -- bytes
local LONGEST_ESCAPE = #[[\ud83d\ude00]]

-- What people and Python write in such files, by how it starts.
local COMMENTS, WORDS = "JSON has no comments", "JSON's only words are true, false and null"
local LOOKALIKES = {
  ["^#"] = COMMENTS, ["^/[/*]"] = COMMENTS, ["^'"] = "JSON's text is in double quotes", ["^%-?%u"] = WORDS,
  ["^yes"] = WORDS, ["^no"] = WORDS,
}

---@class sys.RecordReader
---@field path string
---@field file file*? unless all of it is in memory
---@field text string the part of the file that is in memory
---@field at integer the next byte of `text`
---@field before integer the bytes of the file before `text`
local Reader = {}
Reader.__index = Reader

---A long entry is parsed again after each refill, so they grow quickly, but stop just past the limit.
---@return boolean more false at the end of the file
function Reader:refill()
  if not self.file then return false end
  local unread = #self.text - self.at
  local chunk, reason = self.file:read(math.max(CHUNK, math.min(4 * unread, MAX_ENTRY + CHUNK - unread)))
  if reason then mistake.raise("cannot read %s: %s", self.path, reason) end
  if not chunk then return false end
  self.text, self.before, self.at = self.text:sub(self.at) .. chunk, self.before + self.at - 1, 1
  return true
end

---@param reason string
function Reader:refuse(reason)
  local rest, advice = self.text:sub(self.at, self.at + LONGEST_ESCAPE), ""
  for start, cause in pairs(LOOKALIKES) do advice = rest:find(start) and "; " .. cause or advice end
  if rest:find("^[]}]") and self.text:sub(1, self.at - 1):reverse():find("^%s*,") then
    advice = "; JSON has no comma after the last item"
  end
  mistake.raise("%s is not valid JSON at byte %d: %s%s", self.path, self.before + self.at, reason, advice)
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

---@return any
function Reader:value()
  local value, after, reason
  repeat -- near the end of what is in memory, a number, word or escape may go on
    value, after, reason = core.decodeJson(self.text, self.at)
    if after - self.at > MAX_ENTRY then
      mistake.raise("%s: the entry at byte %d is too long: the limit is %d MB", self.path, self.before + self.at,
        MAX_ENTRY >> 20)
    end
  until after + LONGEST_ESCAPE < #self.text or not self:refill()
  local first = self.at
  self.at = after
  if reason then
    local id = self.text:sub(first, after):match('"id" ?: ?(%d+)')
    self:refuse(id and ("%s, in the entry with id %s"):format(reason, id) or reason)
  end
  if type(value) == "table" and value[1] == nil then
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
---JSON is a mistake. Only one in UTF-16 is held whole.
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

  if reader:refill() and reader.text:find("^\u{FEFF}") then reader.at = 4 end
  if text.isWide(reader.text) or reader.text:find("^.?\0") then reader.text, reader.file = text.read(path), nil end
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
