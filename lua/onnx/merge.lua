-- Lays recordings at several input sizes over each other, giving one graph in which the sizes that differ are free.
local refuse = require "onnx.refuse"
local sizes = require "onnx.sizes"
local torch = require "torch"

---@param items any[]
---@param key any
---@return any[]
local function column(items, key)
  local values = {}
  for i, item in ipairs(items) do values[i] = item[key] end
  return values
end

---@param values any[] plain data, one from each recording
---@return any # the same, with each integer that differs as a free size; nil if anything else differs
local function merge_data(values)
  local first = values[1]
  if math.type(first) == "integer" then return sizes.of(values) end
  if type(first) ~= "table" then
    for _, value in ipairs(values) do
      if value ~= first then return nil end
    end
    return first
  end
  local merged = {}
  for _, value in ipairs(values) do
    if #value ~= #first then return nil end
  end
  for key in pairs(first) do
    local samples = column(values, key)
    if #samples == #values then merged[key] = merge_data(samples) end
    if merged[key] == nil then return nil end
  end
  return merged
end

---@param a torch.Tensor
---@param b torch.Tensor
---@return boolean # whether they are equal, counting NaN as equal to itself
local function identical(a, b)
  if a:isSetTo(b) or a:equal(b) then return true end
  return a:isSameSizeAs(b) and not torch.cmul(a:ne(b), torch.cmax(a:eq(a), b:eq(b))):any()
end

---@param tensors torch.Tensor[]
---@param expected fun(tensor: torch.Tensor): torch.Tensor
---@return boolean
local function all_are(tensors, expected)
  for _, tensor in ipairs(tensors) do
    if not identical(tensor, expected(tensor)) then return false end
  end
  return true
end

---A constant may follow the input's size as a count, as a range, or by repeating along the free dimensions.
---@param node onnx.Node
---@param tensors torch.Tensor[]
local function merge_leaf(node, tensors)
  local first, slice = tensors[1], tensors[1]
  if all_are(tensors, function() return first end) then
    node.tensor = first
    return
  end
  if #node.shape == 0 then
    local numbers = {}
    for i, tensor in ipairs(tensors) do numbers[i] = tensor:item() end
    node.op, node.attr = "number", { samples = numbers }
    return
  end
  for d, size in ipairs(node.shape) do
    if sizes.isFree(size) and slice:size(d) > 0 then slice = slice:narrow(d, 1, 1) end
  end
  local function repeated(tensor) return slice:nElement() > 0 and slice:expandAs(tensor) or slice end
  if all_are(tensors, repeated) then
    node.op, node.inputs = "expand", { { op = "leaf", tensor = slice, dtype = node.dtype, shape = slice:size() } }
    return
  end
  local function counted(tensor)
    return torch.ones(tensor:nElement()):cumsum(1):csub(1):typeAs(tensor):add(slice:item()):viewAs(tensor)
  end
  if slice:nElement() ~= 1 or not all_are(tensors, counted) then
    refuse(node.place, "%s reads a constant whose values change with the input's size", node.label)
  end
  local counts = {}
  for i, tensor in ipairs(tensors) do counts[i] = tensor:nElement() end
  node.op, node.attr = "range", { first = slice:item(), count = sizes.of(counts) }
end

---@class onnx.Merged
---@field inputs onnx.Node[]
---@field outputs onnx.Node[]
---@field nodes onnx.Node[] in the order in which they were recorded

---@param recordings onnx.Recording[]
---@return onnx.Merged
return function(recordings)
  local nodes, merged_for, twins_of = {}, {}, {}

  ---@param twins onnx.Node[]
  ---@param other integer
  local function differ(twins, other)
    refuse(twins[1].place or twins[other].place, "%s is not recorded alike for inputs of size %s and %s",
      twins[1].label, recordings[1].size, recordings[other].size)
  end

  ---@param twins onnx.Node[] the same node of each recording
  ---@return onnx.Node
  local function merge(twins)
    local first = twins[1]
    for i, twin in ipairs(twins) do
      local alike = twin and twin.op == first.op and twin.dtype == first.dtype and #twin.inputs == #first.inputs
      if not alike or twin.name ~= first.name or (twins_of[first] or twins)[i] ~= twin then differ(twins, i) end
      if first.op == "input" and twin.attr.number ~= first.attr.number then differ(twins, i) end
    end
    if merged_for[first] then return merged_for[first] end
    local node = { op = first.op, label = first.label, dtype = first.dtype, index = first.index, inputs = {} }
    node.name, node.place = first.name, first.place
    node.shape = merge_data(column(twins, "shape")) or differ(twins, #twins)
    node.attr = merge_data(column(twins, "attr")) or differ(twins, #twins)
    for i, input in ipairs(first.inputs) do node.inputs[i] = input and merge(column(column(twins, "inputs"), i)) end
    if first.op == "leaf" then merge_leaf(node, column(twins, "tensor")) end
    nodes[#nodes + 1], merged_for[first], twins_of[first] = node, node, twins
    return node
  end

  local merged = { inputs = {}, outputs = {}, nodes = nodes }
  for _, recording in ipairs(recordings) do
    if #recording.outputs ~= #recordings[1].outputs then
      refuse(nil, "the number of outputs differs for inputs of size %s and %s", recordings[1].size, recording.size)
    end
  end
  for _, side in ipairs { "inputs", "outputs" } do
    for i in ipairs(recordings[1][side]) do merged[side][i] = merge(column(column(recordings, side), i)) end
  end
  local found = {}
  for i, node in ipairs(nodes) do found[node] = i end
  table.sort(nodes, function(a, b) return a.index < b.index or a.index == b.index and found[a] < found[b] end)
  return merged
end
