-- Measurements of the classifiers; tests/oracle/classifiers.py is the other side.
local models = require "models"
local nested = require "nn.nested"
local nn = require "nn"
local optim = require "optim"
local torch = require "torch"
local trials = require "tests.support.trials"

local classifiers = {}

local CLASSES = 5

local function published_options(name, width, classes)
  local options = models.describe(name).pretrained_options
  options.width, options.classes = width, classes
  return options
end

-- The recorded answers of one kind, as an array of {the rest of the key, tensor}.
function classifiers.recorded(kind)
  local answers, found = torch.load "tests/oracle/classifiers.safetensors", {}
  for _, key in ipairs(nested.keys(answers)) do
    local rest = key:match("^" .. kind .. " (.*)")
    if rest then found[#found + 1] = { rest, answers[key] } end
  end
  assert(#found > 0, kind)
  return found
end

-- Steps of SGD from reproducible weights, with dropout on. Returns flat double tensors by name.
function classifiers.trial(variant, dtype, size, steps)
  local name, width = trials.split(variant)
  local model = trials.start(dtype, models.classifier, name, published_options(name, width, CLASSES))
  local weights = { 1, table.unpack(models.describe(name).aux_weights) }
  local criterion = nn.CrossEntropyCriterion()
  local optimizer = optim.SGD(model, { lr = 1e-3, momentum = 0.9, weightDecay = 1e-4 })
  local before = nested.map(model:state(), function(tensor) return tensor:clone() end)
  local images = trials.uniform(20000, size, -2, 2):to(dtype)
  local results, keep = trials.results()
  local losses = {}
  keep("outputs/evaluated", model:evaluate():forward(images))
  model:training().gradInput = nil
  for step = 1, steps do
    local labels = torch.range(step, step + size[1] - 1):long():remainder(CLASSES):add(1)
    torch.manualSeed(40000 + step)
    local output, gradients = model:forward(images), {}
    for place, logits in ipairs(#weights > 1 and output or { output }) do
      losses[#losses + 1] = criterion(logits, labels)
      gradients[place] = criterion:backward(logits, labels) * weights[place]
      if step == 1 then keep("outputs/" .. place, logits) end
    end
    optimizer:zeroGradParameters()
    model:backward(images, #weights > 1 and gradients or gradients[1])
    for key, gradient in pairs(step == 1 and model:gradients() or {}) do keep("gradients/" .. key, gradient) end
    optimizer:step()
  end
  for key, tensor in pairs(model:state()) do keep("steps/" .. key, tensor - before[key]) end
  keep("losses/all", torch.DoubleTensor(losses))
  keep("evaluation/logits", model:evaluate():forward(images))
  return results
end

-- Repeats a recorded trial, whose case reads "resnet18/8, 4x3x40x24, steps 3", or only its first `steps`.
function classifiers.repeatTrial(case, dtype, steps)
  local variant, sides, recorded_steps = case:match "(%S+), (%S+), steps (%d+)"
  local size = {}
  for side in sides:gmatch "%d+" do size[#size + 1] = tonumber(side) end
  return classifiers.trial(variant, dtype, size, steps or tonumber(recorded_steps))
end

-- The count of parameters, and a checksum of the keys and shapes.
function classifiers.layout(model)
  local state, lines = model:state(), {}
  for i, key in ipairs(nested.keys(state)) do lines[i] = key .. " " .. table.concat(state[key]:size(), "x") end
  return { trials.parameterCount(model), require("sys.core").crc32(table.concat(lines, "\n")) }
end

-- Checks that the first `sample` elements of each parameter could come from the distribution that gave PyTorch's
-- moments. The limits are five deviations; the ratio of the last two moments tells uniform from normal.
function classifiers.assertStart(moments, model, sample)
  local parameters = model:namedParameters()
  table.sort(parameters, function(a, b) return a.name < b.name end)
  assert(#parameters == moments:size(1))
  for i, row in ipairs(moments:totable()) do
    local x, mean, magnitude, spread = trials.firstElements(parameters[i].value, sample), table.unpack(row)
    local root = math.sqrt(x:nElement())
    local own_spread = x:norm() / root
    local agrees = x:min() == mean and x:max() == mean
    if mean ~= spread then
      agrees = math.abs(x:mean() - mean) < 7 * spread / root
        and math.abs(math.log(own_spread / spread)) < 5 / root
        and math.abs(torch.abs(x):mean() / own_spread - magnitude / spread) < 1.5 / root
    end
    assert(agrees, parameters[i].name .. " does not start as PyTorch's does")
  end
end

-- Checks a model's start against `folder`/given, loads `folder`/state strictly, and gives its logits.
function classifiers.examine(name, folder, sample)
  local given = torch.load(folder .. "/given")
  local model = trials.partlyFilled(sample, models.classifier, name, published_options(name)):evaluate()
  classifiers.assertStart(given.moments, model, sample)
  model:loadState(torch.load(folder .. "/state"))
  local side = models.describe(name).smallest
  return {
    layout = torch.LongTensor(classifiers.layout(model)),
    logits = model:forward(given.images),
    side = torch.LongTensor { side },
    smallest = model:forward(given.images:narrow(3, 1, side):narrow(4, 1, side)),
  }
end

return classifiers
