-- One run of a recipe. The recipe writes the loop; the run counts its steps, records them, saves checkpoints, pauses
-- and resumes. Everything that a run writes goes through its folder and its log.
local Folder = require "train.folder"
local Log = require "train.log"
local Meter = require "train.meter"
local Progress = require "train.progress"
local checkpoint = require "train.checkpoint"
local mistake = require "nnlua.mistake"
local report = require "train.report"
local safetensors = require "torch.safetensors"
local sys = require "sys"
local torch = require "torch"
local weights = require "train.weights"

local BEST = "/best.safetensors"

---@class train.Parts everything that training changes, by name; each has the methods `state` and `loadState`
---@field model nn.Module
---@field loader data.Source
---@field [string] any

---@class train.Run
---@field options train.Options
---@field log train.Log
---@field folder train.Folder
---@field step integer steps taken, over all epochs
---@field epoch integer the first epoch that the recipe has not finished with, from 1
---@field position integer the latest batch's place in its epoch
---@field length integer batches in this epoch
---@field best number? the best score so far
---@field paused boolean whether --max-steps has ended the loops
---@field seconds train.Meter the time of a step, in this epoch and this process
---@field saved string? the latest checkpoint
---@field private parts train.Parts
---@field private classes string[]?
---@field package progress train.Progress
---@field private last_epoch integer
---@field private samples integer in the latest batch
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

---@private
---@param resumed train.Checkpoint
function Run:restore(resumed)
  if not weights.hasClasses(resumed.about, self.classes) then
    mistake.raise("the data's classes are not those of %s; to fine-tune it, give --weights", resumed.path)
  end
  for name, part in pairs(self.parts) do
    local loaded, problem = pcall(part.loadState, part, resumed.state[name])
    if not loaded then mistake.raise("cannot resume the %s in %s: %s", name, resumed.path, problem) end
    resumed.state[name] = nil -- or a second copy would stay in memory
  end
  local own = resumed.state.run
  self.step, self.epoch, self.best, self.saved = own.step, own.epoch, own.best, resumed.path
  torch.setRNGState(own.random)
  self.log:info("Resuming after step %d from %s", self.step, resumed.path)
end

---Opens the run folder, and records the settings there and in the log. `start` does this for training.
---@return string path
function Run:open()
  self.folder:saveConfig(self.options.config)
  report.settings(self.log, self.options)
  return self.folder.path
end

---Names what checkpoints must hold. If the run is being resumed, restores all of it.
---@param parts train.Parts
---@param classes string[]? the name of each label
function Run:start(parts, classes)
  if not (parts.model and parts.loader) or parts.run then error("parts need a model and a loader, and no run", 2) end
  self.parts, self.classes, self.saved_at = parts, classes, sys.clock()
  if self.options.checkpoint then self:restore(self.options.checkpoint) end
  if not sys.isFile(self:open() .. BEST) then self.best = nil end -- a run resumed in a new folder needs its own
end

---Counts the epochs that remain. After a resume, the first may have few batches left, or none.
---@param last integer
---@return fun(): integer?
function Run:epochs(last)
  self.last_epoch = last
  if self.epoch > last then self.log:notice("All %d epochs are done; a larger --epochs trains further", last) end
  local started = false
  return function()
    if self.paused then return nil end
    self.epoch, started = self.epoch + (started and 1 or 0), true
    self.seconds:reset()
    return self.epoch <= last and self.epoch or nil
  end
end

---The rest of this epoch's batches, or as many as --max-steps allows. Call `record` once for each.
---@return fun(): any, any, any, any
function Run:batches()
  local loader = self.parts.loader
  local next_batch = loader:epoch() == self.epoch and loader:batches() -- it is ahead if we resumed after the last batch
  self.position, self.length = loader:position(), #loader
  local function count(input, ...)
    if input == nil then return nil end
    self.position, self.samples = self.position + 1, input:size(1)
    return input, ...
  end
  return function()
    self.paused = self.step >= (self.options.flags.max_steps or math.huge)
    if self.paused or not next_batch then return nil end
    self.step_began = sys.clock()
    return count(next_batch())
  end
end

