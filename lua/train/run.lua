-- One run of a recipe. The recipe writes the loop; the run counts its steps, records them, saves checkpoints, pauses
-- and resumes. Every rank makes the same calls, and only the first has a folder to write to and a log that speaks.
local Batching = require "train.batching"
local Folder = require "train.folder"
local Guard = require "train.guard"
local Log = require "train.log"
local Meter = require "train.meter"
local Monitor = require "train.monitor"
local Progress = require "train.progress"
local checkpoint = require "train.checkpoint"
local detect_anomaly = require "train.anomaly"
local dist = require "dist"
local export = require "train.export"
local finite = require "train.finite"
local inference = require "train.inference"
local mistake = require "nnlua.mistake"
local nested = require "nn.nested"
local preview = require "train.preview"
local profile = require "train.profile"
local report = require "train.report"
local resume = require "train.resume"
local safetensors = require "torch.safetensors"
local sys = require "sys"
local torch = require "torch"

local BEST = "/best.safetensors"
local WARM_STEPS = 5 -- before the one that is profiled

---@class train.Parts everything that training changes, by name; each has the methods `state` and `loadState`. One
---that has the method `weights` holds other weights for the model, which are also saved as <name>.safetensors
---@field model nn.Module
---@field loader data.Source
---@field [string] any

---@class train.Run
---@field options train.Options
---@field log train.Log
---@field folder train.Folder? on the first rank
---@field path string of the folder, once it is open
---@field batching train.Batching
---@field parts train.Parts
---@field classes string[]?
---@field step integer updates made, over all epochs
---@field epoch integer the first epoch that the recipe has not finished with, from 1
---@field position integer the latest update's place in its epoch
---@field length integer updates in this epoch
---@field best number? the best score so far
---@field paused boolean whether --max-steps has ended the loops
---@field seconds train.Meter the time of a step, in this epoch and this process
---@field waits train.Meter how much of that went on waiting for batches
---@field samples integer in the latest update, over all ranks
---@field saved string? the latest checkpoint
---@field loss_scale number for `criterion:backward` in this update; 1 without --loss-scale
---@field failure string? what `finish` raises, if some of the work could not be done
---@field bad_files {count: integer, [integer]: string}? how many there were, and the first few
---@field guard train.Guard
---@field last_epoch integer
---@field package monitor train.Monitor? on the first rank
---@field package progress train.Progress
---@field private parallel dist.Parallel
---@field private share data.Share of the latest batch
---@field private measured table<string, number> this rank's part of the update's means
---@field private means table<string, number>?
---@field private overdue boolean whether it is time for a checkpoint, by the first rank's clock
---@field private profiled integer? the step that --profile records, and the run's last
---@field private waited number in this update
---@field private step_began number
---@field private saved_at number
local Run = {}
Run.__index = Run

---@private
---@param kind "checkpoint"|"weights"
---@return train.About
function Run:describe(kind)
  local options = self.options
  local settings = options.schema:flatten(options.config, kind == "weights" and "carried" or nil)
  local data = options.recipe.aliases.data
  if settings[data] then settings[data] = sys.absolute(settings[data]) end -- to resume from any folder
  return checkpoint.describe(kind, options.recipe.name, self.classes, settings)
end

---The value of the key that a common flag stands for.
---@param name string such as "workers"
---@return any
function Run:setting(name)
  local options = self.options
  return options.schema:flatten(options.config)[options.recipe.aliases[name] or name]
end

---Has the first rank write the demo's dataset into the run folder.
---@param write fun(folder: string)
---@return string folder
function Run:demoFolder(write)
  return dist.world:onFirst(function()
    local folder = self.folder:open() .. "/demo-data"
    write(folder)
    return folder
  end)
end

Run.infer = inference
Run.preview = preview

---Opens the run folder, and records the settings there and in the log. `start` does this for training.
---@return string path
function Run:open()
  self.path = dist.world:onFirst(function()
    self.folder:saveConfig(self.options.config)
    report.settings(self.log, self.options)
    return self.folder.path
  end)
  return self.path
end

---Works out the size of an update, and this rank's shares of it. The loader's sampler must go through the result.
---@param grain data.Grain? what one rank's batch must be, for its statistics and mining to work alone
---@return train.Batching
function Run:divide(grain)
  self.batching = Batching(self.options, grain or { unit = 1, least = 1 })
  self.log:info("%s", self.batching:describe())
  return self.batching
end

