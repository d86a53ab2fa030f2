-- Writes a MAT-file of one variable. matio is not used for this, because it does not report a write that fails.
local core = require "sys.core"
local sys = require "sys"
local torch = require "torch"

local HEADER = ("MATLAB 5.0 MAT-file, written by nnlua" .. (" "):rep(116)):sub(1, 116) .. ("\0"):rep(8) .. "\0\1IM"
local INT8, INT32, UINT32, MATRIX = 1, 5, 6, 14 -- types of element
local CELL, STRUCT = 1, 2 -- classes of array
local NAME_BYTES, MAX_BYTES = 64, (1 << 31) - 1
local NUMBERS = { -- the class of the array, the type of its elements, and their size
  byte = { 9, 2, 1 }, int = { 12, 5, 4 }, long = { 14, 12, 8 }, float = { 7, 7, 4 }, double = { 6, 9, 8 },
}

---@class matfile.Element
---@field length integer in bytes
---@field [integer] any strings, tensors and further elements

---@param kind integer
---@param parts any[]
---@return matfile.Element
local function element(kind, parts)
  local length = 0
  for _, part in ipairs(parts) do
    length = length + (torch.isTensor(part) and part:nElement() * NUMBERS[part:dtype()][3] or part.length or #part)
  end
  if length > MAX_BYTES then torch.fail("a variable in a MAT-file cannot be larger than 2 GB") end
  return { length = 8 + length + -length % 8, string.pack("<I4I4", kind, length), parts, ("\0"):rep(-length % 8) }
end

local function checked(name)
  if type(name) == "string" and #name < NAME_BYTES and name:find("^%a[%w_]*$") then return name end
  return torch.fail("'%s' cannot be a name in a MAT-file", name)
end

---@return matfile.Element
local function array(name, value)
  local function headed(class, rows, columns, content)
    return element(MATRIX, table.move(content, 1, #content, 4, {
      element(UINT32, { string.pack("<I4I4", class, 0) }), element(INT32, { string.pack("<i4i4", rows, columns) }),
      element(INT8, { name }),
    }))
  end
  if torch.isTensor(value) and value:dim() == 2 then
    value = NUMBERS[value:dtype()] and value or value:float() -- the format has no 16-bit floats
    local class, kind = table.unpack(NUMBERS[value:dtype()])
    return headed(class, value:size(1), value:size(2), { element(kind, { value:transpose(1, 2) }) })
  end
  if type(value) ~= "table" then torch.fail("a MAT-file holds tensors of two dimensions, and tables of them") end

  local content, keys, names = {}, {}, {}
  for place, entry in ipairs(value) do content[place] = array("", entry) end
  if #content > 0 then return headed(CELL, 1, #content, content) end

  for key in pairs(value) do keys[#keys + 1] = checked(key) end
  table.sort(keys)
  for place, key in ipairs(keys) do
    names[place], content[place + 2] = string.pack("c" .. NAME_BYTES, key), array("", value[key])
  end
  content[1], content[2] = string.pack("<I2I2i4", INT32, 4, NAME_BYTES), element(INT8, names)
  return headed(STRUCT, 1, 1, content)
end

---@param path string
---@param name string
---@param value torch.Tensor|table a matrix; an array, which becomes a cell array; or a table, which becomes a struct
return function(path, name, value)
  local variable = array(checked(name), value)
  sys.replace(path, function(file, check)
    local function write(part)
      if type(part) == "string" then return check(file:write(part)) end
      if torch.isTensor(part) then return check(core.writeTensor(file, part)) end
      for _, inner in ipairs(part) do write(inner) end
    end
    write { HEADER, variable }
  end)
end
