-- The torch library: the C half, and what is short enough to say in Lua on top of it.
local core = require "torch.core"

---@class torch
local torch = core.functions
---@class torch.Tensor
local Tensor = core.methods

require "torch.class"
require "torch.construct"
require "torch.shapes"
require "torch.maths"
require "torch.operators"
core.metatable.__tostring = require "torch.format"

-- As in Torch7, these are functions as well as methods.
for _, name in ipairs {
  "all", "any", "chunk", "dist", "dot", "equal", "expand", "expandAs", "nonzero", "numel", "permute", "repeatTensor",
  "reshape", "split", "squeeze", "totable", "trace", "unsqueeze", "view", "viewAs",
} do
  torch[name] = Tensor[name]
end

---Writes a tensor, or nested tables of tensors and plain data, as a safetensors file.
---@param path string
---@param value any
function torch.save(path, value) require("torch.safetensors").save(path, value) end

---Reads a safetensors, PyTorch or MindSpore file, whatever its name. No code is run from it.
---@param path string
---@param options {keepTypes: boolean?}? without it, half and bfloat16 become float unless `torch.save` wrote them
---@return any
function torch.load(path, options)
  if type(path) ~= "string" then torch.fail("the path to load must be a string, not " .. type(path)) end
  options = require "torch.options"("torch.load", options, { keepTypes = false })
  return (require("torch.files").read(path, nil, options.keepTypes))
end

---A table's keys: in the file's order if `torch.load` made it from a PyTorch or MindSpore file, and otherwise sorted.
---@param map table
---@return any[]
function torch.keys(map) return require("torch.order").keys(map) end

return torch
