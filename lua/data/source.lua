-- What all loaders share: counting epochs and batches, and saving and restoring that count.
local latest = require "data.latest"
local mistake = require "nnlua.mistake"

---@class data.LoaderState
---@field epoch integer from 1
---@field position integer batches handed out in it

---A kind of loader adds `length`, `fetch` and `shareOf`, and `discard` if it works ahead. `#loader` is this
---epoch's length.
---@class data.Source
---@field protected current data.LoaderState
---@field protected length fun(self: data.Source, epoch: integer): integer
---@field protected fetch fun(self: data.Source, epoch: integer, number: integer): any
---@field protected shareOf fun(self: data.Source, epoch: integer, number: integer): data.Share?
---@operator len: integer
local Source = {}

---The epoch, from 1. It moves on when a loop over `batches` comes to its end.
---@return integer
function Source:epoch() return self.current.epoch end

---How many of this epoch's batches have been handed out.
---@return integer
function Source:position() return self.current.position end

---Which piece of an update the latest batch is, if it came through a ShareSampler.
---@return data.Share?
function Source:share()
  return self.current.position > 0 and self:shareOf(self.current.epoch, self.current.position) or nil
end

---What the samples of the latest batch are called, such as their files. A loader without samples gives nil.
---@return string[]?
function Source:names() end -- luacheck: no self

---Its epoch and place, for a checkpoint.
---@return data.LoaderState
function Source:state() return { epoch = self.current.epoch, position = self.current.position } end

---Continues from where a loader with the same samples, sampler and seed was.
---@param state data.LoaderState
function Source:loadState(state)
  if type(state) ~= "table" then error("expected a loader's state, got " .. type(state), 2) end
  local epoch, position = math.tointeger(state.epoch or false), math.tointeger(state.position or false)
  if not (epoch and position and epoch >= 1 and position >= 0) then
    mistake.raise("a loader cannot continue from epoch %s, batch %s", state.epoch, state.position)
  elseif position > self:length(epoch) then
    mistake.raise("the loader cannot continue after batch %d of epoch %d, which has only %d: "
      .. "the data or the batch size has changed", position, epoch, self:length(epoch))
  else
    self:discard()
    self.current = { epoch = epoch, position = position }
  end
end

---Iterates over the rest of the epoch. After a `break` or an error, the next loop starts at the first batch that was
---not handed out.
---@return fun(): any, any, any, any
function Source:batches()
  local ended = false
  local advance ---@type function
  local function hand_out(current, ...)
    current.position = current.position + 1
    if select("#", ...) == 0 then return advance() end -- all its samples were left out
    if latest.wanted then latest.batch, latest.names = { ... }, self:names() end
    return ...
  end
  function advance()
    local current = self.current
    if ended then return nil end
    if current.position < self:length(current.epoch) then
      return hand_out(current, self:fetch(current.epoch, current.position + 1))
    end
    ended, self.current = true, { epoch = current.epoch + 1, position = 0 }
    return nil
  end
  return advance
end

---Forgets batches that were begun ahead.
---@protected
function Source.discard(_) end

---Frees the loader's threads and memory. It keeps its place, and starts them again if it is used again.
function Source:close() self:discard() end

function Source:__len() return self:length(self.current.epoch) end

function Source:__close() self:close() end

---A new kind of loader.
---@param name string
---@return table class
return function(name)
  local class = { __name = name }
  for key, method in pairs(Source) do class[key] = method end
  class.__index = class
  return class
end
