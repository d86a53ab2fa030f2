-- The optimizer and its schedule.
local architecture = require "classify.architecture"
local optim = require "optim"

local solver = {}

local WARMUP_FACTOR = 0.01

---@param model nn.Module
---@param cfg table
---@return optim.Optimizer
function solver.optimizer(model, cfg)
  local class = optim.named(cfg.optimizer)
  local settings = { lr = cfg.lr, weightDecay = cfg.weight_decay, nesterov = cfg.nesterov or nil }
  settings.momentum = class.rule.defaults.momentum and cfg.momentum
  if cfg.head_lr_factor == 1 then return class(model, settings) end
  local is_head = architecture.headTest(cfg)
  local backbone, head = { params = {} }, { params = {}, lr = cfg.lr * cfg.head_lr_factor }
  for _, parameter in ipairs(model:namedParameters()) do
    table.insert((is_head(parameter.name) and head or backbone).params, parameter.value)
  end
  return class({ backbone, head }, settings)
end

---@param cfg table
---@return optim.Schedule # of the epochs done, with their fraction
function solver.schedule(cfg)
  local cosine = optim.schedule.cosine(cfg.epochs - cfg.warmup_epochs)
  local function decay(t)
    if cfg.schedule == "step" then return cfg.lr_gamma ^ (t // cfg.lr_step_size) end
    return t <= cfg.warmup_epochs and 1 or cosine(t - cfg.warmup_epochs)
  end
  return optim.schedule.product(optim.schedule.warmup(cfg.warmup_epochs, WARMUP_FACTOR), decay)
end

return solver
