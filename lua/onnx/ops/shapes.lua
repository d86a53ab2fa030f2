-- Ops that move elements without changing them.
local refuse = require "onnx.refuse"
local sizes = require "onnx.sizes"

---@type table<string, onnx.Translator>
local ops = {}

local KEEP, REST = 0, -1 -- in the shape given to Reshape

function ops.leaf(g, node) return g:initializer(node.tensor, node.name) end
function ops.permute(g, node, x) return g:add("Transpose", { x }, { perm = node.attr.order }) end

---Most shapes need nothing computed: a free size is where it was, or is what is left over.
function ops.reshape(g, node, x)
  local from, shape, unknown = node.inputs[1].shape, {}, {}
  if #node.shape == 2 and #from > 2 and node.shape[1] == from[1] then return g:add("Flatten", { x }, { axis = 1 }) end
  for d, size in ipairs(node.shape) do
    if size == 0 then return g:add("Reshape", { x, g:sizes(node.shape) }, { allowzero = 1 }) end
    shape[d] = sizes.isFree(size) and size == from[d] and KEEP or size
    unknown[#unknown + 1] = sizes.isFree(shape[d]) and d or nil
  end
  if #unknown == 1 then shape[unknown[1]] = REST end
  return g:add("Reshape", { x, g:sizes(shape) })
end

function ops.expand(g, node, x)
  local from, shape = node.inputs[1].shape, {}
  for d, size in ipairs(node.shape) do shape[d] = size == from[d - #node.shape + #from] and 1 or size end
  return g:add("Expand", { x, g:sizes(shape) })
end

function ops.narrow(g, node, x)
  local axis, start = node.attr.axis, node.attr.start
  local after = sizes.combine(function(a, b) return a + b end, start, node.shape[axis + 1])
  ---Counts from the end where that makes a free place fixed.
  local function place(at)
    local back = sizes.combine(function(a, b) return a - b end, at, node.inputs[1].shape[axis + 1])
    if not sizes.isFree(at) or sizes.isFree(back) then return g:size(at) end
    return g:size(back == 0 and math.maxinteger or back)
  end
  return g:add("Slice", { x, place(start), place(after), g:size(axis) })
end

function ops.cat(g, node, ...)
  local parts = { ... }
  for i, input in ipairs(node.inputs) do
    if input.dtype ~= node.dtype then parts[i] = g:cast(parts[i], node.dtype) end
  end
  return #parts == 1 and parts[1] or g:add("Concat", parts, { axis = node.attr.axis })
end

---@param g onnx.Graph
---@param index onnx.Value counting from 1
---@return onnx.Value
local function from_zero(g, index) return index.fromZero or g:add("Sub", { index, g:constant(1) }) end

function ops.gather(g, node, x, index)
  return g:add("GatherElements", { x, from_zero(g, index) }, { axis = node.attr.axis })
end

function ops.slices(g, node, x, list) return g:add("Gather", { x, from_zero(g, list) }, { axis = node.attr.axis }) end

function ops.scatter(g, node, base, index, x)
  local attributes = { axis = node.attr.axis, reduction = node.attr.flag and "add" or nil }
  return g:add("ScatterElements", { base, from_zero(g, index), x }, attributes)
end

---Where each element of a strided view lies in its storage.
---@param g onnx.Graph
---@param node onnx.Node whose first input is the storage
---@param shape onnx.Size[] the view's
---@return onnx.Value
local function places(g, node, shape)
  if sizes.anyFree(shape) and not sizes.anyFree(node.inputs[1].shape) then
    refuse(node.place, "%s uses a scratch tensor that earlier calls have sized; make it inside forward", node.label)
  end
  local total = g:scalar(node.attr.offset)
  for d, size in ipairs(shape) do
    local steps = g:add("Mul", { g:range(size), g:scalar(node.attr.stride[d]) })
    total = g:add("Add", { g:add("Unsqueeze", { total, g:size(-1) }), steps })
  end
  return total
end

function ops.view(g, node, flat) return g:add("Gather", { flat, places(g, node, node.shape) }) end

ops["write to a view"] = function(g, node, flat, value)
  local indices = g:add("Unsqueeze", { places(g, node, node.inputs[2].shape), g:size(-1) })
  return g:add("ScatterND", { flat, indices, value })
end

return ops
