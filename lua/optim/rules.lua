-- The update rules, with PyTorch's formulas and defaults. SGD and Adam are fused kernels; the rest are tensor ops.
local core = require "optim.core"
local torch = require "torch"

---@class optim.Rule
---@field defaults table
---@field tensors string[] the names of what it keeps for each parameter
---@field update optim.Update

---It takes x's gradient times `factor`, and then clamped to within `bound` of 0.
---@alias optim.Update fun(optimizer: optim.Optimizer, slot: integer, x: torch.Tensor, lr: number, settings: table,
---  factor: number, bound: number)

---@type table<string, optim.Rule>
local rules = {}

---Gradient descent. Settings: lr (1e-3), momentum, dampening, weightDecay (0), nesterov (false).
---@class optim.SGD: optim.Optimizer

---Adam. Settings: lr (1e-3), beta1 (0.9), beta2 (0.999), eps (1e-8), weightDecay (0).
---@class optim.Adam: optim.Optimizer

---Adam with decoupled weight decay. Its settings are Adam's, with weightDecay 1e-2.
---@class optim.AdamW: optim.Optimizer

---RMSprop. Settings: lr (1e-2), alpha (0.99), eps (1e-8), momentum, weightDecay (0).
---@class optim.RMSprop: optim.Optimizer

---Adagrad. Settings: lr (1e-2), eps (1e-10), weightDecay (0).
---@class optim.Adagrad: optim.Optimizer

---Adadelta. Settings: lr (1), rho (0.9), eps (1e-6), weightDecay (0).
---@class optim.Adadelta: optim.Optimizer

---Adam with the infinity norm. Its settings are Adam's, with lr 2e-3.
---@class optim.Adamax: optim.Optimizer

---Adam with Nesterov momentum. Its settings are Adam's, with lr 2e-3, and momentumDecay (4e-3).
---@class optim.NAdam: optim.Optimizer

---Rectified Adam. Its settings are Adam's.
---@class optim.RAdam: optim.Optimizer

---The steps of averaged SGD. Settings: lr (1e-2), lambda (1e-4), alpha (0.75), weightDecay (0).
---@class optim.ASGD: optim.Optimizer

---Resilient backpropagation. Settings: lr (1e-2), shrink (0.5), grow (1.2), smallest (1e-6), largest (50).
---@class optim.Rprop: optim.Optimizer

local MOMENTS = { "exp_avg", "exp_avg_sq" }

rules.SGD = {
  defaults = { lr = 1e-3, weightDecay = 0, momentum = 0, dampening = 0, nesterov = false },
  tensors = { "momentum_buffer" },
  update = function(optimizer, slot, x, lr, s, factor, bound)
    core.sgd(optimizer, slot, x, lr, s.weightDecay, s.momentum, s.dampening, s.nesterov, factor, bound)
  end,
}

---@param decay number
---@param decoupled boolean
---@return optim.Rule
local function adam(decay, decoupled)
  return {
    defaults = { lr = 1e-3, weightDecay = decay, beta1 = 0.9, beta2 = 0.999, eps = 1e-8 },
    tensors = MOMENTS,
    update = function(optimizer, slot, x, lr, s, factor, bound)
      core.adam(optimizer, slot, x, lr, s.weightDecay, s.beta1, s.beta2, s.eps, decoupled, factor, bound)
    end,
  }
end

rules.Adam, rules.AdamW = adam(0, false), adam(1e-2, true)

---A rule in Lua. Its formula gets the clipped gradient with weight decay added, the step from 1, and its tensors.
---@param defaults table
---@param tensors string[]
---@param formula fun(x: torch.Tensor, g: torch.Tensor, lr: number, step: integer, s: table, ...: torch.Tensor)
---@return optim.Rule
local function rule(defaults, tensors, formula)
  defaults.weightDecay = 0
  local function update(optimizer, slot, x, lr, settings, factor, bound)
    local kept = {}
    for index = 1, #tensors do
      kept[index] = core.tensor(optimizer, slot, index, x)
    end
    local step = core.steps(optimizer, slot, core.steps(optimizer, slot) + 1)
    local gradient = x:grad() * factor
    if bound < math.huge then gradient:clamp(-bound, bound) end
    formula(x, gradient:add(settings.weightDecay, x), lr, step, settings, table.unpack(kept))
  end
  return { defaults = defaults, tensors = tensors, update = update }
