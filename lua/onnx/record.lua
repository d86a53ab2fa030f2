-- Records one evaluation-mode forward of a model. Nothing is computed, and the model is left as it was.
local core = require "onnx.core"
local members = require "nn.members"
local mistake = require "nnlua.mistake"
local nested = require "nn.nested"
local nn = require "nn"
local nn_core = require "nn.core"
local refuse = require "onnx.refuse"
local torch = require "torch"

---@alias onnx.Place {name: string, class: string}

---@class onnx.Recording
---@field size string of the inputs, for messages
---@field inputs onnx.Node[]
---@field outputs onnx.Node[]
---@field result any the model's, for its nesting
---@field nodes onnx.Node[] all that the outputs depend on

local STOP = {} -- raised to leave `forward` before the record runs

---Gives the buffers copies to work on. Closing the result puts them, every module's fields and the generator back.
---@param model nn.Module
---@return table
local function checkpoint(model)
  local generator, saved_fields, saved_buffers = torch.getRNGState(), {}, {}
  for _, module in ipairs(model:listModules()) do
    local fields, saved = nn_core.fields(module), {}
    for key, value in pairs(fields) do saved[key] = value end
    saved_fields[fields] = saved
  end
  for _, member in ipairs(members.all(model)) do
    if member.kind == "buffer" and not saved_buffers[member.value] then
      saved_buffers[member.value] = member.value:detach()
      member.value:set(member.value:clone())
    end
  end
  local function restore()
    for buffer, saved in pairs(saved_buffers) do buffer:set(saved) end
    for fields, saved in pairs(saved_fields) do
      for key in pairs(fields) do fields[key] = nil end
      for key, value in pairs(saved) do fields[key] = value end
    end
    torch.setRNGState(generator)
  end
  return setmetatable({}, { __close = restore })
end

---Refuses what a record does not show: values that Lua has read from it, and random numbers.
---@param inputs torch.Tensor[]
---@param draws integer the generator's position before
---@param module nn.Module
---@param place onnx.Place
local function check_pure(inputs, draws, module, place)
  if torch.getRNGState()[2] ~= draws then refuse(place, "forward draws random numbers in evaluation mode") end
  for _, input in ipairs(inputs) do
    if core.isComputed(input) and module.updateGradInput ~= nn.Module.updateGradInput then
      refuse(place, "a module with a hand-written backward is opaque; without its updateGradInput it is recorded")
    elseif core.isComputed(input) then
      refuse(place, "forward reads a value that depends on the input, as item, totable, detach and masks do")
    end
  end
end

---Has each module check its forward and note which nodes it adds.
---@param model nn.Module
---@param inputs torch.Tensor[] handles
---@return onnx.Place[] places by node index, filled as the model runs
local function watch(model, inputs)
  local places, watched, draws = {}, {}, torch.getRNGState()[2]
  local current, current_place = model, { name = "", class = torch.type(model) }
  local function switch_to(module, place)
    check_pure(inputs, draws, current, current_place)
    for index = #places + 1, nn_core.nodeCount() do places[index] = current_place end
    current, current_place = module, place
  end
  local function wrap(module, place)
    local forward = module.forward
    watched[module] = true
    nn_core.fields(module).forward = function(...)
      if not nn_core.isRecording() then return forward(...) end -- inside a hand-written module
      local outer, outer_place = current, current_place
      switch_to(module, place)
      local results = table.pack(forward(...))
      switch_to(outer, outer_place)
      return table.unpack(results, 1, results.n)
    end
  end
  wrap(model, current_place)
  for _, member in ipairs(members.all(model)) do
    if member.kind == "child" and not watched[member.value] then
      wrap(member.value, { name = member.name, class = torch.type(member.value) })
    end
  end
  return places
end

---@param node onnx.Node|false
---@param list onnx.Node[]
---@param seen table
local function collect(node, list, seen)
  if not node or seen[node] then return end
  seen[node] = true
  for _, input in ipairs(node.inputs) do collect(input, list, seen) end
  list[#list + 1] = node
end

---@param model nn.Module
---@param nodes onnx.Node[]
local function name_leaves(model, nodes)
  local by_storage = {}
  for _, member in ipairs(members.all(model)) do
    local storage = member.kind ~= "child" and core.storage(member.value)
    if storage then
      by_storage[storage] = by_storage[storage] or {}
      table.insert(by_storage[storage], member)
    end
  end
  for _, node in ipairs(nodes) do
    for _, member in ipairs(node.tensor and by_storage[core.storage(node.tensor)] or {}) do
      if not node.name and member.value:isSetTo(node.tensor) then node.name = member.name end
    end
  end
end

---@param model nn.Module
---@param handles any the input, inside `forward`
---@param recording onnx.Recording
local function record_forward(model, handles, recording)
  -- A read of an input leaves no trace, but a read that passes through a copy computes that.
  local copies = nested.map(handles, function(handle) return handle:clone() end)
  local places = watch(model, nested.flatten(copies))
  recording.result = model:forward(copies)

  local tensors, input_count = nested.flatten { handles, recording.result }, #nested.flatten(handles)
  for i, node in ipairs(core.describe(tensors)) do
    table.insert(i <= input_count and recording.inputs or recording.outputs, node)
    if i <= input_count then node.op, node.tensor, node.attr = "input", nil, { number = i } end
  end
  local seen = {}
  for _, output in ipairs(recording.outputs) do collect(output, recording.nodes, seen) end
  for _, node in ipairs(recording.nodes) do
    node.place = places[node.index]
    if node.dtype == "half" or node.dtype == "bfloat16" then
      refuse(node.place, "forward has a %s tensor; use float, and autocast for 16-bit activations", node.dtype)
    end
  end
  name_leaves(model, recording.nodes)
end

---@param model nn.Module
---@param input any tensors, nested as the model wants them, whose values do not matter
---@return onnx.Recording
return function(model, input)
  local sizes = {}
  for i, tensor in ipairs(nested.flatten(input)) do sizes[i] = table.concat(tensor:size(), "x") end
  local recording = { size = table.concat(sizes, " and "), inputs = {}, outputs = {}, nodes = {} }

  local _ <close> = checkpoint(model)
  model:evaluate()
  nn_core.fields(model).backward = nn.Module.backward -- a child may not have its own, and the model is one here
  local recorder = nn.Module()
  recorder.model = model
  recorder.updateOutput = function(_, handles)
    record_forward(model, handles, recording)
    error(STOP)
  end
  local _, problem = pcall(recorder.forward, recorder, input)
  mistake.passOnLackOfMemory(problem)
  if type(problem) == "string" then refuse(nil, "forward fails on an input of size %s: %s", recording.size, problem) end
  if problem ~= STOP then error(problem, 0) end
  if #recording.outputs == 0 then refuse(nil, "forward returns no tensor") end
  return recording
end
