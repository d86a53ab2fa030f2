-- Saves a run: its checkpoints and weights, and its latest mark when it is told to stop. Every rank makes the same
-- calls, except for that last, which the first rank does alone, wherever the others are.
local Mark = require "train.mark"
local checkpoint = require "train.checkpoint"
local dist = require "dist"
local finite = require "train.finite"
local interrupt = require "nnlua.interrupt"
local mistake = require "nnlua.mistake"
local resume = require "train.resume"
local safetensors = require "torch.safetensors"
local sys = require "sys"
local times = require "train.times"
local torch = require "torch"

local BEST = "/best.safetensors"

---@class train.Saver
---@field package run train.Run
---@field package period {steps: integer?, seconds: number?}
---@field package saved_at number
---@field package averages table<string, any> the parts that hold other weights for the model
---@field package latest train.Mark? on the first rank
---@field package written table? the `run` of the latest checkpoint that this process has written
---@field package lines integer? of metrics.jsonl when the epoch's updates ended, until the next epoch begins
local Saver = {}
Saver.__index = Saver

---Whether it is time for a checkpoint by the first rank's clock. The others always say no.
---@return boolean
function Saver:isOverdue()
  return self.run.folder ~= nil and sys.clock() - self.saved_at >= (self.period.seconds or math.huge)
end

---Whether --checkpoint-every counts steps, and asks for one after this step.
---@return boolean
function Saver:isDue() return self.period.steps ~= nil and self.run.step % self.period.steps == 0 end

---A run that resumes after an epoch's last update does all that follows it again, so the lines of that are left out.
---@package
function Saver:mark()
  local run, whole = self.run, {}
  local state = resume.state(run)
  if not run.folder then return end
  state.run.metric_lines = self.lines or run.folder.lines
  for name in pairs(self.lines and self.averages or {}) do -- an evaluation exchanges these with the model's
    whole.model, whole[name] = true, true
  end
  self.latest = Mark(state, run.parts, whole)
end

---Marks a point from which the run can be resumed, and lets a stop through until `interrupt.hold`.
---@param after_updates boolean? the epoch has had its last update, and what follows may be an evaluation
function Saver:allowStop(after_updates)
  interrupt.hold(true)
  self.lines = after_updates and self.run.folder and self.run.folder.lines or nil
  self:mark()
  interrupt.hold(false)
end

---@package
---@param name string
---@param weights table<string, torch.Tensor>
function Saver:writeWeights(name, weights)
  safetensors.write(self.run.path .. name, weights, self.run:describe("weights"))
end

---Writes the latest mark as a checkpoint, and its weights.
---@package
---@param epoch integer?
---@return string path
function Saver:write(epoch)
  local run = self.run
  local state, kept = assert(self.latest).state, run:setting "keep_checkpoint_max"
  local fault = finite.checkAll(state.model)
  if fault then run:fail(state.run.step, fault) end
  run.folder:sync()
  run.saved = checkpoint.save(run.path, state.run.step, epoch, state, run:describe("checkpoint"), kept)
  self:writeWeights("/model.safetensors", state.model)
  for name, part in pairs(self.averages) do
    self:writeWeights(("/%s.safetensors"):format(name), state[name].weights or part:weights())
  end
  self.written = state.run
  return run.saved
end

---Saves the run as it is now. A stop waits for it.
---@param epoch integer? the epoch that has just ended, for a checkpoint that is kept longer
function Saver:checkpoint(epoch)
  local run, was_held = self.run, interrupt.hold(true)
  self:mark()
  run.saved = dist.world:onFirst(self.write, self, epoch)
  self.saved_at = sys.clock()
  run.log:info("Saved %s", run.saved)
  interrupt.hold(was_held)
end

---Saves the latest mark, once a stop has unwound the recipe, unless a checkpoint has got as far.
---@param cause string
function Saver:saveMark(cause)
  local run, mark = self.run, assert(self.latest)
  local place, written = mark.state.run, self.written
  if written and written.step == place.step and written.metric_lines == place.metric_lines then return end
  local changed = mark:findChanged()
  if changed then
    mistake.raise("stopped by %s, but cannot save: the recipe changed the part '%s' outside an update; %s",
      cause, changed, run:describeSaved())
  end
  run.log:info("Saved %s", self:write())
end

---Keeps the weights if their score is the highest so far. On the first rank.
---@param score number
---@param weights table<string, torch.Tensor>? the model's by default
function Saver:keepBest(score, weights)
  local run = self.run
  if score > (run.best or -math.huge) then
    self:writeWeights(BEST, weights or run.parts.model:state())
    run.best = score
  end
end

---@param run train.Run whose folder is open
---@return train.Saver
return function(run)
  local period, averages = assert(times.period(run.options.config.checkpoint_every)), {}
  for name, part in pairs(run.parts) do
    if not torch.isTypeOf(part, "nn.Module") and part.weights then averages[name] = part end
  end
  local origin = run.saved and sys.parent(run.saved)
  if origin ~= run.path and not sys.isFile(run.path .. BEST) then run.best = nil end -- a new folder needs its own
  return setmetatable({ run = run, period = period, saved_at = sys.clock(), averages = averages }, Saver)
end
