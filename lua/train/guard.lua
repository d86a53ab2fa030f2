-- Keeps what is not finite from reaching the weights. With a loss scale such an update is skipped; without one, the
-- run must stop.
local Gradients = require "optim.gradients"
local Scaler = require "optim.scaler"
local dist = require "dist"
local finite = require "train.finite"
local mistake = require "nnlua.mistake"

local MOST_SKIPPED = 32 -- in a row; a dynamic scale falls from its largest to its smallest in 24

---@class train.Guard
---@field scaler optim.Scaler?
---@field private log train.Log
---@field private modules nn.Module[]
---@field private prefixes string[] of each module's parameters' names
---@field private gradients optim.Gradients? this update's, once they have been checked
---@field private scale number this update's
---@field private updated boolean? nil until the update has been made or skipped
local Guard = {}
Guard.__index = Guard

---Starts an update.
---@return number scale of its loss
function Guard:begin()
  self.gradients, self.updated, self.scale = nil, nil, self.scaler and self.scaler.scale or 1
  for _, module in ipairs(self.scaler and self.modules or {}) do self.scaler:keepStatistics(module) end
  return self.scale
end

---@private
---@return string?
function Guard:findFault()
  for i, module in ipairs(self.modules) do
    local fault = finite.checkGradients(module, self.gradients, self.prefixes[i])
    if fault then return fault end
  end
  return nil
end

---Every rank calls it after backward, and gets the same answer.
---@param loss number over all ranks
---@return string? fault why the run must stop
function Guard:check(loss)
  local fault = finite.checkLoss(loss)
  self.gradients = Gradients(self.scale)
  if self.scaler then
    if fault then self.scaler:skip() end
    return nil
  end
  for _, found in ipairs(dist.world:allgather(fault or self:findFault() or "")) do
    if found ~= "" then return found end
  end
  return nil
end

---Steps the optimizers, unless the update has overflowed.
---@param step integer
---@param ... optim.Optimizer?
---@return boolean updated
---@return string? fault why the run must stop
function Guard:update(step, ...)
  if not self.gradients or self.updated ~= nil then
    error("run:update comes once after run:reduce, with all the optimizers", 3)
  end
  local scaler = self.scaler
  if not scaler then
    for i = 1, select("#", ...) do
      local optimizer = select(i, ...)
      if optimizer then optimizer:step(self.gradients) end
    end
  end
  self.updated = not scaler or scaler:step(...)
  if not scaler or self.updated then return true end
  local change = scaler.scale < self.scale and "falls to" or "stays at"
  self.log:notice("Step %d overflowed and is skipped; the loss scale %s %.10g", step, change, scaler.scale)
  if scaler.skipped < MOST_SKIPPED then return false end
  return false, ("%d steps in a row overflowed, the last at a loss scale of %.10g"):format(scaler.skipped, self.scale)
end

---Adds what became of the update to its line of metrics.
---@param fields table<string, any>
function Guard:describe(fields)
  if not self.scaler then return end
  if self.updated == nil then mistake.raise("--loss-scale needs a recipe that updates its weights with run:update") end
  fields.loss_scale, fields.skipped = self.scale, not self.updated or nil
end

---@param setting string of --loss-scale
---@param modules nn.Module[]
---@param prefixes string[] of each module's parameters' names, for messages
---@param log train.Log
---@return train.Guard
return function(setting, modules, prefixes, log)
  local scaler = setting ~= "off" and Scaler(tonumber(setting) or "dynamic") or nil
  return setmetatable({ scaler = scaler, modules = modules, prefixes = prefixes, log = log }, Guard)
end
