-- The less common layers that have weights.
local core = require "nn.core"
local define = require "nn.define"
local nn = require "nn.namespace"
local torch = require "torch"

---@param tensor torch.Tensor
---@param deviation number?
---@param inputs integer
local function draw(tensor, deviation, inputs)
  local bound = deviation and deviation * math.sqrt(3) or inputs ^ -0.5
  return tensor:uniform(-bound, bound)
end

---A parameter in a shape that broadcasts over the input. One with a sample's count of elements fits any shape of it.
---@param parameter torch.Tensor
---@param input torch.Tensor
local function fitted(parameter, input)
  local count, sizes = parameter:nElement(), input:size()
  if count == input:nElement() then return parameter:view(sizes) end
  if parameter:dim() == input:dim() or count * sizes[1] ~= input:nElement() then return parameter end
  sizes[1] = 1
  return parameter:view(sizes)
end

---Adds a learnt bias, which broadcasts.
---@class nn.CAdd: nn.Module
local CAdd = define.class "CAdd"

---@param ... integer|integer[] the bias's sizes
function CAdd:__init(...)
  self.bias = define.empty(...)
  self:reset()
end

function CAdd:reset(deviation) draw(self.bias, deviation, self.bias:nElement()) end
function CAdd:updateOutput(input) return input + fitted(self.bias, input) end

---Adds a learnt bias of a sample's size.
---@class nn.Add: nn.CAdd
local Add = define.class("Add", "CAdd")

---@param size integer|integer[]
---@param scalar boolean? one bias for all elements
function Add:__init(size, scalar) CAdd.__init(self, scalar and 1 or size) end

---Multiplies by learnt factors, which broadcast.
---@class nn.CMul: nn.Module
local CMul = define.class "CMul"

---@param ... integer|integer[] the factors' sizes
function CMul:__init(...)
  self.weight = define.empty(...)
  self:reset()
end

function CMul:reset(deviation) draw(self.weight, deviation, self.weight:nElement()) end
function CMul:updateOutput(input) return torch.cmul(input, fitted(self.weight, input)) end

---Multiplies by one learnt factor.
---@class nn.Mul: nn.CMul
local Mul = define.class("Mul", "CMul")
function Mul:__init() CMul.__init(self, 1) end

---Gives each index, from 1, a learnt vector: PyTorch's Embedding.
---@class nn.LookupTable: nn.Module
local LookupTable = define.class "LookupTable"

---@param count integer
---@param width integer
---@param padding integer? an index whose vector is not trained
---@param max_norm nil refused
function LookupTable:__init(count, width, padding, max_norm)
  if max_norm then torch.fail "nn.LookupTable has no maxNorm; call weight:renorm after each step" end
  self.weight = define.empty(define.count("the count", count), define.count("the width", width))
  self.paddingValue = padding or 0
  self:reset()
end

function LookupTable:reset(deviation) self.weight:normal(0, deviation or 1) end

