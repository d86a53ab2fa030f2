-- getParameters. A parameter stays the same object when its elements move, so ties and optimizers hold. In Torch7 a
-- later call silently cuts off the vectors of an earlier one. Here those follow the move, or refuse to be used.
local core = require "nn.core"
local members = require "nn.members"
local nn = require "nn.namespace"
local torch = require "torch"
local views = require "nn.views"

local flat = {}

local OUT_OF_DATE = "this vector is out of date: getParameters of a module that has some of the same parameters has "
  .. "moved them. Call it once, on a container that holds both modules"

---@class nn.Flat
---@field parameters torch.Tensor[] those in the vectors
---@field ties table<torch.Tensor, nn.Tie> those that view them
---@field values torch.Tensor
---@field gradients torch.Tensor

---@type table<nn.Module, nn.Flat>
local given = setmetatable({}, { __mode = "k" })

---One vector over the tensors, if they lie end to end in one storage.
---@param tensors torch.Tensor[]
---@return torch.Tensor?
local function span(tensors)
  local storage, first = tensors[1]:wholeStorage(), tensors[1]:storageOffset()
  local after = first
  for _, tensor in ipairs(tensors) do
    local follows = tensor:wholeStorage():isSetTo(storage) and tensor:storageOffset() == after
    if not (follows and tensor:isContiguous()) then return nil end
    after = after + tensor:nElement()
  end
  return storage:narrow(1, first, after - first)
end

---Points the vectors at where the parameters are now.
---@param vectors nn.Flat
---@return boolean # whether one vector can view them all
local function follow(vectors)
  local gradients = {}
  for i, parameter in ipairs(vectors.parameters) do gradients[i] = parameter:grad() end
  local value_span, gradient_span = span(vectors.parameters), span(gradients)
  if not (value_span and gradient_span) then return false end
  vectors.values:set(value_span)
  vectors.gradients:set(gradient_span)
  return true
end

---@param parameters torch.Tensor[]
local function move_together(parameters)
  local count, dtype = 0, parameters[1]:dtype()
  for _, parameter in ipairs(parameters) do
    if parameter:dtype() ~= dtype then
      torch.fail("getParameters: some parameters are %s and some %s", dtype, parameter:dtype())
    end
    count = count + parameter:nElement()
  end
  local values, gradients, first = torch.empty(dtype, count), torch.empty(dtype, count), 1
  for _, parameter in ipairs(parameters) do
    local function moved(tensor, into) return into:narrow(1, first, tensor:nElement()):viewAs(tensor):copy(tensor) end
    members.moveGradient(parameter, moved(parameter:grad(), gradients))
    parameter:set(moved(parameter, values))
    first = first + parameter:nElement()
  end
end

---Gives a parameter that views another the same view of its gradient, so that one vector holds both contributions.
---@param parameter torch.Tensor
---@param tie nn.Tie
local function merge_gradient(parameter, tie)
  local shared = views.over(tie.owner:grad(), tie.layout)
  if not shared:isSetTo(parameter:grad()) then members.moveGradient(parameter, shared:add(parameter:grad())) end
end

---Makes the gradient of each parameter that views another a view of that one's, whatever it held.
---@param vectors nn.Flat
local function tie_gradients(vectors)
  for parameter, tie in pairs(vectors.ties) do
    members.moveGradient(parameter, views.over(tie.owner:grad(), tie.layout))
  end
end

---@param vectors nn.Flat
local function settle(vectors)
  for parameter, tie in pairs(vectors.ties) do merge_gradient(parameter, tie) end
  if follow(vectors) then return end
  move_together(vectors.parameters)
  for parameter, tie in pairs(vectors.ties) do parameter:set(views.over(tie.owner, tie.layout)) end
  tie_gradients(vectors)
  for module, each in pairs(given) do
    if not follow(each) then
      core.retire(each.values, OUT_OF_DATE)
      core.retire(each.gradients, OUT_OF_DATE)
      given[module] = nil
    end
  end
end

---@param module nn.Module
---@return torch.Tensor values
---@return torch.Tensor gradients
function flat.of(module)
  if core.isRecording() then torch.fail "getParameters cannot be called inside forward" end
  local vectors = given[module] or { values = torch.Tensor(), gradients = torch.Tensor() }
  local parameters = {}
  for _, parameter in ipairs((nn.Module.parameters(module))) do
    parameters[#parameters + 1] = not parameter:isFrozen() and parameter or nil
  end
  if #parameters == 0 then return torch.Tensor(), torch.Tensor() end
  vectors.parameters, vectors.ties, given[module] = {}, views.find(parameters), vectors
  for _, parameter in ipairs(parameters) do
    if not vectors.ties[parameter] then table.insert(vectors.parameters, parameter) end
  end
  settle(vectors)
  return vectors.values, vectors.gradients
end

---After a change of type, which gives each parameter a storage of its own, joins them again.
---@param module nn.Module
function flat.rejoin(module)
  for _, each in ipairs(module:listModules()) do
    if given[each] then
      tie_gradients(given[each])
      settle(given[each])
    end
  end
end

return flat
