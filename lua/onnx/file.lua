-- Writes a graph as an ONNX ModelProto. The field numbers are those of onnx.proto.
local Graph = require "onnx.graph"
local nested = require "nn.nested"
local protobuf = require "sys.protobuf"
local refuse = require "onnx.refuse"
local sys = require "sys"
local sys_core = require "sys.core"

local IR_VERSION, OPSET = 8, 17
local MAX_BYTES = (1 << 31) - 1 -- of any protocol buffer
local ELEMENT_BYTES = { byte = 1, int = 4, long = 8, float = 4, double = 8 }
local FLOAT, INT, STRING, INTS = 1, 2, 3, 7 -- types of attribute

local message = protobuf.message

---An input or output of the graph.
---@class onnx.Port
---@field value onnx.Value
---@field dtype torch.dtype
---@field dims (integer|string)[] a free one has a name

---@param name string
---@param value any
---@return protobuf.Message
local function attribute_proto(name, value)
  local proto = message():string(1, name)
  if math.type(value) == "float" then return proto:float(2, value):integer(20, FLOAT) end
  if math.type(value) == "integer" then return proto:integer(3, value):integer(20, INT) end
  if type(value) == "string" then return proto:string(4, value):integer(20, STRING) end
  for _, item in ipairs(value) do proto:integer(8, item) end
  return proto:integer(20, INTS)
end

---@param operator onnx.Operator
---@return protobuf.Message
local function node_proto(operator)
  local proto = message()
  for _, input in ipairs(operator.inputs) do proto:string(1, input and input.name or "") end
  for _, output in ipairs(operator.outputs) do proto:string(2, output.name) end
  proto:string(3, operator.outputs[1].name):string(4, operator.type)
  for _, name in ipairs(nested.keys(operator.attributes)) do
    proto:message(5, attribute_proto(tostring(name), operator.attributes[name]))
  end
  return proto
end

---@param name string
---@param tensor torch.Tensor
---@return protobuf.Message
local function tensor_proto(name, tensor)
  local proto = message()
  for _, size in ipairs(tensor:size()) do proto:integer(1, size) end
  proto:integer(2, Graph.TYPES[tensor:dtype()]):string(8, name)
  return proto:payload(9, tensor:nElement() * ELEMENT_BYTES[tensor:dtype()], function(file, check)
    check(sys_core.writeTensor(file, tensor))
  end)
end

---@param port onnx.Port
---@return protobuf.Message
local function value_info_proto(port)
  local shape = message()
  for _, dim in ipairs(port.dims) do
    shape:message(1, type(dim) == "string" and message():string(2, dim) or message():integer(1, dim --[[@as integer]]))
  end
  local tensor_type = message():integer(1, Graph.TYPES[port.dtype]):message(2, shape)
  return message():string(1, port.value.name):message(2, message():message(1, tensor_type))
end

---@param outputs onnx.Port[]
---@return onnx.Operator[] operators each after those that it reads
---@return onnx.Value[] initializers
local function reach(outputs)
  local operators, initializers, seen = {}, {}, {}
  local function visit(value)
    local source = value and (value.operator or value.tensor and value)
    if not source or seen[source] then return end
    seen[source] = true
    for _, input in ipairs(value.operator and source.inputs or {}) do visit(input) end
    table.insert(value.operator and operators or initializers, source)
  end
  for _, output in ipairs(outputs) do visit(output.value) end
  return operators, initializers
end

---@return fun(value: onnx.Value) # gives each value its name, with a number added if an earlier one has it
local function namer()
  local uses, named = {}, {}
  return function(value)
    if named[value] then return end
    local wish = value.name
    while uses[value.name] do
      uses[wish] = uses[wish] + 1
      value.name = ("%s_%d"):format(wish, uses[wish])
    end
    uses[value.name], named[value] = 1, true
  end
end

---@param name string
---@param inputs onnx.Port[]
---@param outputs onnx.Port[]
---@return protobuf.Message
local function graph_proto(name, inputs, outputs)
  local operators, initializers = reach(outputs)
  local settle = namer()
  for _, port in ipairs(inputs) do settle(port.value) end
  for _, port in ipairs(outputs) do settle(port.value) end
  for _, value in ipairs(initializers) do
    if value.isState then settle(value) end
  end
  for _, value in ipairs(initializers) do settle(value) end

  local proto = message()
  for _, operator in ipairs(operators) do
    for _, value in ipairs(operator.outputs) do settle(value) end
    proto:message(1, node_proto(operator))
  end
  proto:string(2, name)
  for _, value in ipairs(initializers) do proto:message(5, tensor_proto(value.name, value.tensor)) end
  for _, port in ipairs(inputs) do proto:message(11, value_info_proto(port)) end
  for _, port in ipairs(outputs) do proto:message(12, value_info_proto(port)) end
  return proto
end

---@param path string
---@param name string the graph's
---@param inputs onnx.Port[]
---@param outputs onnx.Port[]
---@param metadata table<string, string>
return function(path, name, inputs, outputs, metadata)
  local model = message():integer(1, IR_VERSION):string(2, "nnlua")
  model:message(7, graph_proto(name, inputs, outputs)):message(8, message():string(1, ""):integer(2, OPSET))
  for _, key in ipairs(nested.keys(metadata)) do
    model:message(14, message():string(1, tostring(key)):string(2, metadata[key]))
  end
  if model.size > MAX_BYTES then refuse(nil, "the model takes %d bytes, and a file holds under 2 GiB", model.size) end
  sys.replace(path, function(file, check) model:write(file, check) end)
end
