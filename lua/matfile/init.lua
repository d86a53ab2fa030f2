-- MATLAB's level-5 MAT-files, which MATLAB, Octave and scipy write. A file that cannot be used is the user's mistake.
local core = require "sys.core"
local isolate = require "matfile.isolate"
local matio = require "matfile.matio"
local mistake = require "nnlua.mistake"

local matfile = { save = (require "matfile.save") }

---@param path string
---@param name string
---@return boolean
function matfile.has(path, name) return isolate(path, name) ~= nil end

---A variable of any kind.
---@param path string
---@param name string
---@return matfile.Array
function matfile.variable(path, name)
  local alone, others = isolate(path, name)
  if not alone then
    local instead = #others > 0 and ", only " .. table.concat(others, ", ") or ""
    mistake.raise("%s has no variable '%s'%s", path, name, instead)
  end
  local array, reason = matio.decode(alone --[[@as string]])
  return array or mistake.raise("cannot read %s: %s", path, reason)
end

---The numbers of a matrix, in the narrowest type that holds them. Nil for any other array, and for an empty one.
---@param array matfile.Array?
---@return torch.Tensor?
function matfile.matrix(array)
  if not array or not array.bytes or #array.sizes ~= 2 or #array.bytes == 0 then return nil end
  local columns = assert(core.readTensor(array.bytes, array.encoding, { array.sizes[2], array.sizes[1] }))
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

return matfile
