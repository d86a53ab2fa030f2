-- The network's optimizer and its schedule.
local Loss = require "reid.loss"
local optim = require "optim"

local solver = {}

---@param model nn.Module
---@param cfg table
---@return optim.Optimizer
function solver.optimizer(model, cfg)
  local settings, uses_logits = cfg.SOLVER, Loss.terms(cfg).identity
  local others = { params = {}, lr = settings.BASE_LR, weightDecay = settings.WEIGHT_DECAY }
  local biases = { params = {}, lr = others.lr * settings.BIAS_LR_FACTOR, weightDecay = settings.WEIGHT_DECAY_BIAS }
  for _, parameter in ipairs(model:namedParameters()) do
    -- PyTorch does not even decay what no loss reaches.
    if uses_logits or parameter.name:find("^base%.") then
      table.insert((parameter.name:find("bias") and biases or others).params, parameter.value)
    end
  end
  local momentum = settings.OPTIMIZER_NAME == "SGD" and settings.MOMENTUM or nil
  return optim.named(settings.OPTIMIZER_NAME)({ others, biases }, { lr = settings.BASE_LR, momentum = momentum })
end

---@param cfg table
---@return fun(epoch: integer): number factor of the rate, in an epoch counted from 1
function solver.schedule(cfg)
  local settings, schedule = cfg.SOLVER, optim.schedule
  return schedule.product(
    schedule.warmup(settings.WARMUP_ITERS, settings.WARMUP_FACTOR, settings.WARMUP_METHOD),
    schedule.steps(settings.STEPS, settings.GAMMA)
  )
end

return solver
