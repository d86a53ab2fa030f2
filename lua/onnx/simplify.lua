-- Turns a record's small steps back into the ops that they were made from, and drops those that change nothing.
local torch = require "torch"

---Each is given a node whose inputs are simplified already, and returns a node to stand for it, or nothing.
---@type table<string, fun(node: onnx.Node): onnx.Node?>
local rules = {}

---A node like `node`, but for the given fields.
---@param node onnx.Node
---@param fields table
---@return onnx.Node
local function like(node, fields)
  for _, key in ipairs { "label", "dtype", "shape", "index", "place" } do fields[key] = fields[key] or node[key] end
  fields.attr, fields.inputs = fields.attr or {}, fields.inputs or {}
  return fields
end

---@param node any
---@param op string
---@param kind string?
---@return any # the node, if it is such an op
local function is(node, op, kind) return node and node.op == op and (not kind or node.attr.kind == kind) and node end

---@param node any
---@param op string
---@return any # the node's first input, if the node is such an op
local function under(node, op) return is(node, op) and node.inputs[1] end

---@param node any
---@param op string
---@return any
local function without(node, op) return under(node, op) or node end

---@param a any[]
---@param b any[]
---@return boolean
local function same(a, b) return table.concat(a, ",") == table.concat(b, ",") end

---@param shape any[]
---@return integer
local function count(shape)
  local product = 1
  for _, size in ipairs(shape) do product = product * size end
  return product
end

---@param node any
---@return number? # its value, if it is a plain number
local function number_in(node)
  return is(node, "leaf") and not node.name and #node.shape == 0 and node.tensor:item() or nil
end

---@param node onnx.Node
---@return boolean
local function is_float(node) return node.dtype == "float" or node.dtype == "double" end

---@param x onnx.Node
---@param node onnx.Node
---@return onnx.Node # x in the shape of `node`
local function reshaped(x, node)
  x = without(x, "reshape")
  return same(x.shape, node.shape) and x or like(node, { op = "reshape", inputs = { x } })
end

function rules.identity(node) return node.inputs[1] end
function rules.detach(node) return node.inputs[1] end

function rules.copy(node)
  local x = node.inputs[1]
  if x.dtype == node.dtype then return x end
  if number_in(x) then return like(node, { op = "leaf", tensor = x.tensor:to(node.dtype) }) end
end

---Activations and batch norm are recorded on four dimensions; ONNX takes any number.
function rules.reshape(node)
  local map = node.inputs[1]
  local x = under(under(map, "activation") or under(map, "batch norm"), "reshape")
  if not x or count(x.shape) == 0 then return reshaped(map, node) end
  x = reshaped(x, node)
  if map.op == "batch norm" and (x.shape[1] ~= map.shape[1] or x.shape[2] ~= map.shape[2]) then
    return reshaped(map, node)
  end
  return like(map, { op = map.op, shape = x.shape, attr = map.attr, inputs = { x, table.unpack(map.inputs, 2) } })
end

function rules.normalisation(node)
  local x, _, moments, weight, bias = table.unpack(node.inputs)
  local rows = is(moments, "running moments")
  if node.attr.fromBatch or not rows then
    return like(node, { op = "batch statistics", attr = node.attr, inputs = { x, weight, bias } })
  end
  local mean, variance = table.unpack(rows.inputs)
  return like(node, { op = "batch norm", attr = node.attr, inputs = { x, weight, bias, mean, variance } })
end

---Instance norm is recorded as batch norm over the pixels, with each sample's channels side by side.
function rules.permute(node)
  local norm = is(under(node.inputs[1], "reshape"), "batch statistics")
  if not norm or node.label ~= "instance normalisation" then return end
  local function per_channel(vector) return vector and without(without(vector, "reshape"), "expand") end
  local x = under(without(norm.inputs[1], "reshape"), "permute")
  local inputs = { x, per_channel(norm.inputs[2]), per_channel(norm.inputs[3]) }
  return like(node, { op = "instance norm", attr = norm.attr, inputs = inputs })
end

