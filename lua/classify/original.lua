-- The original's checkpoints, which hold the weights, the optimizer's state, the epoch and the best score.
local architecture = require "classify.architecture"
local mistake = require "nnlua.mistake"
local train = require "train"

local original = {}

---The settings that a file gives away.
---@param file train.Weights
---@return table<string, any>
function original.settings(file)
  local optimizer = file.extras.optimizer
  local first = type(optimizer) == "table" and type(optimizer.param_groups) == "table" and optimizer.param_groups[1]
  local group = type(first) == "table" and first or {}
  return { arch = architecture.guess(file), momentum = group.momentum, weight_decay = group.weight_decay }
end

---Gives a run that has just started the optimizer and the epoch that go with the weights it loaded.
---@param run train.Run
function original.resume(run)
  local file = assert(run.options.weights)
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

---The original's two lines about a checkpoint, here for one of ours.
---@param run train.Run which has been resumed
function original.logResumed(run)
  local path, loader = run.options.checkpoint.path, run.parts.loader
  run.log:info("=> loading checkpoint '%s'", path)
  run.log:info("=> loaded checkpoint '%s' (epoch %d)", path, loader:epoch() - (loader:position() == #loader and 0 or 1))
end

return original