---Names what checkpoints must hold, and restores all of it if the run is being resumed. The modules among the parts
---become data-parallel, and the model follows --amp and --recompute.
---@param parts train.Parts
---@param classes string[]? the name of each label
function Run:start(parts, classes)
  if not (parts.model and parts.loader) or parts.run then error("parts need a model and a loader, and no run", 2) end
  if not self.batching then error("the loader's sampler must come from run:divide", 2) end
  if self.options.flags.preview then mistake.raise("--preview needs a recipe that calls run:preview") end
  self.parts, self.classes, self.saved_at = parts, classes, sys.clock()
  if self.options.config.amp ~= "off" then parts.model:autocast(self.options.config.amp) end
  if self.options.config.recompute then parts.model:recompute() end
  local modules, prefixes = { parts.model }, { "" }
  for _, name in ipairs(nested.keys(parts)) do
    if name ~= "model" and torch.isTypeOf(parts[name], "nn.Module") then
      modules[#modules + 1], prefixes[#modules + 1] = parts[name], name .. "."
    end
  end
  self.guard = Guard(self.options.config.loss_scaling, modules, prefixes, self.log)
  self.parallel = dist.parallelize(modules, { syncBatchNorm = self.options.config.sync_bn })
  if self.options.checkpoint then resume.restore(self, self.options.checkpoint) end
  local flags = self.options.flags
  self.profiled = flags.profile and math.min(self.step + WARM_STEPS + 1, flags.max_steps or math.maxinteger)
  if self.profiled and self.profiled <= self.step then
    mistake.raise("--profile needs a step to record, and --max-steps %d leaves none", flags.max_steps)
  end
  dist.world:agree("the data", { classes = classes, batches = #parts.loader, step = self.step })
  local has_best, origin = sys.isFile(self:open() .. BEST), self.saved and sys.parent(self.saved)
  if not has_best and origin ~= self.path then self.best = nil end -- a run resumed in a new folder needs its own
  if not self.profiled then dist.world:onFirst(function() self.monitor:begin() end) end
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
    self.seconds:reset()
    self.waits:reset()
    return self.epoch <= last and self.epoch or nil
  end
end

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
  self.position, self.length = loader:position() // parts, #loader // parts
  return function()
    self.paused = self.step >= (self.profiled or self.options.flags.max_steps or math.huge)
    if self.paused then return nil end
    if self.profiled and not (next_batch and self.position < self.length) then -- nothing may come between its steps
      loader:loadState { epoch = loader:epoch(), position = 0 }
      next_batch, self.position, self.length = loader:batches(), 0, #loader // parts
    end
    if next_batch and self.position < self.length then
      if self.step + 1 == self.profiled then profile.begin() end
      self.position, self.step_began, self.measured, self.means = self.position + 1, sys.clock(), {}, nil
      self.waited, self.loss_scale = 0, self.guard:begin()
      return self:batches(next_batch)
    end
    if next_batch and next_batch() then error("the loop over an update's batches must run to its end", 2) end
    self.parallel:agreeOnBuffers() -- so that all ranks evaluate the same model
    return nil
  end
end

---Notes the means over the latest batch of the loss and of anything else worth recording.
---@param means table<string, number>
function Run:measure(means)
  local weight = self.share.own / self.share.update
  for name, mean in pairs(means) do self.measured[name] = (self.measured[name] or 0) + mean * weight end
end

---On the first rank, which must have written its report before another ends the job.
---@private
---@param step integer
---@param what string
function Run:stop(step, what)
  local kept = self.saved and "the last good checkpoint is " .. self.saved or "there is no checkpoint yet"
  local advice = "A lower --lr may help, and --detect-anomaly finds the op"
  local problem = ("training stopped at step %d because %s; %s. %s"):format(step, what, kept, advice)
  self.monitor:close(problem)
  mistake.raise("%s", problem)
end

---What was measured, as means over all the update's samples on all ranks. Without --loss-scale it stops the run
---unless the loss and the gradients are finite, so call it once they are final, and before changing the weights.
---@return table<string, number>
function Run:reduce()
  local seconds = assert(checkpoint.period(self.options.config.checkpoint_every)).seconds or math.huge
  local overdue = self.folder and sys.clock() - self.saved_at >= seconds
  local all = dist.world:allreduce { means = self.measured, overdue = overdue and 1 or 0 }
  self.means, self.overdue = all.means, all.overdue > 0
  local fault = self.guard:check(all.means.loss or 0)
  if fault then dist.world:onFirst(self.stop, self, self.step + 1, fault) end
  return all.means
end

---Steps the optimizers. With --loss-scale it divides the scale out, and after an overflow steps none on any rank.
---@param ... optim.Optimizer? all of them; a nil is passed over
---@return boolean updated
function Run:update(...)
  local updated, fault = self.guard:update(self.step + 1, ...)
  if fault then dist.world:onFirst(self.stop, self, self.step + 1, fault) end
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
  local steps = assert(checkpoint.period(self.options.config.checkpoint_every)).steps
  if self.overdue or steps and self.step % steps == 0 then self:checkpoint() end
end

---Adds an evaluation to metrics.jsonl. In training, the weights with the highest `scores[key]` become best.safetensors.
---@param scores table<string, number>
---@param key string
---@param scored table<string, torch.Tensor>? those weights, if they are not the model's own
function Run:recordScores(scores, key, scored)
  dist.world:onFirst(function()
    if self.parts then
      scores.epoch, scores.after_step = self.epoch, self.step
      if scores[key] > (self.best or -math.huge) then
        self.best = scores[key]
        self:saveWeights(self.path .. BEST, scored or self.parts.model:state())
      end
    end
    self.folder:addMetrics(scores)
    self.monitor:addScores(scores)
  end)
end

---Replaces the pictures in the report, from the next `recordScores` on. Only the first rank calls `draw`.
---@param draw fun(): report.Figure[]
function Run:show(draw)
  dist.world:onFirst(function() self.monitor:show(draw) end)
end

---@private
---@param path string
---@param state table<string, torch.Tensor>
function Run:saveWeights(path, state) safetensors.write(path, state, self:describe("weights")) end

---Saves a checkpoint, and model.safetensors.
---@param epoch integer? the epoch that has just ended, for a checkpoint that is kept longer
function Run:checkpoint(epoch)
  local state = resume.state(self)
  self.saved = dist.world:onFirst(function()
    local fault = finite.checkAll(state.model)
    if fault then self:stop(self.step, fault) end
    self.folder:sync()
    local kept = self:setting "keep_checkpoint_max"
    local path = checkpoint.save(self.path, self.step, epoch, state, self:describe("checkpoint"), kept)
    self:saveWeights(self.path .. "/model.safetensors", state.model)
    for name, part in pairs(self.parts) do
      local others = not torch.isTypeOf(part, "nn.Module") and part.weights
      if others then self:saveWeights(("%s/%s.safetensors"):format(self.path, name), others(part)) end
    end
    return path
  end)
  self.saved_at = sys.clock()
  self.log:info("Saved %s", self.saved)
end

---@class train.Signature what ONNX needs to know of a model
---@field shape integer[] of one input, without the batch
---@field convention table<string, any>? how an image becomes that input, for the file's metadata
---@field outputs string[]? their names
---@field freeSize boolean? whether the height and width may vary

---Writes a model for --export, with its architecture, classes and preprocessing.
---@param model nn.Module
---@param classes string[]?
---@param signature train.Signature?
function Run:export(model, classes, signature)
  local path = self.options.flags.export
  self.classes = classes
  dist.world:onFirst(function()
    local about, given = self:describe("weights"), signature or {}
    local is_onnx = path:lower():find("%.onnx$")
    if is_onnx and not signature then mistake.raise("cannot export to %s: the recipe gives no input shape", path) end
    about.input = is_onnx and given.convention or nil
    local shape = { 1, table.unpack(given.shape or {}) }
    export.write(path, model, about, shape, { outputs = given.outputs, freeSize = given.freeSize })
  end)
  self.log:info("Exported %s", path)
end

---Ends the run. After training, saves a checkpoint and says how to go on from it.
function Run:finish()
  if self.parts then
    if not self.profiled then self:checkpoint() end
    self.parts.loader:close()
    if not self.profiled then report.ending(self) end
  end
  if self.monitor then self.monitor:close() end
  self.log:close()
  if self.folder then self.folder:close() end
  if self.failure then mistake.raise("%s", self.failure) end
end

---With `local run <close>`, the report tells of any error that ends the recipe.
---@param problem any
function Run:__close(problem)
  if problem and self.monitor then self.monitor:close(tostring(problem):match "[^\n]*") end
end

---One run of a recipe. The recipe writes the loop; the run counts its steps, records them, saves checkpoints, pauses
---and resumes.
---@param options train.Options
---@return train.Run
return function(options)
  local is_first = dist.world:rank() == 0
  local log = Log(options.recipe.logger, not is_first)
  local self = setmetatable({ options = options, log = log, folder = is_first and Folder(options, log) or nil }, Run)
  self.step, self.epoch, self.paused, self.seconds, self.progress = 0, 1, false, Meter(), Progress(log)
  self.waits, self.monitor = Meter(), is_first and Monitor(self) or nil
  detect_anomaly(self)
  report.opening(log, options)
  return self
end
