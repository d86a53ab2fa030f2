-- Finds one variable in a level-5 MAT-file and checks every length and checksum in it. matio checks neither: it reads
-- a truncated file as zeros and an altered one as other numbers.
local limits = require "sys.limits"
local matio = require "matfile.matio"
local mistake = require "nnlua.mistake"
local sys = require "sys"

local HEADER_BYTES, TAG_BYTES, MAX_NAME, MAX_LISTED = 128, 8, 63, 20
local INT8, INT32, UINT32, MATRIX, COMPRESSED = 1, 5, 6, 14, 15 -- types of element
local NUMBER_BYTES = { 1, 1, 2, 2, 4, 4, 4, [9] = 8, [12] = 8, [13] = 8 } -- by type
local CHARACTER_BYTES = { [2] = 1, [4] = 2, [16] = 1, [17] = 2 }
local CELL, STRUCT, CHAR, OPAQUE = 1, 2, 4, 17 -- classes of array
local CLASS_BYTES = { [6] = 8, [7] = 4, [8] = 1, [9] = 1, [10] = 2, [11] = 2, [12] = 4, [13] = 4, [14] = 8, [15] = 8 }
local COMPLEX = 0x800

---A run of elements: the bytes of `text` from `at` to before `stop`.
---@class matfile.Span
---@field path string
---@field order string "<" or ">"
---@field text string
---@field at integer
---@field stop integer
---@field used table<string, number> of each limit, by the whole file
local Span = {}
Span.__index = Span

---@param condition any
---@param problem string
function Span:need(condition, problem)
  if not condition then mistake.raise("%s is damaged: %s", self.path, problem) end
end

---@param limit string its name
---@param amount number
---@param unit string
function Span:take(limit, amount, unit)
  self.used[unit] = (self.used[unit] or 0.0) + amount
  if self.used[unit] > limits[limit] then
    mistake.raise("cannot read %s: it has more %s than the limit of %d", self.path, unit, limits[limit])
  end
end

---@return matfile.Span
function Span:over(text, at, stop)
  local span = { path = self.path, order = self.order, used = self.used, text = text, at = at, stop = stop }
  return setmetatable(span, Span)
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
    self:need(rank % 1 == 0 and rank >= 2, "an array has an impossible number of sizes")
    if rank > limits.rank then
      mistake.raise("cannot read %s: an array has more dimensions than the limit of %d", self.path, limits.rank)
    end
    for d = 1, sizes:length() // 4 do
      self:need(sizes:word(d) < 1 << 31, "an array has an impossible size")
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
  if depth > limits.nesting then
    mistake.raise("cannot read %s: it is nested deeper than the limit of %d", self.path, limits.nesting)
  end
  local flags, count = self:heading()
  local class = flags & 0xFF
  if class == CELL or class == STRUCT then
    local each = class == STRUCT and self:names() or 1
    self:take("matArrays", math.max(count, 1) * math.max(each, 1), "arrays")
    for _ = 1, count * each do self:element(MATRIX):array(depth + 1) end
  elseif class == CHAR then
    local text, kind = self:element()
    self:need(CHARACTER_BYTES[kind] and text:length() >= count * CHARACTER_BYTES[kind], "a text is too short")
  elseif CLASS_BYTES[class] then
    for _ = 1, flags & COMPLEX == 0 and 1 or 2 do
      self:take("matBytes", count * CLASS_BYTES[class], "bytes of numbers") -- which may be stored in fewer
      local numbers, kind = self:element()
      self:need(NUMBER_BYTES[kind] and numbers:length() == count * NUMBER_BYTES[kind],
        "an array's numbers do not match its sizes")
    end
  else
    mistake.raise("cannot read %s: it holds a sparse matrix or an object, or is damaged", self.path)
  end
  self:need(self:length() <= 0, "an array is longer than its content")
end

---The start of a compressed element's content.
---@param most integer bytes
---@return matfile.Span
function Span:inflate(most)
  local plain, reason = matio.inflate(self:bytes(), most)
  self:need(plain, ("its compressed data cannot be unpacked (%s)"):format(reason))
  self:need(#plain >= TAG_BYTES, "it ends early")
  return self:over(plain, 1, #plain + 1)
end

---A file's elements, after its header.
---@param path string
---@return matfile.Span
local function read_file(path)
  local file <close> = sys.open(path, "rb")
  local version = (file:read(HEADER_BYTES) or ""):sub(HEADER_BYTES - 3)
  if version == "\0\2IM" or version == "\2\0MI" then
    mistake.raise("cannot read %s: it has MATLAB's format 7.3; save it again with -v7", path)
  end
  local order = ({ ["\0\1IM"] = "<", ["\1\0MI"] = ">" })[version]
    or mistake.raise("cannot read %s: it is not a level-5 MAT-file", path)
  local span = setmetatable({ path = path, order = order, used = {} }, Span)
  span:take("matBytes", file:seek("end") or 0, "bytes")
  local text = sys.read(path)
  return span:over(text, HEADER_BYTES + 1, #text + 1)
end

---The variables of a file, with the size that each compressed one claims. All are counted before any is unpacked.
---@param file matfile.Span
---@return {content: matfile.Span, kind: integer, bytes: integer?}[]
local function list_variables(file)
  local variables = {}
  while file:length() > 0 do
    local content, kind = file:element()
    local bytes = kind == COMPRESSED and TAG_BYTES + content:inflate(TAG_BYTES):word(2) or nil
    file:take("matBytes", bytes or 0, "unpacked bytes")
    file:take("matArrays", 1, "arrays")
    variables[#variables + 1] = { content = content, kind = kind, bytes = bytes }
  end
  return variables
end

---@param path string
---@param name string
---@return string? file a sound, uncompressed MAT-file of that variable alone, if there is one
---@return string[] others the names of some other variables
return function(path, name)
  local file, found, others = read_file(path), nil, {}
  for _, variable in ipairs(list_variables(file)) do
    local array, kind = variable.content, variable.kind
    if variable.bytes then
      local most = variable.bytes + TAG_BYTES -- padding is shorter
      local plain = array:inflate(most)
      file:need(plain:length() < most, "a variable is longer than it says")
      array, kind = plain:element()
    end
    file:need(kind == MATRIX, "it holds something that is not a variable")
    local _, _, its_name = array:over(array.text, array.at, array.stop):heading()
    if its_name == name then
      found = file.text:sub(1, HEADER_BYTES) .. array.text:sub(array.at - TAG_BYTES, array.stop - 1)
      array:array(1)
    elseif #others < MAX_LISTED and #its_name <= MAX_NAME then
      others[#others + 1] = its_name:match("^[%w_]+$")
    end
  end
  return found, others
end