---Takes the expansions off an op's inputs where ONNX's own broadcasting gives the same shape.
---@param node onnx.Node
local function broadcast(node)
  local sources, missing = {}, table.move(node.shape, 1, #node.shape, 1, {})
  local has_rank = false
  for i, input in ipairs(node.inputs) do
    sources[i] = without(input, "expand")
    local skipped = #node.shape - #sources[i].shape
    has_rank = has_rank or skipped == 0
    for d, size in ipairs(sources[i].shape) do
      if size ~= 1 then missing[d + skipped] = 1 end
    end
  end
  if not has_rank or count(missing) ~= 1 then sources[1] = node.inputs[1] end
  node.inputs = sources
end

rules["binary op"] = function(node)
  broadcast(node)
  local kind, a, b = node.attr.kind, node.inputs[1], node.inputs[2]
  if kind == "div" and is(a, "reduce", "sum") and is_float(a) and count(a.shape) > 0 then
    local terms = count(a.inputs[1].shape) // count(a.shape)
    if number_in(b) == torch.tensor(terms, a.dtype):item() then
      return like(node, { op = "reduce", attr = { kind = "mean" }, inputs = a.inputs })
    end
  elseif kind == "add" and is(a, "mm") and not a.inputs[3] and #b.shape == 1 then
    return like(node, { op = "mm", attr = a.attr, inputs = { a.inputs[1], a.inputs[2], b } })
  end
end

rules["unary op"] = function(node)
  local x = is(node, "unary op", "exp") and is(node.inputs[1], "logSoftmax")
  return x and like(node, { op = "softmax", attr = x.attr, inputs = x.inputs }) or nil
end

---Clamps and the leaky ReLU.
function rules.where(node)
  broadcast(node)
  local mask, yes, no = table.unpack(node.inputs)
  if not is(mask, "binary op") or not is_float(node) or not same(mask.inputs[1].shape, node.shape) then return end
  local kind, x, bound = mask.attr.kind, mask.inputs[1], number_in(mask.inputs[2])
  if kind == "gt" and bound == 0 and yes == x and is(no, "binary op", "mul") and no.inputs[1] == x then
    local slope = number_in(no.inputs[2])
    return slope and like(node, { op = "leaky", attr = { slope = slope }, inputs = { x } })
  end
  if not bound or no ~= x or number_in(yes) ~= bound then return end
  local function clip(input, low, high)
    return like(node, { op = "activation", attr = { low = low, high = high }, inputs = { input } })
  end
  if kind ~= "gt" then return kind == "lt" and clip(x, bound, math.huge) or nil end
  local has_floor = is(x, "activation") and x.attr.high == math.huge and x.attr.low < bound
  return has_floor and clip(x.inputs[1], x.attr.low, bound) or clip(x, -math.huge, bound)
end

function rules.mm(node)
  local b = is(node.inputs[2], "permute")
  if not b or b.attr.order[1] ~= 1 then return end
  return like(node, { op = "mm", attr = { transposed = true }, inputs = { node.inputs[1], b.inputs[1] } })
end

---@param matrix any
---@param i integer
---@return onnx.Node? # the batch of matrices of which this is number i
local function batch_of(matrix, i)
  local slice = is(under(matrix, "reshape"), "narrow")
  local batch = slice and slice.attr.axis == 0 and slice.attr.start == i - 1 and slice.inputs[1]
  return batch and same({ table.unpack(batch.shape, 2) }, matrix.shape) and batch or nil
end

---torch.bmm is a loop over the batch.
function rules.cat(node)
  local a, b
  for i, part in ipairs(node.inputs) do
    local product = is(under(part, "reshape"), "mm")
    if not product or product.inputs[3] or product.attr.transposed then return end
    local left, right = batch_of(product.inputs[1], i), batch_of(product.inputs[2], i)
    if not left or not right or i > 1 and (left ~= a or right ~= b) then return end
    a, b = left, right
  end
  if a.shape[1] ~= #node.inputs or not same(node.shape, { b.shape[1], a.shape[2], b.shape[3] }) then return end
  return node.attr.axis == 0 and like(node, { op = "bmm", inputs = { a, b } }) or nil
end

---The values that go with a sort's indices, and whole slices picked by a list.
function rules.gather(node)
  local x, index = table.unpack(node.inputs)
  if is(index, "sort") and index.inputs[1] == x and index.attr.axis == node.attr.axis then
    return like(node, { op = "sorted", inputs = { index } })
  end
  if node.label ~= "index" then return end
  local list = reshaped(without(index, "expand"), like(index, { shape = { node.shape[node.attr.axis + 1] } }))
  return like(node, { op = "slices", attr = node.attr, inputs = { x, list } })
end

---@param view {offset: integer, stride: integer[]}
---@param shape any[]
---@param flat onnx.Node
---@return boolean
local function is_whole(view, shape, flat)
  local stride = 1
  for d = #shape, 1, -1 do
    if shape[d] > 1 and view.stride[d] ~= stride then return false end
    stride = stride * shape[d]
  end
  return view.offset == 0 and stride == flat.shape[1]
end

---A read of an ordinary tensor that recorded values have been written to.
function rules.view(node)
  local flat = node.inputs[1]
  local value = is(flat, "write to a view") and flat.inputs[2]
  if value and flat.attr.offset == node.attr.offset and same(flat.attr.stride, node.attr.stride) then
    if same(value.shape, node.shape) then return value end
  end
  return is_whole(node.attr, node.shape, flat) and reshaped(flat, node) or nil
end

---@param x onnx.Node
---@param axis integer
---@param start integer
---@param length integer
---@param reader onnx.Node
---@return onnx.Node?
local function slice(x, axis, start, length, reader)
  local shape = table.move(x.shape, 1, #x.shape, 1, {})
  shape[axis + 1] = length
  local attr = { axis = axis, start = start }
  return length > 0 and like(reader, { op = "narrow", shape = shape, attr = attr, inputs = { x } }) or nil
end

rules["write to a view"] = function(node)
  local base, value = table.unpack(node.inputs)
  local axis, start = node.attr.axis, node.attr.start
  if not axis then return is_whole(node.attr, value.shape, base) and reshaped(value, node) or nil end
  local after, parts = start + value.shape[axis + 1], {}
  parts[#parts + 1] = slice(base, axis, 0, start, node)
  parts[#parts + 1] = value
  parts[#parts + 1] = slice(base, axis, after, base.shape[axis + 1] - after, node)
  return like(node, { op = "cat", attr = { axis = axis }, inputs = parts })
end

---@param recording onnx.Recording its outputs are replaced
return function(recording)
  local replaced = {}
  for _, node in ipairs(recording.nodes) do
    for i, input in ipairs(node.inputs) do node.inputs[i] = replaced[input] or input end
    replaced[node] = rules[node.op] and rules[node.op](node)
  end
  for i, output in ipairs(recording.outputs) do recording.outputs[i] = replaced[output] or output end
end
