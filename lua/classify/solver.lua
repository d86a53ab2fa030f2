-- The optimizer and its schedule, and where in them a run begins.
local architecture = require "classify.architecture"
local mistake = require "nnlua.mistake"
local optim = require "optim"
local train = require "train"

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

---Goes on from a checkpoint that the original wrote.
---@param run train.Run
---@param file train.Weights
local function adopt(run, file)
  local done, best = math.tointeger(file.extras.epoch or false), file.extras.best_prec1 or file.extras.best_acc1
  if not done or done < 0 then
    mistake.raise("%s has no epoch, so it cannot be resumed; to start from weights, give --weights", file.path)
  end
  if file.extras.optimizer then
    local from = { saved = file.extras.optimizer, names = train.adopt.parameterNames(file), path = file.path }
    train.adopt.optimizer(run.parts.optimizer, run.parts.model, from, run.log)
    file.extras.optimizer = nil -- or a second copy would stay in memory
  else
    run.log:notice("%s has no optimizer, which starts afresh", file.path)
  end
  run:skipEpochs(done, type(best) == "number" and best or nil)
  if run.best then run.log:info("best.safetensors waits for a Prec@1 above the checkpoint's best, %.3f", run.best) end
end

---Moves a run that has just started to --start-epoch, or to where the original stopped.
---@param run train.Run
function solver.begin(run)
  local options = run.options
  if options.checkpoint then
    run.log:info("=> loading checkpoint '%s'", options.checkpoint.path)
    local loader = run.parts.loader
    local done = loader:epoch() - (loader:position() == #loader and 0 or 1)
    run.log:info("=> loaded checkpoint '%s' (epoch %d)", options.checkpoint.path, done)
  elseif options.adopted then
    adopt(run, options.weights)
  else
    run:skipEpochs(options.config.start_epoch)
  end
end

return solver
