-- Loss scaling. Backward runs on the loss times `scale`, which keeps small gradients from vanishing, and the update
-- divides it out. An update that has overflowed is skipped.
local Gradients = require "optim.gradients"
local dist = require "dist"
local members = require "nn.members"
local options = require "torch.options"
local torch = require "torch"

local SMALLEST, LARGEST = 1.0, 2.0 ^ 24 -- that a dynamic scale moves to

---A loss scale, which keeps small 16-bit gradients from vanishing and skips updates that overflow.
---@class optim.Scaler
---@field scale number for the next update's `criterion:backward`
---@field dynamic boolean
---@field skipped integer updates in a row, up to the latest
---@field package clean integer updates since the last overflow or doubling
---@field package interval integer
---@field package communicator any
---@field package kept table<torch.Tensor, torch.Tensor> a copy of each buffer from before this update
---@field package forced boolean
local Scaler = {}
Scaler.__index = Scaler

---Call it before an update's first forward. If the update is skipped, the module's running statistics go back to this.
---@param module nn.Module
function Scaler:keepStatistics(module)
  for _, member in ipairs(members.all(module)) do
    if member.kind == "buffer" then self.kept[member.value] = member.value:clone() end
  end
end

---Makes the next `step` an overflow, on every rank.
function Scaler:skip() self.forced = true end

---@param number number
local function is_finite(number) return number - number == 0 end

---@param self optim.Scaler
---@param optimizers optim.Optimizer[]
---@param gradients optim.Gradients
---@return boolean
local function overflowed_here(self, optimizers, gradients)
  for _, optimizer in ipairs(optimizers) do
    if not is_finite(optimizer:gradientNorm(gradients)) then return true end
  end
  for buffer, before in pairs(self.kept) do -- an infinite variance can leave the gradients finite
    if not is_finite(buffer:sum()) and is_finite(before:sum()) then return true end
  end
  return self.forced
end

---@param self optim.Scaler
---@param overflowed boolean
local function adapt(self, overflowed)
  self.skipped, self.clean = overflowed and self.skipped + 1 or 0, overflowed and 0 or self.clean + 1
  if not self.dynamic then return end
  if overflowed and self.scale / 2 >= SMALLEST then self.scale = self.scale / 2 end
  if self.clean < self.interval then return end
  self.clean = 0
  if self.scale * 2 <= LARGEST then self.scale = self.scale * 2 end
end

---@param ... optim.Optimizer?
---@return optim.Optimizer[]
local function list_optimizers(...)
  local list = {}
  for i = 1, select("#", ...) do
    local item = select(i, ...)
    if item and not torch.isTypeOf(item, "optim.Optimizer") then
      torch.fail("a scaler's step takes optimizers, not a " .. torch.type(item))
    end
    list[#list + 1] = item or nil
  end
  return #list > 0 and list or torch.fail "a scaler's step needs an optimizer"
end

---Steps all the optimizers on their unscaled gradients, or none if any has overflowed on any rank. Every rank calls it.
---@param ... optim.Optimizer? all of this update's; a nil is passed over
---@return boolean updated
function Scaler:step(...)
  local optimizers, gradients = list_optimizers(...), Gradients(self.scale)
  local overflowed = self.communicator:allreduce(overflowed_here(self, optimizers, gradients) and 1 or 0) > 0
  if overflowed then
    for buffer, before in pairs(self.kept) do buffer:copy(before) end
  else
    for _, optimizer in ipairs(optimizers) do optimizer:step(gradients) end
  end
  self.kept, self.forced = {}, false
  adapt(self, overflowed)
  return not overflowed
end

---What a checkpoint needs of it.
---@return {dynamic: boolean, scale: number, clean: integer, skipped: integer}
function Scaler:state()
  return { dynamic = self.dynamic, scale = self.scale, clean = self.clean, skipped = self.skipped }
end

---The saved scale is taken only if both scalers are dynamic: a fixed one is a setting.
---@param state {dynamic: boolean, scale: number, clean: integer, skipped: integer}
function Scaler:loadState(state)
  if self.dynamic ~= state.dynamic or not self.dynamic and self.scale ~= state.scale then return end
  self.scale, self.clean, self.skipped = state.scale, state.clean, state.skipped
end

function Scaler:__tostring()
  return ("optim.Scaler(%s %.10g)"):format(self.dynamic and "dynamic" or "fixed", self.scale)
end

---@param scale ("dynamic"|number)? "dynamic"
---@param given {initial: number?, interval: integer?, communicator: any}? where a dynamic scale starts, and after how
---many clean updates it doubles
---@return optim.Scaler
return function(scale, given)
  local settings = options("optim.Scaler", given, { initial = 2 ^ 16, interval = 2000, communicator = dist.world })
  local dynamic = scale == nil or scale == "dynamic"
  if dynamic then scale = settings.initial end
  if type(scale) ~= "number" or not (scale >= 2 ^ -24 and scale <= 2 ^ 64) then
    torch.fail("optim.Scaler: a scale is 'dynamic' or a number from 2^-24 to 2^64, not %s", scale)
  end
  if math.type(settings.interval) == nil or settings.interval < 1 then
    torch.fail("optim.Scaler: interval cannot be %s", settings.interval)
  end
  local self = { scale = scale + 0.0, dynamic = dynamic, skipped = 0, clean = 0, kept = {}, forced = false }
  self.interval, self.communicator = settings.interval, settings.communicator
  return setmetatable(self, Scaler)
end
