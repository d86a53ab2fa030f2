-- Finds one variable in a level-5 MAT-file and checks every length and checksum in it. matio checks neither: it reads
-- a truncated file as zeros and an altered one as other numbers.
local matio = require "matfile.matio"
local mistake = require "nnlua.mistake"

local HEADER_BYTES, MAX_BYTES, MAX_DEPTH, MAX_RANK = 128, 1 << 30, 16, 8
local INT8, INT32, UINT32, MATRIX, COMPRESSED = 1, 5, 6, 14, 15 -- types of element
local NUMBER_BYTES = { 1, 1, 2, 2, 4, 4, 4, [9] = 8, [12] = 8, [13] = 8 } -- by type
local CHARACTER_BYTES = { [2] = 1, [4] = 2, [16] = 1, [17] = 2 }
local CELL, STRUCT, CHAR, DOUBLE, UINT64, OPAQUE = 1, 2, 4, 6, 15, 17 -- classes of array
local COMPLEX = 0x800

---A run of elements: the bytes of `text` from `at` to before `stop`.
---@class matfile.Span
---@field path string
---@field order string "<" or ">"
---@field text string
---@field at integer
---@field stop integer
local Span = {}
Span.__index = Span

---@param condition any
---@param problem string
function Span:need(condition, problem)
  if not condition then mistake.raise("%s is damaged: %s", self.path, problem) end
end

---@return matfile.Span
function Span:over(text, at, stop)
  return setmetatable({ path = self.path, order = self.order, text = text, at = at, stop = stop }, Span)
end

function Span:length() return self.stop - self.at end

function Span:bytes() return self.text:sub(self.at, self.stop - 1) end

---@param index integer
---@return integer
function Span:word(index) return (string.unpack(self.order .. "I4", self.text, self.at + 4 * (index - 1))) end

---Takes the next element.
---@param wanted integer? the type that it must have
---@return matfile.Span content
---@return integer type
function Span:element(wanted)
  self:need(self:length() >= 8, "it ends early")
  local tag, first = self:word(1), self.at + 8
  local kind, length = tag, self:word(2)
  if tag >> 16 ~= 0 then -- the short form, whose content shares eight bytes with its tag
    kind, length, first = tag & 0xFFFF, tag >> 16, self.at + 4
    self:need(length <= 4 and kind ~= MATRIX, "an element has an impossible length")
    self.at = self.at + 8
  else
    self.at = first + (kind == COMPRESSED and length or (length + 7) & ~7)
  end
  self:need(first + length <= self.stop, "it ends early")
  self:need(kind == (wanted or kind), "an element has the wrong type")
  return self:over(self.text, first, first + length), kind
end

---Takes what starts an array.
---@return integer flags whose low byte is the class
---@return number count of its entries
---@return string name
function Span:heading()
  local flags = self:element(UINT32)
  self:need(flags:length() == 8, "an array has no flags")
  local count = 1.0 -- a float cannot wrap around
  if flags:word(1) & 0xFF ~= OPAQUE then
    local sizes = self:element(INT32)
    local rank = sizes:length() / 4
    self:need(rank % 1 == 0 and rank >= 2 and rank <= MAX_RANK, "an array has an impossible number of sizes")
    for d = 1, sizes:length() // 4 do
      self:need(sizes:word(d) <= MAX_BYTES, "an array has an impossible size")
      count = count * sizes:word(d)
    end
  end
  return flags:word(1), count, self:element(INT8):bytes()
end

---Takes a struct's field names, and returns how many there are.
---@return integer
function Span:names()
  local short = self:length() >= 8 and self:word(1) >> 16 == 4
  local width = self:element(INT32)
  self:need(short and width:word(1) > 0, "a struct has no width for its names")
  local names = self:element(INT8)
  self:need(names:length() % width:word(1) == 0, "a struct has a partial name")
  return names:length() // width:word(1)
end

---Takes a whole array.
---@param depth integer
function Span:array(depth)
  if self:length() == 0 then return end
  self:need(depth <= MAX_DEPTH, "its arrays are nested too deeply")
  local flags, count = self:heading()
  local class = flags & 0xFF
  if class == CELL or class == STRUCT then
    for _ = 1, count * (class == STRUCT and self:names() or 1) do self:element(MATRIX):array(depth + 1) end
  elseif class == CHAR then
    local text, kind = self:element()
    self:need(CHARACTER_BYTES[kind] and text:length() >= count * CHARACTER_BYTES[kind], "a text is too short")
  elseif class >= DOUBLE and class <= UINT64 then
    for _ = 1, flags & COMPLEX == 0 and 1 or 2 do
      local numbers, kind = self:element()
      self:need(NUMBER_BYTES[kind] and numbers:length() == count * NUMBER_BYTES[kind],
        "an array's numbers do not match its sizes")
    end
  else
    mistake.raise("cannot read %s: it holds a sparse matrix or an object, or is damaged", self.path)
  end
  self:need(self:length() <= 0, "an array is longer than its content")
end

---@param path string
---@param text string
---@return matfile.Span
local function after_header(path, text)
  local version = text:sub(HEADER_BYTES - 3, HEADER_BYTES)
  if version == "\0\2IM" or version == "\2\0MI" then
    mistake.raise("cannot read %s: it has MATLAB's format 7.3; save it again with -v7", path)
  end
  local order = ({ ["\0\1IM"] = "<", ["\1\0MI"] = ">" })[version]
    or mistake.raise("cannot read %s: it is not a level-5 MAT-file", path)
  return setmetatable({ path = path, order = order, text = text, at = HEADER_BYTES + 1, stop = #text + 1 }, Span)
end

---@param path string for messages
---@param text string the file's content
---@param name string
---@return string? file a sound, uncompressed MAT-file of that variable alone, if there is one
---@return string[] others the names of the other variables
return function(path, text, name)
  local file, found, others = after_header(path, text), nil, {}
  while file:length() > 0 do
    local array, kind = file:element()
    if kind == COMPRESSED then
      local plain, reason = matio.inflate(array:bytes(), MAX_BYTES)
      file:need(plain, ("its compressed data cannot be unpacked (%s)"):format(reason))
      array, kind = file:over(plain, 1, #plain + 1):element()
    end
    file:need(kind == MATRIX, "it holds something that is not a variable")
    local _, _, its_name = array:over(array.text, array.at, array.stop):heading()
    if its_name == name then
      found = text:sub(1, HEADER_BYTES) .. array.text:sub(array.at - 8, array.stop - 1)
      array:array(1)
    else
      others[#others + 1] = its_name:match("^[%w_]+$")
    end
  end
  return found, others
end
