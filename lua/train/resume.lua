-- What a checkpoint holds of a run, and how a run takes it back, on the same number of ranks or another.
local dist = require "dist"
local mistake = require "nnlua.mistake"
local torch = require "torch"
local weights = require "train.weights"

local resume = {}

---The state of every part, and under `run` the run's own. All ranks must call it.
---@param run train.Run
---@return table
function resume.state(run)
  local state = {
    run = {
      step = run.step,
      epoch = run.epoch,
      best = run.best,
      random = dist.world:allgather(torch.getRNGState()),
      ranks = dist.world:size(),
      global_batch = run.batching.size,
      listed = run.batching.listed,
      scaler = run.guard.scaler and run.guard.scaler:state(),
      bad_files = run.bad_files:state(),
      held_out = run.held_out,
    },
  }
  for name, part in pairs(run.parts) do state[name] = part:state() end
  state.loader.position = state.loader.position // run.batching.division.parts -- in updates, however they are cut
  return state
end

---@param run train.Run
---@param saved table the `run` of a checkpoint
local function restore_random(run, saved)
  local rank, first = dist.world:rank(), saved.random[1]
  torch.setRNGState(saved.random[rank + 1] or torch.Generator(first[1], first[2], rank):getRNGState())
  if saved.ranks ~= dist.world:size() then
    run.log:notice("The run goes on with %d ranks in place of %d, so not bit for bit", dist.world:size(), saved.ranks)
  end
end

---With another batch size or other images, the checkpoint's epoch may be shorter than the part of it that is done.
---@param run train.Run
---@param saved table the `run` of a checkpoint
---@param place data.LoaderState
local function fit_to_epoch(run, saved, place)
  local loader, size, listed = run.parts.loader, run.batching.size, run.batching.listed
  local has_other_data = saved.listed and listed and saved.listed ~= listed
  if saved.global_batch ~= size then
    local change = "The global batch changes from %d to %d. The epoch keeps its count of updates, not of samples"
    run.log:notice(change, saved.global_batch, size)
  elseif not has_other_data then
    return
  end
  if has_other_data then
    run.log:notice("The data has %d samples in place of %d, so the run goes on in another order", listed, saved.listed)
  end
  loader:loadState { epoch = place.epoch, position = 0 }
  place.position = math.min(place.position, #loader)
end

---@param run train.Run
---@param resumed train.Checkpoint
function resume.restore(run, resumed)
  if not weights.hasClasses(resumed.about, run.classes) then
    mistake.raise("the data's classes are not those of %s; to fine-tune it, give --weights", resumed.path)
  end
  local saved, place = resumed.state.run, resumed.state.loader
  place.position = place.position * run.batching.division.parts
  fit_to_epoch(run, saved, place)
  local names = { "model" } -- first, as a part that is new in this run may start from it
  for name in pairs(run.parts) do names[#names + 1] = name ~= "model" and name or nil end
  for _, name in ipairs(names) do
    local part = run.parts[name]
    local loaded, problem = pcall(part.loadState, part, resumed.state[name])
    if not loaded then mistake.raise("cannot resume the %s in %s: %s", name, resumed.path, problem) end
    resumed.state[name] = nil -- or a second copy would stay in memory
  end
  run.step, run.epoch, run.best, run.saved = saved.step, saved.epoch, saved.best, resumed.path
  if run.guard.scaler and saved.scaler then run.guard.scaler:loadState(saved.scaler) end
  run.bad_files:loadState(saved.bad_files)
  restore_random(run, saved)
  run.log:info("Resuming after step %d from %s", run.step, resumed.path)
end

return resume
