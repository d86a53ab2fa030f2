-- Compares a module's backward with finite differences of its forward.
local core = require "nn.core"
local element = require "nn.element"
local nested = require "nn.nested"
local torch = require "torch"
local with_defaults = require "torch.options"

local DEFAULTS = { target = false, step = 1e-6, tolerance = 1e-5, samples = 64 }

---@param x torch.Tensor
local function as_double(x) return nested.isReal(x) and x:double():clone() or x:clone() end

---A number that depends on all of the module's output, and the same draws at each call.
---@param module any a module or a criterion
---@param input any
---@param target any
---@return fun(): number measure
---@return any gradient of that number, for the input; the parameters hold theirs
local function objective(module, input, target)
  local random = torch.getRNGState()
  local function forward()
    torch.setRNGState(random)
    return module:forward(input, target)
  end
  local output = forward()
  if torch.isTypeOf(module, "nn.Criterion") then return forward, module:backward(input, target) end

  local generator = torch.Generator(1)
  local function draw(y) return torch.empty("double", y:size()):uniform(0.5, 1.5, generator) end
  local weights = nested.map(output, draw)
  local function measure()
    local total = 0
    nested.map(forward(), function(y, weight) total = total + torch.cmul(y:double(), weight):sum() end, weights)
    return total
  end
  return measure, module:backward(input, nested.map(weights, as_double))
end

---@param list {name: string, value: torch.Tensor, gradient: torch.Tensor}[]
---@param name string
---@param value any
---@param gradient any
local function list_tensors(list, name, value, gradient)
  if torch.isTensor(value) and nested.isReal(value) then
    list[#list + 1] = { name = name, value = value, gradient = gradient:clone() }
  end
  for _, key in ipairs(nested.isPlainTable(value) and nested.keys(value) or {}) do
    list_tensors(list, (type(key) == "string" and "%s.%s" or "%s[%d]"):format(name, key), value[key], gradient[key])
  end
end

---@param count integer
---@param most number
---@return integer[] # all places, or `most` of them
local function choose_places(count, most)
  local places, taken, generator = {}, {}, torch.Generator(count)
  while #places < math.min(count, most) do
    local place = count <= most and #places + 1 or generator:random(1, count)
    places[#places + 1], taken[place] = not taken[place] and place or nil, true
  end
  return places
end

---@param module nn.Module
---@param input any
---@param options nn.GradcheckOptions?
---@return boolean agrees
---@return string report
return function(module, input, options)
  if not core.isModule(module) then torch.fail("gradcheck takes a module, not a %s", torch.type(module)) end
  if #nested.flatten(input) == 0 then torch.fail "gradcheck needs an input: a tensor, or tables of them" end
  local given = with_defaults("nn.gradcheck", options, DEFAULTS)
  for _, name in ipairs { "step", "tolerance", "samples" } do
    local value = given[name]
    if type(value) ~= "number" or value <= 0 then torch.fail("%s must be a positive number, not %s", name, value) end
  end

  local random = torch.getRNGState()
  local _ <close> = setmetatable({}, { __close = function() torch.setRNGState(random) end })
  module = module:clone():double()
  for _, parameter in ipairs(module:namedParameters()) do -- one that views another is checked apart from it
    parameter.value:set(parameter.value:clone():contiguous())
  end
  module.gradInput = torch.Tensor()
  module:zeroGradParameters()
  input = nested.map(input, as_double)
  local measure, input_gradient = objective(module, input, nested.map(given.target or nil, as_double))
  local checked = {}
  list_tensors(checked, "input", input, input_gradient)
  for _, parameter in ipairs(module:namedParameters()) do
    local value = parameter.value
    if not value:isFrozen() then list_tensors(checked, parameter.name, value, value:grad()) end
  end

  local faults, largest, count = {}, 0, 0
  for _, item in ipairs(checked) do
    local size = item.value:nElement()
    local values, gradients, worst, fault = item.value:view(size), item.gradient:view(size), 0, nil
    for _, place in ipairs(choose_places(size, given.samples)) do
      local value, derived = values[place], gradients[place]
      values[place] = value + given.step
      local above = measure()
      values[place] = value - given.step
      local slope = (above - measure()) / (2 * given.step)
      values[place] = value
      local gap = math.abs(derived - slope) / math.max(math.abs(derived), math.abs(slope), 1e-2)
      if gap ~= gap then gap = math.huge end
      if gap > worst then
        local name = item.name .. element(item.value:size(), place - 1)
        worst, fault = gap, ("%s: backward gives %.6g, finite differences %.6g"):format(name, derived, slope)
      end
      count = count + 1
    end
    faults[#faults + 1], largest = worst > given.tolerance and fault or nil, math.max(largest, worst)
  end
  if #faults > 0 then return false, table.concat(faults, "\n") end
  return true, ("%d gradients agree with finite differences; the largest error is %.1e"):format(count, largest)
end
