-- Convolution, pooling, normalisation, activations and products.
local refuse = require "onnx.refuse"
local sizes = require "onnx.sizes"
local torch = require "torch"

---@type table<string, onnx.Translator>
local ops = {}

---@param node onnx.Node
---@return table
local function window(node)
  local attr, pad = node.attr, node.attr.pad
  for _, list in ipairs { attr.kernel, attr.stride, pad, attr.dilation, { attr.groups } } do
    if sizes.anyFree(list) then refuse(node.place, "the window of %s changes with the input's size", node.label) end
  end
  return { kernel_shape = attr.kernel, strides = attr.stride, pads = { pad[1], pad[2], pad[1], pad[2] } }
end

function ops.convolution(g, node, x, weight, bias)
  local attributes = window(node)
  attributes.dilations, attributes.group = node.attr.dilation, node.attr.groups
  return g:add("Conv", { x, weight, bias or nil }, attributes)
end

ops["transposed convolution"] = function(g, node, x, weight)
  local attributes, attr = window(node), node.attr
  attributes.dilations, attributes.group, attributes.output_padding = attr.dilation, attr.groups, {}
  for axis = 1, 2 do -- the record keeps the output's size, and not what was added to reach it
    local reach = attr.dilation[axis] * (attr.kernel[axis] - 1) + 1 - 2 * attr.pad[axis]
    local function extra(from, to) return to - (from - 1) * attr.stride[axis] - reach end
    attributes.output_padding[axis] = sizes.combine(extra, node.inputs[1].shape[2 + axis], node.shape[2 + axis])
  end
  if sizes.anyFree(attributes.output_padding) then
    refuse(node.place, "the output padding of %s changes with the input's size", node.label)
  end
  return g:add("ConvTranspose", { x, weight }, attributes)
end

---@param node onnx.Node
---@param overhang fun(axis: integer): integer how far beyond the padding the windows may reach
---@return boolean # whether that gives the output's size
local function fits(node, overhang)
  local attr = node.attr
  for axis = 1, 2 do
    local function windows(size, added) return (size + added - attr.kernel[axis]) // attr.stride[axis] + 1 end
    local count = sizes.combine(windows, node.inputs[1].shape[2 + axis], 2 * attr.pad[axis] + overhang(axis))
    if count ~= node.shape[2 + axis] then return false end
  end
  return true
end

---The record keeps the output's size and not how it was rounded, so that is read from the size.
---@param node onnx.Node
---@return table attributes
---@return boolean? overhangs whether more padding at the end stands in for rounding up
local function pooling_window(node)
  local attributes, attr = window(node), node.attr
  if fits(node, function() return 0 end) then return attributes end
  if fits(node, function(axis) return attr.stride[axis] - 1 end) then
    attributes.ceil_mode = 1
    return attributes
  end
  -- A window that would start in the padding has been dropped, which this opset's ceil_mode does not do.
  for axis = 1, 2 do
    attributes.pads[2 + axis] = math.min(attr.pad[axis] + attr.stride[axis], attr.kernel[axis]) - 1
  end
  return attributes, true
end

---@param node onnx.Node
---@return boolean # whether the window is the whole map, whatever its size
local function is_global(node)
  local attr, from = node.attr, node.inputs[1].shape
  return attr.kernel[1] == from[3] and attr.kernel[2] == from[4] and attr.pad[1] == 0 and attr.pad[2] == 0
end

ops["max pooling"] = function(g, node, x)
  return is_global(node) and g:add("GlobalMaxPool", { x }) or g:add("MaxPool", { x }, (pooling_window(node)))
end

ops["average pooling"] = function(g, node, x)
  if is_global(node) then return g:add("GlobalAveragePool", { x }) end
  local attributes, overhangs = pooling_window(node)
  attributes.count_include_pad = node.attr.countPadding and not overhangs and 1 or 0
  if node.attr.countPadding and overhangs then -- the padding divides, but the overhang does not
    local rows, columns = table.unpack(node.attr.pad)
    x = g:add("Pad", { x, g:constant { 0, 0, rows, columns, 0, 0, rows, columns } })
    attributes.pads = { 0, 0, attributes.pads[3] - rows, attributes.pads[4] - columns }
  end
  return g:add("AveragePool", { x }, attributes)
end

function ops.resize_bilinear(g, node, x)
  local corners = node.attr.alignCorners and "align_corners" or "half_pixel"
  local attributes = { mode = "linear", coordinate_transformation_mode = corners }
  return g:add("Resize", { x, false, false, g:sizes(node.shape) }, attributes)
end

---@param g onnx.Graph
---@param node onnx.Node
---@param vector onnx.Value|false
---@param otherwise number
---@return onnx.Value
local function per_channel(g, node, vector, otherwise)
  if vector then return vector end
  local channels = node.shape[2]
  if sizes.isFree(channels) then return g:add("Expand", { g:constant(otherwise, node.dtype), g:size(channels) }) end
  return g:initializer(torch.empty(node.dtype, channels):fill(otherwise))
end

ops["batch norm"] = function(g, node, x, weight, bias, mean, variance)
  weight, bias = per_channel(g, node, weight, 1), per_channel(g, node, bias, 0)
  return g:add("BatchNormalization", { x, weight, bias, mean, variance }, { epsilon = node.attr.eps })
end

ops["instance norm"] = function(g, node, x, weight, bias)
  weight, bias = per_channel(g, node, weight, 1), per_channel(g, node, bias, 0)
  return g:add("InstanceNormalization", { x, weight, bias }, { epsilon = node.attr.eps })
end

ops["batch statistics"] = function(_, node)
  return refuse(node.place, "%s uses the batch's own statistics in evaluation mode", node.label)
end

function ops.activation(g, node, x)
  local low, high = node.attr.low, node.attr.high
  if low == 0 and high == math.huge then return g:add("Relu", { x }) end
  return g:add("Clip", { x, g:constant(low, node.dtype), g:constant(high, node.dtype) })
end

function ops.leaky(g, node, x) return g:add("LeakyRelu", { x }, { alpha = node.attr.slope }) end
function ops.softmax(g, node, x) return g:add("Softmax", { x }, { axis = node.attr.axis }) end
function ops.logSoftmax(g, node, x) return g:add("LogSoftmax", { x }, { axis = node.attr.axis }) end

function ops.mm(g, node, a, b, bias)
  if not bias and not node.attr.transposed then return g:add("MatMul", { a, b }) end
  return g:add("Gemm", { a, b, bias }, { transB = node.attr.transposed and 1 or 0 })
end

function ops.bmm(g, _, a, b) return g:add("MatMul", { a, b }) end

return ops
