-- The optimizer and its schedule.
local optim = require "optim"

local solver = {}

---Two groups: the backbone, and the layers that score and fuse.
---@param model edges.RCF
---@param cfg table
---@return optim.Optimizer
function solver.optimizer(model, cfg)
  local backbone, head, in_backbone = model:backbone(), {}, {}
  for _, parameter in ipairs(backbone:namedParameters()) do in_backbone[parameter.value] = true end
  for _, parameter in ipairs(model:namedParameters()) do
    head[#head + 1] = not in_backbone[parameter.value] and parameter.value or nil
  end
  local groups = { { params = backbone }, { params = head, lr = cfg.lr * cfg.head_lr_factor } }
  local momentum = cfg.optimizer == "SGD" and cfg.momentum or nil
  return optim.named(cfg.optimizer)(groups, { lr = cfg.lr, momentum = momentum, weightDecay = cfg.weight_decay })
end

---@param cfg table
---@param steps integer in the whole run
---@return fun(done: integer): number factor of the rate, after so many steps
function solver.schedule(cfg, steps)
  local schedule = optim.schedule
  return schedule.product(schedule.warmup(cfg.warmup, 1 / (cfg.warmup + 1)), schedule.polynomial(steps, cfg.power))
end

return solver
