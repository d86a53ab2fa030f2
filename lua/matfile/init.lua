-- MATLAB's level-5 MAT-files, which MATLAB, Octave and scipy write. A file that cannot be used is the user's mistake.
local core = require "sys.core"
local isolate = require "matfile.isolate"
local matio = require "matfile.matio"
local mistake = require "nnlua.mistake"
local sys = require "sys"
local torch = require "torch"

local matfile = {}

---A variable of any kind.
---@param path string
---@param name string
---@return matfile.Array
function matfile.variable(path, name)
  local alone, others = isolate(path, sys.read(path), name)
  if not alone then
    mistake.raise("%s has no variable '%s'%s", path, name, #others > 0 and ", only " .. table.concat(others, ", ") or "")
  end
  local array, reason = matio.decode(alone --[[@as string]])
  return array or mistake.raise("cannot read %s: %s", path, reason)
end

---The numbers of a matrix, in the narrowest type that holds them. Nil for any other array, and for an empty one.
---@param array matfile.Array?
---@return torch.Tensor?
function matfile.matrix(array)
  if not array or not array.bytes or #array.sizes ~= 2 or #array.bytes == 0 then return nil end
  local file <close> = assert(matio.open(array.bytes))
  local columns = assert(core.readTensor(file, array.encoding, { array.sizes[2], array.sizes[1] }))
  return columns:transpose(1, 2):contiguous()
end

---A variable that is a matrix of numbers.
---@param path string
---@param name string
---@return torch.Tensor
function matfile.load(path, name)
  return matfile.matrix(matfile.variable(path, name))
    or mistake.raise("the variable '%s' in %s is not a matrix of real numbers", name, path)
end

local STORED = { -- MATLAB's numbers for the class of the array and the type of its elements, and their size
  byte = { 9, 2, 1 }, int = { 12, 5, 4 }, long = { 14, 12, 8 }, float = { 7, 7, 4 }, double = { 6, 9, 8 },
}

local function padding(length) return ("\0"):rep(-length % 8) end

---Writes a file of one matrix. matio is not used for this, because it does not report a write that fails.
---@param path string
---@param name string
---@param matrix torch.Tensor
function matfile.save(path, name, matrix)
  if not name:find("^%a[%w_]*$") then error(("'%s' cannot name a MATLAB variable"):format(name), 2) end
  if not torch.isTensor(matrix) or matrix:dim() ~= 2 then error("expected a tensor of two dimensions", 2) end
  local class, kind, element_bytes = table.unpack(STORED[matrix:dtype()])
  local length = matrix:nElement() * element_bytes
  local heading = string.pack("<I4I4I4I4 I4I4i4i4 I4s4", 6, 8, class, 0, 5, 8, matrix:size(1), matrix:size(2), 1, name)
    .. padding(#name) .. string.pack("<I4I4", kind, length)
  sys.replace(path, function(file, check)
    check(file:write(("MATLAB 5.0 MAT-file, written by nnlua" .. (" "):rep(116)):sub(1, 116), ("\0"):rep(8), "\0\1IM"))
    check(file:write(string.pack("<I4I4", 14, #heading + length + #padding(length)), heading))
    check(core.writeTensor(file, matrix:transpose(1, 2)))
    check(file:write(padding(length)))
  end)
end

return matfile