end

---@param average torch.Tensor
---@param keep number
---@param value torch.Tensor
local function blend(average, keep, value) return average:mul(keep):add(1 - keep, value) end

---@param x torch.Tensor
local function square(x) return torch.cmul(x, x) end

rules.RMSprop = rule({ lr = 1e-2, alpha = 0.99, eps = 1e-8, momentum = 0 }, { "square_avg", "momentum_buffer" },
  function(x, g, lr, _, s, squares, velocity)
    x:add(-lr, velocity:mul(s.momentum):addcdiv(g, torch.sqrt(blend(squares, s.alpha, square(g))):add(s.eps)))
  end)

rules.Adagrad = rule({ lr = 1e-2, eps = 1e-10 }, { "sum" }, function(x, g, lr, _, s, sum)
  x:addcdiv(-lr, g, torch.sqrt(sum:add(square(g))):add(s.eps))
end)

rules.Adadelta = rule({ lr = 1, rho = 0.9, eps = 1e-6 }, { "square_avg", "acc_delta" },
  function(x, g, lr, _, s, squares, deltas)
    local delta = (deltas + s.eps):cdiv(blend(squares, s.rho, square(g)) + s.eps):sqrt():cmul(g)
    blend(deltas, s.rho, square(delta))
    x:add(-lr, delta)
  end)

rules.Adamax = rule({ lr = 2e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8 }, { "exp_avg", "exp_inf" },
  function(x, g, lr, step, s, mean, largest)
    largest:mul(s.beta2):cmax(torch.abs(g):add(s.eps))
    x:addcdiv(-lr / (1 - s.beta1 ^ step), blend(mean, s.beta1, g), largest)
  end)

rules.NAdam = rule({ lr = 2e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, momentumDecay = 4e-3 }, MOMENTS,
  function(x, g, lr, step, s, mean, squares)
    local function mu(t) return s.beta1 * (1 - 0.5 * 0.96 ^ (t * s.momentumDecay)) end
    local product = 1
    for t = 1, math.min(step, 1000) do -- by then it is too small to change 1 - product
      product = product * mu(t)
    end
    local divisor = (blend(squares, s.beta2, square(g)) / (1 - s.beta2 ^ step)):sqrt():add(s.eps)
    x:addcdiv(-lr * (1 - mu(step)) / (1 - product), g, divisor)
    x:addcdiv(-lr * mu(step + 1) / (1 - product * mu(step + 1)), blend(mean, s.beta1, g), divisor)
  end)

rules.RAdam = rule({ lr = 1e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8 }, MOMENTS,
  function(x, g, lr, step, s, mean, squares)
    local limit, correction = 2 / (1 - s.beta2) - 1, 1 - s.beta2 ^ step
    local length = limit - 2 * step * s.beta2 ^ step / correction
    local direction = blend(mean, s.beta1, g) / (1 - s.beta1 ^ step)
    local deviation = torch.sqrt(blend(squares, s.beta2, square(g)))
    if length > 5 then
      local rectifier = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
      direction:mul(math.sqrt(rectifier * correction)):cdiv(deviation:add(s.eps))
    end
    x:add(-lr, direction)
  end)

-- PyTorch also keeps an average of the weights, which it never puts in the model.
rules.ASGD = rule({ lr = 1e-2, lambda = 1e-4, alpha = 0.75 }, {}, function(x, g, lr, step, s)
  local eta = lr / (1 + s.lambda * lr * (step - 1)) ^ s.alpha
  x:mul(1 - s.lambda * eta):add(-eta, g)
end)

rules.Rprop = rule({ lr = 1e-2, shrink = 0.5, grow = 1.2, smallest = 1e-6, largest = 50 }, { "prev", "step_size" },
  function(x, g, lr, step, s, previous, sizes)
    local agreement = torch.cmul(g, previous)
    if step == 1 then sizes:fill(lr) end
    sizes:copy(torch.where(agreement:gt(0), sizes * s.grow, torch.where(agreement:lt(0), sizes * s.shrink, sizes)))
    x:addcmul(-1, torch.sign(previous:copy(g):maskedFill(agreement:lt(0), 0)), sizes:clamp(s.smallest, s.largest))
  end)

for _, each in pairs(rules) do
  each.defaults.clipNorm, each.defaults.clipValue, each.defaults.clipGlobalNorm = 0, 0, 0
end

return rules
