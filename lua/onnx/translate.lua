-- Says each node of a merged record in ONNX's operators.
local Graph = require "onnx.graph"
local refuse = require "onnx.refuse"

---Given the values of a node's inputs, it adds operators and returns the node's value.
---@alias onnx.Translator fun(g: onnx.Graph, node: onnx.Node, ...: any): onnx.Value

---@type table<string, onnx.Translator>
local translators = {}
for _, part in ipairs { "layers", "maths", "shapes" } do
  for op, translator in pairs((require("onnx.ops." .. part))) do translators[op] = translator end
end

---@param merged onnx.Merged
---@return onnx.Value[] inputs
---@return onnx.Value[] outputs each an operator's result, and no two the same
return function(merged)
  local g, values = Graph.new(), {}
  local inputs, outputs, taken = {}, {}, {}
  for i, node in ipairs(merged.inputs) do
    inputs[i] = { name = "input" }
    values[node] = inputs[i]
    g:note(inputs[i], node.shape)
  end

  local function value_of(node)
    if not node or values[node] then return node and values[node] end
    local translator = translators[node.op] or refuse(node.place, "it has no operator for %s", node.label)
    local operands = {}
    for i, input in ipairs(node.inputs or {}) do operands[i] = value_of(input) end
    g.node = node
    values[node] = translator(g, node, table.unpack(operands))
    g:note(values[node], node.shape)
    return values[node]
  end
  for _, node in ipairs(merged.nodes) do value_of(node) end -- in order, so each finds the sizes it was made from

  for i, node in ipairs(merged.outputs) do
    local value = values[node]
    g.node = node
    outputs[i] = (taken[value] or not value.operator) and g:add("Identity", { value }) or value
    taken[value] = true
  end
  return inputs, outputs
end