function LookupTable:updateOutput(input)
  local indices, sizes = input:long():reshape(input:nElement()), input:size()
  local rows = self.weight:index(1, indices)
  if (self.paddingValue or 0) > 0 then
    rows = torch.where(indices:eq(self.paddingValue):unsqueeze(2), self.weight:detach()[self.paddingValue], rows)
  end
  sizes[#sizes + 1] = self.weight:size(2)
  return rows:view(sizes)
end

---Of a table {x, y} of batches, x' W y + b for each output's own matrix W.
---@class nn.Bilinear: nn.Module
local Bilinear = define.class "Bilinear"

---@param first integer x's features
---@param second integer y's features
---@param outputs integer
---@param bias boolean? true
function Bilinear:__init(first, second, outputs, bias)
  self.weight = define.empty(outputs, first, second)
  self.bias = bias ~= false and define.empty(outputs) or nil
  self:reset()
end

function Bilinear:reset(deviation)
  for _, parameter in ipairs { self.weight, self.bias } do draw(parameter, deviation, self.weight:size(2)) end
end

function Bilinear:updateOutput(input)
  local x, y = table.unpack(define.inputs(input))
  local products = torch.cmul(x:unsqueeze(3), y:unsqueeze(2)):view(x:size(1), -1)
  return core.linear(products, self.weight:view(self.weight:size(1), -1), self.bias)
end

---Runs an op on maps along frames x features, or a batch of those.
---@param input torch.Tensor
---@param op fun(map: torch.Tensor): torch.Tensor of N x features x 1 x frames
local function along_frames(input, op)
  if input:dim() == 2 then return along_frames(input:unsqueeze(1), op)[1] end
  if input:dim() ~= 3 then torch.fail("expected frames x features, or a batch of those, but got %s", input:size()) end
  return op(input:transpose(2, 3):unsqueeze(3)):select(3, 1):transpose(2, 3)
end

---A convolution along frames x features, or a batch of those.
---@class nn.TemporalConvolution: nn.Module
local TemporalConvolution = define.class "TemporalConvolution"

---@param inputs integer features
---@param outputs integer
---@param kW integer
---@param dW integer? 1
function TemporalConvolution:__init(inputs, outputs, kW, dW)
  self.kW, self.dW = define.count("the kernel", kW), define.count("the stride", dW or 1)
  self.weight, self.bias = define.empty(outputs, inputs * kW), define.empty(outputs)
  self:reset()
end

TemporalConvolution.reset = define.initialise

function TemporalConvolution:updateOutput(input)
  local filters = self.weight:view(self.weight:size(1), 1, self.kW, -1):permute(1, 4, 2, 3)
  return along_frames(input, function(map) return core.conv(map, filters, self.bias, self) end)
end

---The largest of each feature over windows of frames.
---@class nn.TemporalMaxPooling: nn.Module
local TemporalMaxPooling = define.class "TemporalMaxPooling"

---@param kW integer
---@param dW integer? the kernel
function TemporalMaxPooling:__init(kW, dW)
  self.kW, self.dW = define.count("the kernel", kW), define.count("the stride", dW or kW)
end

function TemporalMaxPooling:updateOutput(input)
  return along_frames(input, function(map) return core.maxPool(map, self) end)
end

---Another name for SpatialConvolution.
---@class nn.SpatialConvolutionMM: nn.SpatialConvolution
define.class("SpatialConvolutionMM", "SpatialConvolution")

---A convolution in which only the listed pairs of an input and an output channel are connected.
---@class nn.SpatialConvolutionMap: nn.Module
local ConvolutionMap = define.class "SpatialConvolutionMap"

---@param connections torch.Tensor a row of {input, output} for each filter, as `nn.tables` makes
---@param kW integer
---@param kH integer
---@param dW integer? 1
---@param dH integer? 1
function ConvolutionMap:__init(connections, kW, kH, dW, dH)
  self.connTable, self.dW, self.dH = connections:long(), dW or 1, dH or 1
  self.nInputPlane, self.nOutputPlane = table.unpack(self.connTable:max(1)[1]:totable())
  self.weight, self.bias = define.empty(connections:size(1), kH, kW), define.empty(self.nOutputPlane)
  self:reset()
end

function ConvolutionMap:reset(deviation)
  local inputs = self.weight:nElement() / self.nOutputPlane
  for _, parameter in ipairs { self.weight, self.bias } do draw(parameter, deviation, inputs) end
end

---Every pair's filter, with zeros for those that are not connected.
---@param self nn.Module
local function dense_filters(self)
  local links, height, width = self.connTable:long(), self.weight:size(2), self.weight:size(3)
  local places = (links:select(2, 2) - 1) * self.nInputPlane + links:select(2, 1)
  local zeros = self.weight.new(self.nOutputPlane * self.nInputPlane, height, width)
  return torch.indexAdd(zeros, 1, places, self.weight):view(self.nOutputPlane, self.nInputPlane, height, width)
end

function ConvolutionMap:updateOutput(input)
  return define.onBatch(input, core.conv, dense_filters(self), self.bias, self)
end

---The transposed convolution with such a list of connections.
---@class nn.SpatialFullConvolutionMap: nn.SpatialConvolutionMap
local FullConvolutionMap = define.class("SpatialFullConvolutionMap", "SpatialConvolutionMap")

function FullConvolutionMap:updateOutput(input)
  return define.onBatch(input, core.transposedConv, dense_filters(self):transpose(1, 2), self.bias, self)
end

---@param outputs integer
---@param inputs_of fun(output: integer): integer[]
local function connect(outputs, inputs_of)
  local rows = {}
  for output = 1, outputs do
    for _, input in ipairs(inputs_of(output)) do rows[#rows + 1] = { input, output } end
  end
  return torch.LongTensor(rows)
end

nn.tables = {}

---Connects every input to every output.
---@param inputs integer
---@param outputs integer
---@return torch.Tensor
function nn.tables.full(inputs, outputs)
  return connect(outputs, function() return torch.range(1, inputs):totable() end)
end

---Connects each channel to itself.
---@param channels integer
---@return torch.Tensor
function nn.tables.oneToOne(channels)
  return connect(channels, function(output) return { output } end)
end

---Connects each output to `count` inputs, drawn at random.
---@param inputs integer
---@param outputs integer
---@param count integer
---@return torch.Tensor
function nn.tables.random(inputs, outputs, count)
  return connect(outputs, function() return torch.randperm(inputs):narrow(1, 1, count):totable() end)
end
