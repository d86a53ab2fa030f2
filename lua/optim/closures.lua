-- Torch7's optimizers, with its settings and defaults. Each takes one step on the vector x, from the loss and gradient
-- that a closure gives there. `config` holds the settings, and also what is learnt unless `state` is given.
local torch = require "torch"

---@alias optim.Closure fun(x: torch.Tensor): number, torch.Tensor
---@alias optim.Method fun(feval: optim.Closure, x: torch.Tensor, config: table?, state: table?): ...

---@class optim
---@field sgd optim.Method # A step of gradient descent, with momentum if asked.
---@field nag optim.Method # A step of Nesterov's method, which takes the gradient where the momentum leads.
---@field asgd optim.Method # A step of averaged gradient descent. Its third result is the average of x.
---@field adam optim.Method # A step of Adam.
---@field adamax optim.Method # A step of Adamax.
---@field adagrad optim.Method # A step of Adagrad.
---@field adadelta optim.Method # A step of Adadelta.
---@field rmsprop optim.Method # A step of RMSprop.
---@field rprop optim.Method # `niter` steps of Rprop, which uses only the gradient's signs.
local optim = require "optim"

local evaluate = require "optim.evaluate"

---Defines a method. Its step gets the settings over their defaults, and a function that gives the gradient at x.
---@param name string
---@param defaults table
---@param step fun(x: torch.Tensor, gradient: (fun(): torch.Tensor), s: table, state: table): any
local function method(name, defaults, step)
  local function run(feval, x, config, state)
    config = config or {}
    state = state or config
    local settings = setmetatable({}, { __index = function(_, key) return config[key] or defaults[key] end })
    local losses = {}
    local function gradient()
      local loss, g = evaluate(name, feval, x)
      losses[#losses + 1] = loss
      if (config.weightDecay or 0) ~= 0 then return torch.add(g, config.weightDecay, x) end
      return config.weightDecays and g + torch.cmul(x, config.weightDecays) or g
    end
    return x, losses, step(x, gradient, settings, state)
  end
  rawset(optim, name, run)
end

---Counts a step under Torch7's name for the count, and gives the rate, which decays with the steps before it.
---@param s table
---@param state table
---@param counter string
local function next_rate(s, state, counter)
  local done = state[counter] or 0
  state[counter] = done + 1
  return s.learningRate / (1 + done * (s.learningRateDecay or 0))
end

---Moves the running average `state[name]`, which starts at 0, towards a value.
---@param state table
---@param name string
---@param keep number
---@param value torch.Tensor
local function blend(state, name, keep, value)
  state[name] = state[name] or torch.fullLike(value, 0)
  return state[name]:mul(keep):add(1 - keep, value)
end

local function square(x) return torch.cmul(x, x) end
local function by_rates(s, g) return s.learningRates and torch.cmul(g, s.learningRates) or g end

method("sgd", { learningRate = 1e-3, momentum = 0 }, function(x, gradient, s, state)
  local dampening = s.dampening or s.momentum
  if s.nesterov and (s.momentum <= 0 or dampening ~= 0) then
    torch.fail "optim.sgd: nesterov needs a momentum, and dampening = 0"
  end
  local g = gradient()
  if s.momentum ~= 0 then
    state.dfdx = state.dfdx and state.dfdx:mul(s.momentum):add(1 - dampening, g) or g:clone()
    g = s.nesterov and torch.add(g, s.momentum, state.dfdx) or state.dfdx
  end
  x:add(-next_rate(s, state, "evalCounter"), by_rates(s, g))
end)

method("nag", { learningRate = 1e-3, momentum = 0.9 }, function(x, gradient, s, state)
  state.dfdx = state.dfdx or torch.fullLike(x, 0)
  x:add(state.dfdx:mul(s.momentum))
  local move = by_rates(s, gradient()) * -next_rate(s, state, "evalCounter")
  x:add(move)
  state.dfdx:add(move)
end)

method("asgd", { eta0 = 1e-4, lambda = 1e-4, alpha = 0.75, t0 = 1e6 }, function(x, gradient, s, state)
  local g, t = gradient(), state.t or 0
  local eta = s.eta0 / (1 + s.lambda * s.eta0 * t) ^ s.alpha
  x:mul(1 - s.lambda * eta):add(-eta, g)
  state.t = t + 1
  return blend(state, "ax", 1 - 1 / math.max(1, t - s.t0), x)
end)

method("adam", { learningRate = 1e-3, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8 }, function(x, gradient, s, state)
  local g = gradient()
  local rate = next_rate(s, state, "t") * math.sqrt(1 - s.beta2 ^ state.t) / (1 - s.beta1 ^ state.t)
  x:addcdiv(-rate, blend(state, "m", s.beta1, g), torch.sqrt(blend(state, "v", s.beta2, square(g))):add(s.epsilon))
end)

-- Torch7's epsilon of 1e-38 is a denormal float, which would be flushed to 0.
method("adamax", { learningRate = 2e-3, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-37 }, function(x, gradient, s, state)
  local g = gradient()
  local rate = next_rate(s, state, "t") / (1 - s.beta1 ^ state.t)
  state.u = (state.u or torch.fullLike(g, 0)):mul(s.beta2):cmax(torch.abs(g):add(s.epsilon))
  x:addcdiv(-rate, blend(state, "m", s.beta1, g), state.u)
end)

method("adagrad", { learningRate = 1e-3 }, function(x, gradient, s, state)
  local g = gradient()
  state.paramVariance = square(g):add(state.paramVariance or 0)
  x:addcdiv(-next_rate(s, state, "evalCounter"), g, torch.sqrt(state.paramVariance):add(1e-10))
end)

method("adadelta", { rho = 0.9, eps = 1e-6 }, function(x, gradient, s, state)
  local g = gradient()
  local delta = torch.div((state.accDelta or 0) + s.eps, blend(state, "paramVariance", s.rho, square(g)) + s.eps)
  x:csub(delta:sqrt():cmul(g))
  blend(state, "accDelta", s.rho, square(delta))
end)

method("rmsprop", { learningRate = 1e-2, alpha = 0.99, epsilon = 1e-8 }, function(x, gradient, s, state)
  local g = gradient()
  state.m = state.m or torch.fullLike(g, s.initialMean or 0)
  x:addcdiv(-s.learningRate, g, torch.sqrt(blend(state, "m", s.alpha, square(g))):add(s.epsilon))
end)

local RPROP = { stepsize = 0.1, etaplus = 1.2, etaminus = 0.5, stepsizemin = 1e-6, stepsizemax = 50, niter = 1 }

method("rprop", RPROP, function(x, gradient, s, state)
  for _ = 1, s.niter do
    local g = gradient()
    local sizes = state.stepsizes or torch.fullLike(g, s.stepsize)
    local agreement = torch.cmul(g, state.delta or 0)
    sizes = torch.where(agreement:gt(0), sizes * s.etaplus, torch.where(agreement:lt(0), sizes * s.etaminus, sizes))
    state.stepsizes, state.delta = sizes:clamp(s.stepsizemin, s.stepsizemax), torch.where(agreement:lt(0), 0, g)
    x:addcmul(-1, torch.sign(state.delta), sizes)
  end
end)
