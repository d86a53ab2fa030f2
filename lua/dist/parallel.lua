-- Data parallelism: every rank has the whole model and a share of each batch.
local Buckets = require "dist.buckets"
local core = require "nn.core"
local members = require "nn.members"
local nested = require "nn.nested"
local options = require "torch.options"
local torch = require "torch"

---@class dist.Share: data.Share
---@field communicator any

---@class dist.Parallel
---@field package modules nn.Module[] the model first
---@field package communicator any for statistics and counts
---@field package gradients any for buckets, which are under way while the other is used
---@field package given data.Share?
---@field package counted data.Share?
---@field package held integer? samples in the model's latest input
---@field package buckets dist.Buckets?
local Parallel = {}
Parallel.__index = Parallel

---Says which part of the next update the next batch is. Without this, the ranks tell one another their batches' sizes,
---and each backward is a whole update.
---@param share data.Share?
function Parallel:setShare(share) self.given = share end

---@param self dist.Parallel
---@return data.Share
local function count_share(self)
  local own, first, total = self.held or torch.fail "the model's forward must come first", 0, 0
  for place, count in ipairs(self.communicator:allgather(own)) do
    first, total = first + (place <= self.communicator:rank() and count or 0), total + count
  end
  return { first = first, own = own, held = own, total = total, update = total, last = true }
end

---This rank's part of the batch.
---@return dist.Share
function Parallel:share()
  self.counted = self.counted or not self.given and count_share(self) or nil
  local share = nested.copy(self.given or self.counted)
  share.communicator = self.communicator
  return share
end

---Gives every rank the first one's buffers. Each rank's running statistics drift their own way unless batches span the
---ranks, so call it before evaluating.
function Parallel:agreeOnBuffers()
  for _, module in ipairs(self.modules) do
    for _, member in ipairs(members.all(module)) do
      if member.kind == "buffer" then self.communicator:broadcast(member.value) end
    end
  end
end

-- The next three are called by forward and backward.

---For `forward` to call: notes the size of this rank's batch.
---@param module nn.Module
---@param input any
function Parallel:noteInput(module, input)
  local first = module == self.modules[1] and nested.flatten(input)[1]
  if first then self.held, self.counted = first:dim() > 0 and first:size(1) or 1, nil end
end

---Those that are not frozen, last first: the order of backward.
---@param modules nn.Module[]
---@return torch.Tensor[] all
---@return torch.Tensor[] others those that the model does not have
local function trainable(modules)
  local all, others, seen = {}, {}, {}
  for place, module in ipairs(modules) do
    for _, parameter in ipairs(module:namedParameters()) do
      if not (seen[parameter.value] or parameter.value:isFrozen()) then
        table.insert(all, 1, parameter.value)
        others[#others + 1], seen[parameter.value] = place > 1 and parameter.value or nil, true
      end
    end
  end
  return all, others
end

---Weights this rank's gradients so that their plain mean over the ranks is that of the update's samples.
---@param module nn.Module
---@param scale number
---@return number scale
---@return function? when_ready
function Parallel:beginBackward(module, scale)
  local share, ranks = self:share(), self.communicator:size()
  scale = scale * share.own * ranks / share.update
  if ranks == 1 or module ~= self.modules[1] or not share.last then return scale end

  local all, others = trainable(self.modules)
  local buckets = Buckets(all, self.gradients)
  for _, parameter in ipairs(others) do buckets:ready(core.identity(parameter)) end
  self.buckets = buckets
  return scale, function(identity) buckets:ready(identity) end
end

---For `backward` to call: waits for the gradients' averages.
---@param module nn.Module
function Parallel:endBackward(module)
  local buckets = module == self.modules[1] and self.buckets
  if not buckets then return end
  self.buckets = nil
  buckets:finish()
end

---@param module nn.Module
---@return table<string, string>
local function outline(module)
  local lines = {}
  for _, member in ipairs(members.all(module)) do
    local value = member.value
    local frozen = member.kind == "parameter" and value:isFrozen() and ", frozen" or ""
    lines[member.name] = member.kind == "child" and ("%s(%s)"):format(torch.type(value), value:describe() or "")
      or ("%s %s%s"):format(value:dtype(), table.concat(value:size(), "x"), frozen)
  end
  return lines
end

---Makes training data-parallel. From now on the model's `backward` leaves on every rank the gradient of the mean loss
---over all ranks' samples. All ranks start from the first one's weights, and draw different random numbers.
---@param modules nn.Module|nn.Module[] the model, and then any criterions, whose backward must come before the model's
---@param given {syncBatchNorm: boolean?, communicator: any}? whether statistics and triplet mining span the ranks
---@return dist.Parallel
return function(modules, given)
  local settings = options("dist.parallelize", given, { syncBatchNorm = false, communicator = require("dist").world })
  local world = settings.communicator
  modules = torch.isTypeOf(modules, "nn.Module") and { modules } or modules
  local self = setmetatable({ modules = modules, communicator = world, gradients = world:duplicate() }, Parallel)
  local outlines = {}
  for i, module in ipairs(modules) do outlines[i] = outline(module) end
  world:agree("the model", #outlines == 1 and outlines[1] or outlines)

  local peers = settings.syncBatchNorm and world:size() > 1 and self or nil
  for _, module in ipairs(modules) do
    for _, parameter in ipairs(module:namedParameters()) do world:broadcast(parameter.value) end
    module:apply(function(child) child.peers = peers end).parallel = self
  end
  self:agreeOnBuffers()
  if world:rank() > 0 then -- or every rank would drop the same units
    local key, counter = table.unpack(torch.getRNGState())
    torch.setRNGState(torch.Generator(key, counter, world:rank()):getRNGState())
  end
  return self
end
