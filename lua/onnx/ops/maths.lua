-- Arithmetic, comparisons and reductions. Runtimes lack most operators on bytes, so those are computed as longs.
local refuse = require "onnx.refuse"
local sizes = require "onnx.sizes"

---@type table<string, onnx.Translator>
local ops = {}

local UNARY = {
  neg = "Neg", abs = "Abs", sign = "Sign", floor = "Floor", ceil = "Ceil", round = "Round", exp = "Exp", log = "Log",
  sqrt = "Sqrt", sin = "Sin", cos = "Cos", tanh = "Tanh", sigmoid = "Sigmoid", erf = "Erf",
  tan = "Tan", asin = "Asin", acos = "Acos", atan = "Atan", sinh = "Sinh", cosh = "Cosh",
}
local BINARY = { add = "Add", sub = "Sub", mul = "Mul", div = "Div", pow = "Pow", max = "Max", min = "Min" }
local COMPARISON =
  { eq = "Equal", ne = "Equal", lt = "Less", le = "LessOrEqual", gt = "Greater", ge = "GreaterOrEqual" }
local REDUCE = { product = "ReduceProd", max = "ReduceMax", min = "ReduceMin", mean = "ReduceMean" }

---@param dtype torch.dtype
---@return boolean
local function is_float(dtype) return dtype == "float" or dtype == "double" end

---@param g onnx.Graph
---@param value onnx.Value
---@param from torch.dtype
---@param to torch.dtype
---@return onnx.Value
local function convert(g, value, from, to) return from == to and value or g:cast(value.mask or value, to) end

---@param dtype torch.dtype
---@return torch.dtype
local function widened(dtype) return dtype == "byte" and "long" or dtype end

function ops.copy(g, node, x) return convert(g, x, node.inputs[1].dtype, node.dtype) end

ops["unary op"] = function(g, node, x)
  local kind, dtype = node.attr.kind, widened(node.dtype)
  if not is_float(dtype) and (kind == "floor" or kind == "ceil" or kind == "round") then return x end
  if kind == "log1p" then return g:add("Log", { g:add("Add", { x, g:constant(1, dtype) }) }) end
  if kind == "rsqrt" then return g:add("Reciprocal", { g:add("Sqrt", { x }) }) end
  local operator = UNARY[kind] or refuse(node.place, "it has no operator for %s", node.label)
  return convert(g, g:add(operator, { convert(g, x, node.dtype, dtype) }), dtype, node.dtype)
end

---ONNX's remainder of floats has the dividend's sign, and ours the divisor's.
---@param g onnx.Graph
---@param a onnx.Value
---@param b onnx.Value
---@param dtype torch.dtype
---@return onnx.Value
local function remainder(g, a, b, dtype)
  if not is_float(dtype) then return g:add("Mod", { a, b }) end
  local rest = g:add("Mod", { a, b }, { fmod = 1 })
  local opposed = g:add("Less", { g:add("Mul", { rest, g:add("Sign", { b }) }), g:constant(0, dtype) })
  return g:add("Where", { opposed, g:add("Add", { rest, b }), rest })
end

ops["binary op"] = function(g, node, a, b)
  local kind, given = node.attr.kind, node.inputs[1].dtype
  local dtype = widened(given)
  a, b = convert(g, a, given, dtype), convert(g, b, given, dtype)
  if COMPARISON[kind] then
    local mask = g:add(COMPARISON[kind], { a, b })
    if kind == "ne" then mask = g:add("Not", { mask }) end
    local bytes = g:cast(mask, "byte")
    bytes.mask = mask
    return bytes
  end
  if kind == "remainder" then return convert(g, remainder(g, a, b, dtype), dtype, given) end
  local operator = BINARY[kind] or refuse(node.place, "it has no operator for %s", node.label)
  return convert(g, g:add(operator, { a, b }), dtype, given)
end

function ops.where(g, node, mask, a, b)
  local dtype = widened(node.dtype)
  a, b = convert(g, a, node.dtype, dtype), convert(g, b, node.dtype, dtype)
  return convert(g, g:add("Where", { mask.mask or g:cast(mask, "bool"), a, b }), dtype, node.dtype)
end

function ops.reduce(g, node, x)
  local kind, source, axes = node.attr.kind, node.inputs[1], {}
  for d, size in ipairs(source.shape) do axes[#axes + 1] = size ~= node.shape[d] and d - 1 or nil end
  local dtype = widened(node.dtype)
  x = convert(g, x, source.dtype, dtype)
  if kind == "mean" and #node.shape == 4 and (axes[1] or 2) >= 2 and node.shape[3] == 1 and node.shape[4] == 1 then
    x = g:add("GlobalAveragePool", { x })
  elseif #axes > 0 then
    x = kind == "sum" and g:add("ReduceSum", { x, g:constant(axes) }) or g:add(REDUCE[kind], { x }, { axes = axes })
  end
  return convert(g, x, dtype, node.dtype)
end

function ops.cumsum(g, node, x)
  return g:add("CumSum", { convert(g, x, node.inputs[1].dtype, node.dtype), g:constant(node.attr.axis) })
end

function ops.sort(g, node, x)
  local axis, given = node.attr.axis, node.inputs[1].dtype
  local operands = { convert(g, x, given, widened(given)), g:size(node.shape[axis + 1]) }
  local sorted, places = g:add("TopK", operands, { axis = axis, largest = node.attr.flag and 1 or 0 }, 2)
  local indices = g:add("Add", { places, g:constant(1) })
  indices.fromZero, indices.sorted = places, convert(g, sorted, widened(given), given)
  return indices
end

function ops.sorted(_, _, indices) return indices.sorted end

---A number that follows the input's size: a count, or its reciprocal.
function ops.number(g, node)
  for _, power in ipairs { 1, -1 } do
    local counts = {}
    for _, sample in ipairs(node.attr.samples) do
      local count = math.tointeger((sample ^ power + 0.5) // 1)
      local error_allowed = power == 1 and 0 or 1e-7
      counts[#counts + 1] = count and math.abs(count ^ power / sample - 1) <= error_allowed and count or nil
    end
    if #counts == #node.attr.samples then
      local value = convert(g, g:scalar(sizes.of(counts)), "long", node.dtype)
      return power == 1 and value or g:add("Reciprocal", { value })
    end
  end
  return refuse(node.place, "%s uses a number that follows the input's size by no simple rule", node.label)
end

function ops.range(g, node)
  local dtype = widened(node.dtype)
  local from_zero = convert(g, g:range(node.attr.count), "long", dtype)
  if #node.shape > 1 then from_zero = g:add("Reshape", { from_zero, g:sizes(node.shape) }) end
  return convert(g, g:add("Add", { from_zero, g:constant(node.attr.first, dtype) }), dtype, node.dtype)
end

return ops