---@private
---@param step integer
---@param what string
function Run:stop(step, what)
  local kept = self.saved and "the last good checkpoint is " .. self.saved or "there is no checkpoint yet"
  mistake.raise("training stopped at step %d because %s; %s. A lower --lr may help", step, what, kept)
end

---The first name, in sorted order, whose tensor holds NaN or an infinity.
---@param tensors table<string, torch.Tensor>
---@return string?
local function first_not_finite(tensors)
  local first
  for name, tensor in pairs(tensors) do
    local sum = tensor:sum()
    if sum - sum ~= 0 and (not first or name < first) then first = name end
  end
  return first
end

---Stops the run unless the loss and the model's gradients are finite. Call it before the update.
---@param loss number
function Run:checkFinite(loss)
  if loss - loss ~= 0 then self:stop(self.step + 1, "the loss is " .. (loss == loss and "infinite" or "NaN")) end
  local name = first_not_finite(self.parts.model:gradients())
  if name then self:stop(self.step + 1, ("the gradient of %s is not finite"):format(name)) end
end

---Ends a step: adds its line to metrics.jsonl, shows progress, and saves a checkpoint if one is due.
---@param fields table<string, number> loss, lr and any others
function Run:record(fields)
  local seconds = sys.clock() - self.step_began
  self.step = self.step + 1
  self.seconds:add(seconds)
  fields.step, fields.epoch, fields.seconds = self.step, self.epoch, seconds
  self.folder:addMetrics(fields)

  local place = ("Epoch %d/%d, step %d/%d"):format(self.epoch, self.last_epoch, self.position, self.length)
  self.progress:step(place, self.samples, seconds, (self.last_epoch - self.epoch + 1) * self.length - self.position)
  local period = assert(checkpoint.period(self.options.config.checkpoint_every))
  if period.steps and self.step % period.steps == 0 or sys.clock() - self.saved_at >= (period.seconds or math.huge) then
    self:checkpoint()
  end
end

---Adds an evaluation to metrics.jsonl. In training, the weights with the highest `scores[key]` become best.safetensors.
---@param scores table<string, number>
---@param key string
function Run:recordScores(scores, key)
  if self.parts then
    scores.epoch, scores.after_step = self.epoch, self.step
    if scores[key] > (self.best or -math.huge) then
      self.best = scores[key]
      self:saveWeights(self.folder.path .. BEST, self.parts.model:state())
    end
  end
  self.folder:addMetrics(scores)
end

---@private
---@param path string
---@param state table<string, torch.Tensor>
function Run:saveWeights(path, state) safetensors.write(path, state, self:describe("weights")) end

---Saves a checkpoint, and model.safetensors.
---@param epoch integer? the epoch that has just ended, for a checkpoint that is kept longer
function Run:checkpoint(epoch)
  local own = { step = self.step, epoch = self.epoch, best = self.best, random = torch.getRNGState() }
  own.metric_lines = self.folder.lines
  local state = { run = own }
  for name, part in pairs(self.parts) do state[name] = part:state() end
  local name = first_not_finite(state.model)
  if name then self:stop(self.step, name .. " is not finite") end

  self.folder:sync()
  self.saved = checkpoint.save(self.folder.path, self.step, epoch, state, self:describe("checkpoint"))
  self:saveWeights(self.folder.path .. "/model.safetensors", state.model)
  self.saved_at = sys.clock()
  self.log:info("Saved %s", self.saved)
end

---Writes a model's weights for --export, with its architecture, classes and preprocessing.
---@param model nn.Module
---@param classes string[]?
function Run:export(model, classes)
  local path = self.options.flags.export
  self.classes = classes
  sys.makeFolder(sys.parent(path))
  self:saveWeights(path, model:state())
  self.log:info("Exported %s", path)
end

---Ends the run. After training, saves a checkpoint and says how to go on from it.
function Run:finish()
  if self.parts then
    self:checkpoint()
    self.parts.loader:close()
    report.ending(self)
  end
  self.log:close()
  self.folder:close()
end

---@param options train.Options
---@return train.Run
return function(options)
  local log = Log(options.recipe.logger)
  local self = setmetatable({ options = options, log = log, folder = Folder(options, log) }, Run)
  self.step, self.epoch, self.paused, self.seconds, self.progress = 0, 1, false, Meter(), Progress(log)
  report.opening(log, options)
  return self
end
