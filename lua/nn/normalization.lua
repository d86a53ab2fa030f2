-- Batch and instance normalisation.
local core = require "nn.core"
local define = require "nn.define"
local torch = require "torch"

---@param self nn.Module
---@param channels integer
---@param affine boolean
local function add_affine(self, channels, affine)
  self.channels = define.count("channels", channels)
  if affine then self.weight, self.bias = torch.ones(channels), torch.zeros(channels) end
end

---Over N x C, or any input whose second dimension is the channels.
---@class nn.BatchNormalization: nn.Module
local BatchNorm = define.class "BatchNormalization"

---@param channels integer
---@param options (number|{eps: number?, momentum: number?, affine: boolean?})? or Torch7's eps, momentum and affine
---@param momentum number?
---@param affine boolean?
function BatchNorm:__init(channels, options, momentum, affine)
  if type(options) ~= "table" then options = { eps = options, momentum = momentum, affine = affine } end
  options = define.options(torch.type(self), options, { eps = 1e-5, momentum = 0.1, affine = true })
  self.eps, self.momentum = options.eps, options.momentum
  add_affine(self, channels, options.affine)
  self.running_mean, self.running_var = torch.zeros(channels), torch.ones(channels)
  self.num_batches_tracked = torch.tensor(0, "long")
end

function BatchNorm:reset()
  for name, value in pairs { weight = 1, bias = 0, running_mean = 0, running_var = 1, num_batches_tracked = 0 } do
    if self[name] then self[name]:fill(value) end
  end
end

function BatchNorm:updateOutput(input)
  local own = core.fields(self) -- a plain table, which is quicker to read
  return core.batchNorm(input, own.weight, own.bias, own.eps, own.train, own.momentum,
    own.running_mean, own.running_var, own.num_batches_tracked, own.peers and self:syncedShare())
end

function BatchNorm:describe() return tostring(self.channels) end

---Batch normalisation of N x C x H x W, with statistics for each channel.
---@class nn.SpatialBatchNormalization: nn.BatchNormalization
local SpatialBatchNorm = define.class("SpatialBatchNormalization", "BatchNormalization")

function SpatialBatchNorm:updateOutput(input)
  if torch.isTensor(input) and input:dim() ~= 4 then
    torch.fail("expected a batch of images, NxCxHxW, but got size " .. table.concat(input:size(), "x"))
  end
  return BatchNorm.updateOutput(self, input)
end

---Each channel of each sample by its own statistics, in training and in evaluation.
---@class nn.SpatialInstanceNormalization: nn.Module
local InstanceNorm = define.class "SpatialInstanceNormalization"

---@param channels integer
---@param options {eps: number?, affine: boolean?}? as in PyTorch, it has no weight and bias unless `affine`
function InstanceNorm:__init(channels, options)
  options = define.options(torch.type(self), options, { eps = 1e-5, affine = false })
  self.eps = options.eps
  add_affine(self, channels, options.affine)
end

function InstanceNorm:updateOutput(input) return core.instanceNorm(input, self.weight, self.bias, self.eps) end

InstanceNorm.describe, InstanceNorm.reset = BatchNorm.describe, BatchNorm.reset
