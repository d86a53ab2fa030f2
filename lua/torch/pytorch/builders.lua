-- What stands in for the Python functions and classes that checkpoints call, by name.
local pickle = require "torch.pytorch.pickle"
local storage = require "torch.pytorch.storage"
local stored = require "torch.stored"
local tensors = require "torch.pytorch.tensors"

---@type table<string, fun(converter: torch.pytorch.Converter, node: pickle.Node): any>
local builders = {}

---@param names string separated by spaces
---@param build fun(converter: torch.pytorch.Converter, node: pickle.Node, arguments: any[]): any
local function define(names, build)
  for name in names:gmatch("%S+") do
    builders[name] = function(converter, node) return build(converter, node, node.arguments) end
  end
end

---@param converter torch.pytorch.Converter
---@param node pickle.Node
---@param value any part of the node
---@return any[]
local function list_in(converter, node, value)
  return pickle.is(value, "list") and value or converter.fail("a %s in it is damaged", node.class.name)
end

-- Python

define("collections.OrderedDict collections.defaultdict collections.Counter", function(converter, node, arguments)
  local map, given = {}, arguments[1]
  if pickle.is(given, "dict") then converter:fill(map, given) end
  for _, pair in ipairs(pickle.is(given, "list") and given or {}) do -- as Python 2 wrote them
    converter:put(map, list_in(converter, node, pair)[1], pair[2])
  end
  return converter:fill(map, node.dict)
end)

define("builtins.set builtins.frozenset torch.Size", function(converter, _, arguments)
  return converter:value(arguments[1]) or {}
end)

local LATIN1 = {}
for code = 128, 255 do LATIN1[utf8.char(code)] = string.char(code) end

-- Protocol 2 has no bytes, so Python writes them as text and the name of an encoding.
define("_codecs.encode builtins.bytes builtins.bytearray", function(converter, node, arguments)
  local text, encoding = arguments[1], arguments[2]
  if encoding == nil then return converter:value(text) or "" end
  if type(text) ~= "string" or encoding ~= "latin1" and encoding ~= "latin-1" then return converter:describe(node) end
  converter.spend(1, #text)
  return (text:gsub("[\xC2\xC3].", LATIN1))
end)

define("argparse.Namespace types.SimpleNamespace", function(converter, node)
  local attributes = converter:describe(node)
  attributes.__class = nil
  return attributes
end)

-- PyTorch

define("torch._utils._rebuild_tensor torch._utils._rebuild_tensor_v2", function(converter, _, arguments)
  local flags = converter:value(arguments[7])
  if type(flags) == "table" and flags.neg then converter.fail("it has a tensor that needs resolve_neg()") end
  return tensors.view(converter, arguments)
end)

define("torch._utils._rebuild_tensor_v3", function(converter, _, arguments)
  return tensors.view(converter, arguments, storage.encoding(arguments[7], converter.fail))
end)

for kind in ("Float Double Half Byte Char Short Int Long"):gmatch("%S+") do -- before PyTorch 0.4
  define(("torch.%sTensor torch.cuda.%sTensor"):format(kind, kind), function(converter, node)
    return tensors.view(converter, list_in(converter, node, node.state))
  end)
end

define(
  [[torch._utils._rebuild_parameter torch._utils._rebuild_parameter_with_state
    torch._utils._rebuild_device_tensor_from_numpy torch._utils._rebuild_device_tensor_from_cpu_tensor
    torch.nn.parameter.Parameter torch.autograd.variable.Variable]],
  function(converter, node, arguments) -- before PyTorch 0.4, the tensor was in the state
    return converter:value(arguments[1] or list_in(converter, node, node.state)[1])
  end
)

-- A subclass of Tensor, or a tensor with attributes.
define(
  "torch.tensor._rebuild_from_type torch._tensor._rebuild_from_type torch._tensor._rebuild_from_type_v2",
  function(converter, node, arguments)
    return converter:value { kind = "object", class = arguments[1], arguments = list_in(converter, node, arguments[3]) }
  end
)

define("torch.device", function(converter, node, arguments)
  local kind, index = arguments[1], arguments[2]
  if type(kind) ~= "string" then return converter:describe(node) end
  converter.spend(1, #kind)
  return math.type(index) and kind .. ":" .. index or kind
end)

-- numpy

define("numpy.core.multiarray._reconstruct", function(converter, node)
  local _, sizes, dtype, is_fortran, data = table.unpack(list_in(converter, node, node.state), 1, 5)
  if pickle.is(data, "list") then return converter:value(data) end -- an array of Python objects
  return (is_fortran and tensors.fortranArray or tensors.array)(converter, data, dtype, sizes)
    or converter:describe(node)
end)

define("numpy.core.numeric._frombuffer", function(converter, node, arguments)
  local data, dtype, sizes, layout, axes = table.unpack(arguments, 1, 5)
  local read = layout == "F" and tensors.fortranArray or tensors.array
  return read(converter, data, dtype, sizes, pickle.is(axes, "list") and axes or nil) or converter:describe(node)
end)

define("numpy.core.multiarray.scalar", function(converter, node, arguments)
  local code, big_endian = tensors.numpyType(arguments[1])
  local bytes = converter:value(arguments[2])
  if type(code) == "string" and code:find("^U") and type(bytes) == "string" then
    converter.spend(#bytes // 4, #bytes) -- each character is converted alone
    return stored.text(bytes, big_endian)
  end
  local tensor = tensors.array(converter, arguments[2], arguments[1], { kind = "list" })
  if not tensor then return converter:describe(node) end
  if code == "b1" then return tensor:item() ~= 0 end
  return tensor:item()
end)

return builders
