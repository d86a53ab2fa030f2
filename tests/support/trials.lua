-- What the tests of whole models share; tests/oracle/trials.py is the other side.
local nested = require "nn.nested"
local torch = require "torch"

local trials = {}

-- The doubles that tests/oracle/philox.py gives for the same arguments.
function trials.uniform(seed, size, low, high)
  torch.manualSeed(seed)
  return torch.empty("double", size):uniform(low or -1, high or 1)
end

-- A variant such as "resnet50/8" has an eighth of the channels. Returns its name and width.
function trials.split(variant)
  local name, divisor = variant:match "^(.-)/(%d+)$"
  return name or variant, 1 / tonumber(divisor or 1)
end

-- Calls `build` with random fills cut short after `sample` elements, as they take nearly all of a large model's time.
function trials.partlyFilled(sample, build, ...)
  local methods = require("torch.core").methods
  local whole = { uniform = methods.uniform, normal = methods.normal }
  for name, fill in pairs(whole) do
    methods[name] = function(tensor, ...)
      if sample > 0 then fill(trials.firstElements(tensor, sample), ...) end
      return tensor
    end
  end
  local _ <close> = setmetatable({}, {
    __close = function() methods.uniform, methods.normal = whole.uniform, whole.normal end,
  })
  return build(...)
end

function trials.firstElements(tensor, count) return tensor:view(-1):narrow(1, 1, math.min(count, tensor:nElement())) end

function trials.parameterCount(module)
  local total = 0
  for _, parameter in ipairs(module:namedParameters()) do total = total + parameter.value:nElement() end
  return total
end

-- The bounds of a tensor's starting values.
function trials.range(name, tensor)
  if tensor:dim() > 1 then
    local bound = (3 / tensor[1]:nElement()) ^ 0.5
    return -bound, bound
  end
  if name:find "bn3.weight" then return 0.1, 0.3 end
  if name:find "weight$" or name:find "var$" then return 0.5, 1.5 end
  return -0.2, 0.2
end

-- The model that `build` returns, in `dtype` and with the weights that PyTorch's side starts from.
function trials.start(dtype, build, ...)
  local model = trials.partlyFilled(0, build, ...):type(dtype)
  local state = model:state()
  for seed, name in ipairs(nested.keys(state)) do
    local tensor = state[name]
    if tensor:dtype() ~= "long" then tensor:copy(trials.uniform(seed, tensor:size(), trials.range(name, tensor))) end
  end
  return model
end

-- A table of results, and a function that adds a flat double copy of a tensor to it.
function trials.results()
  local results = {}
  return results, function(name, tensor) results[name] = tensor:reshape(tensor:nElement()):double() end
end

return trials
