-- Tensors, random numbers, classes and files. This is the C half, and what is short enough to say in Lua on top of it.
local core = require "torch.core"

---@class torch
local torch = core.functions
---@class torch.Tensor
local Tensor = core.methods

require "torch.class"
require "torch.construct"
require "torch.shapes"
require "torch.maths"
require "torch.destinations"
require "torch.operators"
core.metatable.__tostring = require "torch.format"

-- As in Torch7, these are functions as well as methods.
for _, name in ipairs {
  "all", "any", "chunk", "dist", "dot", "equal", "expand", "expandAs", "nonzero", "numel", "permute", "repeatTensor",
  "reshape", "split", "squeeze", "totable", "trace", "unsqueeze", "view", "viewAs",
} do
  torch[name] = Tensor[name]
end

local lazy = require "torch.lazy"
local EXTRAS = "cinv trunc frac fmod atan2 lerp renorm tril triu diag cumprod kthvalue median histc multinomial "
lazy(Tensor, { ["torch.extras"] = EXTRAS .. "unfold isSize map map2", ["torch.storage"] = "storage" })
lazy(torch, {
  ["torch.extras"] = EXTRAS .. "logspace bernoulli seed xcorr2 conv2",
  ["torch.storage"] = "ByteStorage IntStorage LongStorage FloatStorage DoubleStorage",
  ["torch.timer"] = "Timer tic toc",
  ["torch.cmdline"] = "CmdLine",
})

---Writes a tensor, a module, or nested tables of those and plain data, as a safetensors file. No code is stored.
---@param path string
---@param value any
function torch.save(path, value) require("torch.files").write(path, value) end

---Reads a safetensors, PyTorch, Torch7 or MindSpore file, whatever its name. No code is run from it.
---@param path string
---@param options ({keepTypes: boolean?}|string)? without it, 16-bit floats that `torch.save` did not write widen
---@return any
function torch.load(path, options)
  if type(path) ~= "string" then torch.fail("the path to load must be a string, not " .. type(path)) end
  if options == "ascii" or options == "binary" then options = nil end -- Torch7's; the file itself tells
  options = require "torch.options"("torch.load", options, { keepTypes = false })
  return (require("torch.files").read(path, nil, options.keepTypes))
end

---A table's keys: in the file's order if `torch.load` made it from a PyTorch or MindSpore file, and otherwise sorted.
---@param map table
---@return any[]
function torch.keys(map) return require("torch.order").keys(map) end

return torch
