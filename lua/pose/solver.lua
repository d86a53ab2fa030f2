-- The optimizer and its schedule. The original multiplies the loss by a scale and never divides it out, and its
-- settings depend on that. They are converted here, so that true gradients give the same updates.
local counted = require "sys.counted"
local optim = require "optim"

local solver = {}

---The keys that one ending in _NP replaces on many devices.
solver.BY_DEVICES = { "max_epoch_train", "optimizer", "train_type", "group_params", "lr_steps" }

local MOMENTUM, EPSILON, BASE_SHARE, WARMUP_FROM = 0.9, 1e-8, 1 / 4, 1 / 3
local STAGES, CPM, VGG = 1, 2, 3 -- the groups of parameters
local CLIPS = { [0] = "clipValue", [1] = "clipNorm" }

---The settings for the number of devices: `lr`, `loss_scale` and those in BY_DEVICES are replaced.
---@param cfg table
---@return table plan
function solver.plan(cfg)
  local plan = setmetatable({ lr = cfg.lr * cfg.devices }, { __index = cfg })
  if cfg.devices == 1 then return plan end
  for _, name in ipairs(solver.BY_DEVICES) do plan[name] = cfg[name .. "_NP"] end
  plan.loss_scale = cfg.loss_scale / 2
  return plan
end

---@param plan table
---@return table settings of the optimizer, for true gradients
local function converted(plan)
  local scale = plan.loss_scale
  local settings = plan.optimizer == "Adam" and { lr = plan.lr, eps = EPSILON / scale }
    or { lr = plan.lr * scale, momentum = MOMENTUM }
  local clip = plan.train_type == "clip_grad" and CLIPS[plan.GRADIENT_CLIP_TYPE]
  if clip then settings[clip] = plan.GRADIENT_CLIP_VALUE / scale end
  return settings
end

---@param model pose.OpenPose
---@param plan table
---@return optim.Optimizer
function solver.optimizer(model, plan)
  local groups = { { params = {} }, { params = {} }, { params = {} } }
  for _, parameter in ipairs(model:namedParameters()) do
    local group = parameter.name:find("^base%.vgg_base%.") and VGG or parameter.name:find("^base%.") and CPM or STAGES
    table.insert(groups[group].params, parameter.value)
  end
  return (plan.optimizer == "Adam" and optim.Adam or optim.SGD)(groups, converted(plan))
end

---For the log.
---@param plan table
---@return string
function solver.describe(plan)
  local settings = converted(plan)
  local clip = settings.clipNorm and (", each tensor's norm clipped at %g"):format(settings.clipNorm)
    or settings.clipValue and (", each element clipped at %g"):format(settings.clipValue)
  return ("The settings for %s, with the loss scale of %g divided out: %s at rate %g%s%s"):format(
    counted(plan.devices, "device"), plan.loss_scale, plan.optimizer, settings.lr,
    settings.eps and (", epsilon %g"):format(settings.eps) or "", clip or "")
end

---@param plan table
---@param length integer steps in an epoch
---@return optim.Schedule # of the steps done
function solver.schedule(plan, length)
  if plan.lr_type == "cosine" then
    local warmup = plan.warmup_epoch * length
    local rise = optim.schedule.warmup(warmup, WARMUP_FROM)
    local fall = optim.schedule.cosine(plan.max_epoch_train * length - warmup)
    return function(done) return done < warmup and rise(done) or fall(done - warmup) end
  end
  local cuts = {}
  for step in plan.lr_steps:gmatch("%d+") do cuts[#cuts + 1] = tonumber(step) // plan.devices end
  return optim.schedule.steps(cuts, plan.lr_gamma)
end

---Sets what changes from step to step, beside the schedule. A frozen VGG has rate 0, so its moments still gather.
---@param optimizer optim.Optimizer
---@param plan table
---@param done integer steps
function solver.prepare(optimizer, plan, done)
  local groups = optimizer.groups
  if plan.group_params then
    groups[CPM].lr = groups[STAGES].lr * BASE_SHARE
    groups[VGG].lr = done < plan.freeze_steps // plan.devices and 0 or groups[CPM].lr
  end
  for _, group in ipairs(plan.optimizer == "Adam" and groups or {}) do
    -- MindSpore adds epsilon before it corrects the second moment's bias, and PyTorch after.
    group.eps = EPSILON / plan.loss_scale / math.sqrt(1 - group.beta2 ^ (done + 1))
  end
end

return solver
