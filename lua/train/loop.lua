-- The methods of a run that a recipe's training loop calls: they count epochs and updates, and record each step.
local dist = require "dist"
local interrupt = require "nnlua.interrupt"
local profile = require "train.profile"
local sys = require "sys"

---@class train.Run
---@field step integer updates made, over all epochs
---@field epoch integer the first epoch that the recipe has not finished with, from 1
---@field last_epoch integer
---@field position integer the latest update's place in its epoch
---@field length integer updates in this epoch
---@field paused boolean whether --max-steps has ended the loops, or the run has been told to stop
---@field seconds train.Meter the time of a step, in this epoch and this process
---@field waits train.Meter how much of that went on waiting for batches
---@field samples integer in the latest update, over all ranks
---@field loss_scale number for `criterion:backward` in this update; 1 without --loss-scale
---@field private share data.Share of the latest batch
---@field private measured table<string, number> this rank's part of the update's means
---@field private means table<string, number>?
---@field private overdue boolean whether it is time for a checkpoint, by the first rank's clock
---@field private waited number in this update
---@field private step_began number
local Run = {}

---From here until the update, the run can be stopped and saved as it is now. A profiled run saves nothing.
---@private
---@param after_updates boolean?
function Run:allowStop(after_updates)
  if not self.profiled then self.saver:allowStop(after_updates) end
end

---Makes a run that has just started go on from where another program stopped. Its steps still count from 0.
---@param done integer epochs
---@param best number? the score to beat
function Run:skipEpochs(done, best)
  self.epoch, self.best = done + 1, best
  self.parts.loader:loadState { epoch = self.epoch, position = 0 }
end

---Counts the epochs that remain. After a resume, the first may have few batches left, or none.
---@param last integer
---@return fun(): integer?
function Run:epochs(last)
  if self.profiled then last = math.max(last, self.epoch + 1) end -- a finished run can still be profiled
  self.last_epoch = last
  if self.epoch > last then self.log:notice("All %d epochs are done; a larger --epochs trains further", last) end
  local started = false
  return function()
    if self.paused then return nil end
    self.epoch, started = self.epoch + (started and 1 or 0), true
    self:allowStop()
    self.seconds:reset()
    self.waits:reset()
    return self.epoch <= last and self.epoch or nil
  end
end

---Whether something that is done every `period` epochs is due in this one. It always is in the last.
---@param period integer 0 for only the last
---@return boolean
function Run:isDue(period) return self.epoch == self.last_epoch or period > 0 and self.epoch % period == 0 end

---The batches of one update.
---@private
---@param next_batch function
---@return fun(): any, any, any, any
function Run:batches(next_batch)
  local ended, asked = false, 0
  local function hand_out(...)
    self.share = self.parts.loader:share() or error("the loader's sampler must come from run:divide", 0)
    if self.share.total == 0 then return hand_out(next_batch()) end
    ended, self.samples, self.waited = self.share.last, self.share.update, self.waited + sys.clock() - asked
    self.parallel:setShare(self.share)
    return ...
  end
  return function()
    asked = sys.clock()
    if not ended then return hand_out(next_batch()) end
  end
end

---The rest of this epoch's updates, or as many as --max-steps allows. Each is an iterator over this rank's batches for
---it. After those call `reduce`, `update` and `record`.
---@return fun(): function?
function Run:updates()
  local loader, parts = self.parts.loader, self.batching.division.parts
  local next_batch = loader:epoch() == self.epoch and loader:batches() -- it is ahead if we resumed after the last batch
  self.position, self.length = loader:position() // parts, self.batching:updates(loader)
  return function()
    self.paused = self.step >= (self.profiled or self.options.flags.max_steps or math.huge)
    if self.paused then return nil end
    if self.profiled and not (next_batch and self.position < self.length) then -- nothing may come between its steps
      loader:loadState { epoch = loader:epoch(), position = 0 }
      next_batch, self.position, self.length = loader:batches(), 0, self.batching:updates(loader)
    end
    if next_batch and self.position < self.length then
      self:allowStop()
      if self.step + 1 == self.profiled then profile.begin() end
      self.position, self.step_began, self.measured, self.means = self.position + 1, sys.clock(), {}, nil
      self.waited, self.loss_scale = 0, self.guard:begin()
      return self:batches(next_batch)
    end
    interrupt.hold(true)
    if next_batch and next_batch() then error("the loop over an update's batches must run to its end", 2) end
    self.parallel:agreeOnBuffers() -- so that all ranks evaluate the same model
    self:allowStop(true)
    return nil
  end
end

---Notes the means over the latest batch of the loss and of anything else worth recording.
---@param means table<string, number>
function Run:measure(means)
  local weight = self.share.own / self.share.update
  for name, mean in pairs(means) do self.measured[name] = (self.measured[name] or 0) + mean * weight end
end

---What was measured, as means over all the update's samples on all ranks. Without --loss-scale it stops the run
---unless the loss and the gradients are finite, so call it once they are final, and before changing the weights.
---@return table<string, number>
function Run:reduce()
  local all = dist.world:allreduce { means = self.measured, overdue = self.saver:isOverdue() and 1 or 0 }
  self.means, self.overdue = all.means, all.overdue > 0
  local fault = self.guard:check(all.means.loss or 0)
  interrupt.hold(true)
  if fault then dist.world:onFirst(self.fail, self, self.step + 1, fault) end
  return all.means
end

---Steps the optimizers. With --loss-scale it divides the scale out, and after an overflow steps none on any rank.
---@param ... optim.Optimizer? all of them; a nil is passed over
---@return boolean updated
function Run:update(...)
  local updated, fault = self.guard:update(self.step + 1, ...)
  if fault then dist.world:onFirst(self.fail, self, self.step + 1, fault) end
  return updated
end

---How many updates remain, if later epochs are as long as this one.
---@return integer? # nil before the first epoch
function Run:stepsLeft()
  return self.length and math.max(0, (self.last_epoch - self.epoch + 1) * self.length - self.position)
end

---Ends a step: adds its line to metrics.jsonl, shows progress, and saves a checkpoint if one is due.
---@param fields table<string, number> lr, and anything else beside what was measured
function Run:record(fields)
  for name, mean in pairs(self.means or error("run:reduce must come before run:record", 2)) do fields[name] = mean end
  self.guard:describe(fields)
  self.bad_files:describe(fields)
  local seconds = sys.clock() - self.step_began
  self.step = self.step + 1
  self.seconds:add(seconds)
  self.waits:add(self.waited)
  if self.step == self.profiled then profile.finish(self.options.flags.profile, self.log) end
  if self.profiled then return end
  fields.step, fields.epoch, fields.seconds = self.step, self.epoch, seconds
  if self.folder then self.folder:addMetrics(fields) end
  if self.monitor then self.monitor:addStep(fields, self.waited) end

  local place = ("Epoch %d/%d, step %d/%d"):format(self.epoch, self.last_epoch, self.position, self.length)
  self.progress:step(place, self.share.update, seconds, assert(self:stepsLeft()))
  if self.overdue or self.saver:isDue() then self:checkpoint() end
end

return Run
