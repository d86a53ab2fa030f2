-- The original's checkpoints: 0-<epoch>_<step>.ckpt, with the optimizer's state beside the weights.
local adopt = require "train.adopt"
local foreign = require "train.foreign"
local torch = require "torch"

local original = {}

local FEATURES = 128 -- channels of conv4_4_CPM at full width

---Its optimizers' tensors: our name for each, and the power of the loss scale in it.
local SLOTS = {
  Adam = { moment1 = { "exp_avg", 1 }, moment2 = { "exp_avg_sq", 2 } },
  Momentum = { moments = { "momentum_buffer", 1 } },
}

---The architecture that a file's tensors give away.
---@param file train.Weights
---@return table<string, any>
function original.settings(file)
  local found = {}
  for name, tensor in pairs(file.state) do
    local stage = math.tointeger(tonumber(name:match("%f[%w]stage_(%d+)%.") or ""))
    if stage then found.stages = math.max(stage, found.stages or 1) end
    if name:find("vgg_base%..*running_mean$") then found.vgg_with_bn = true end
    if name:find("conv4_4_CPM%.bias$") then found.width = tensor:nElement() / FEATURES end
  end
  return found
end

---@param file train.Weights
---@param slots table
---@param scale number
---@return table<string, table> # what the optimizer kept for each parameter, for true gradients
local function kept_by_name(file, slots, scale)
  local kept = {}
  for key, tensor in pairs(file.extras) do
    local prefix, name = key:match("^([^.]*)%.(.*)")
    if slots[prefix] then
      name = foreign.plainName(name, file.format)
      kept[name] = kept[name] or {}
      kept[name][slots[prefix][1]] = tensor:div(scale ^ slots[prefix][2])
    end
  end
  return kept
end

---@param file train.Weights
---@param length integer steps in an epoch
---@return integer? steps done
local function steps_done(file, length)
  local counter, epoch, step = file.extras.global_step, file.path:match("%-(%d+)_(%d+)%.ckpt$")
  local done = torch.isTensor(counter) and counter:sum() or tonumber(counter or "")
    or epoch and (tonumber(epoch) - 1) * length + tonumber(step)
  return done and done >= 0 and math.tointeger(done) or nil
end

---Gives a run that has just started the optimizer's state and the step that go with the weights it loaded.
---@param run train.Run
---@param plan table
---@param length integer steps in an epoch
function original.resume(run, plan, length)
  local file, optimizer = assert(run.options.weights), run.parts.optimizer
  local done, kept = steps_done(file, length), kept_by_name(file, SLOTS[plan.optimizer], plan.loss_scale)
  file.extras = {}
  if not done then return run.log:notice("%s does not say its step, so training starts at the first", file.path) end

  for _, slot in pairs(kept) do slot.step = done end
  adopt.slots(optimizer, run.parts.model, file.path, function(name) return kept[name] end)
  if not next(kept) then run.log:notice("%s has no state for %s, which starts afresh", file.path, plan.optimizer) end

  run.step, run.epoch = done, done // length + 1
  run.parts.loader:loadState { epoch = run.epoch, position = done % length * run.batching.division.parts }
  run.log:info("Resuming after step %d from %s", done, file.path)
end

return original
