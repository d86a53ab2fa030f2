-- Convolution and pooling, on N x C x H x W or on one C x H x W image.
local core = require "nn.core"
local define = require "nn.define"
local torch = require "torch"

---@alias nn.Pair integer|integer[] one number, or {height, width}

---@param name string
---@param pair nn.Pair
---@return integer height
---@return integer width
local function sides(name, pair)
  if type(pair) ~= "table" then pair = { pair, pair } end
  local is_pad = name:find "padding$" ~= nil
  return define.count(name .. "'s height", pair[1], is_pad), define.count(name .. "'s width", pair[2], is_pad)
end

---@param self nn.Module
---@param window {kernel: nn.Pair, stride: nn.Pair, pad: nn.Pair}
local function set_window(self, window)
  self.kH, self.kW = sides("the kernel", window.kernel)
  self.dH, self.dW = sides("the stride", window.stride)
  self.padH, self.padW = sides("the padding", window.pad)
end

---@param self nn.Module
---@param inputs integer
---@param outputs integer
---@param options table
local function set_filters(self, inputs, outputs, options)
  self.nInputPlane, self.nOutputPlane = define.count("inputs", inputs), define.count("outputs", outputs)
  self.groups = define.count("groups", options.groups)
  if inputs % self.groups ~= 0 or outputs % self.groups ~= 0 then
    torch.fail("%d groups do not divide %d inputs and %d outputs", self.groups, inputs, outputs)
  end
  set_window(self, options)
  self.dilationH, self.dilationW = sides("the dilation", options.dilation)
end

---@param self nn.Module
---@return string
local function describe_window(self)
  return ("%dx%d, stride %sx%s, pad %sx%s"):format(self.kH, self.kW, self.dH, self.dW, self.padH, self.padW)
end

---@class nn.SpatialConvolution: nn.Module
local Convolution = define.class "SpatialConvolution"

local CONVOLUTION_DEFAULTS = { kernel = false, stride = 1, pad = 0, dilation = 1, groups = 1, bias = true }

---Takes a table of options, or Torch7's kW, kH, dW, dH, padW, padH and groups.
---@param inputs integer
---@param outputs integer
---@param options integer|table kernel, stride, pad and dilation, each an nn.Pair; groups; bias
---@param ... integer
function Convolution:__init(inputs, outputs, options, ...)
  if type(options) ~= "table" then
    local kH, dW, dH, padW, padH, groups = ...
    local pad = { padH or padW or 0, padW or 0 }
    options = { kernel = { kH, options }, stride = { dH or 1, dW or 1 }, pad = pad, groups = groups }
  end
  set_filters(self, inputs, outputs, define.options("nn.SpatialConvolution", options, CONVOLUTION_DEFAULTS))
  self.weight = define.empty(outputs, inputs // self.groups, self.kH, self.kW)
  self.bias = options.bias ~= false and define.empty(outputs) or nil
  self:reset()
end

Convolution.reset = define.initialise

---Removes the bias.
---@return self
function Convolution:noBias()
  self.bias = nil
  return self
end

function Convolution:updateOutput(input)
  local own = core.fields(self) -- a plain table, which is quicker to read
  return define.onBatch(input, core.conv, own.weight, own.bias, own)
end

function Convolution:describe()
  local parts = { ("%d -> %d, %s"):format(self.nInputPlane, self.nOutputPlane, describe_window(self)) }
  if self.dilationH ~= 1 or self.dilationW ~= 1 then
    parts[2] = ("dilation %sx%s"):format(self.dilationH, self.dilationW)
  end
  parts[#parts + 1] = self.groups > 1 and self.groups .. " groups" or nil
  parts[#parts + 1] = not self.bias and "no bias" or nil
  return table.concat(parts, ", ")
end

---A convolution whose taps are spread apart, in Torch7's form.
---@class nn.SpatialDilatedConvolution: nn.SpatialConvolution
local Dilated = define.class("SpatialDilatedConvolution", "SpatialConvolution")

---@param ... integer inputs, outputs, kW, kH, dW, dH, padW, padH, dilationW and dilationH
function Dilated:__init(...)
  local arguments = { ... }
  Convolution.__init(self, table.unpack(arguments, 1, 8))
  self.dilationW, self.dilationH = arguments[9] or self.dilationW, arguments[10] or self.dilationH
end

---The transposed convolution, which enlarges a map by its stride: PyTorch's ConvTranspose2d.
---@class nn.SpatialFullConvolution: nn.Module
local Transposed = define.class "SpatialFullConvolution"

local TRANSPOSED_DEFAULTS = {
  kernel = false, stride = 1, pad = 0, outputPad = 0, dilation = 1, groups = 1, bias = true,
}

---Takes a table of options, or Torch7's kW, kH, dW, dH, padW, padH, adjW and adjH.
---@param inputs integer
---@param outputs integer
---@param options integer|table as for SpatialConvolution, and `outputPad`, which is added at the bottom and right
---@param ... integer
function Transposed:__init(inputs, outputs, options, ...)
  if type(options) ~= "table" then
    local kH, dW, dH, padW, padH, adjW, adjH = ...
    options = { kernel = { kH, options }, stride = { dH or 1, dW or 1 }, pad = { padH or 0, padW or 0 } }
    options.outputPad = { adjH or 0, adjW or 0 }
  end
  options = define.options("nn.SpatialFullConvolution", options, TRANSPOSED_DEFAULTS)
  set_filters(self, inputs, outputs, options)
  self.adjH, self.adjW = sides("the output padding", options.outputPad)
  self.weight = define.empty(inputs, outputs // self.groups, self.kH, self.kW)
  self.bias = options.bias and define.empty(outputs) or nil
  self:reset()
end

Transposed.reset, Transposed.noBias, Transposed.describe = Convolution.reset, Convolution.noBias, Convolution.describe

function Transposed:updateOutput(input)
  return define.onBatch(input, core.transposedConv, self.weight, self.bias, self)
end

---@class nn.SpatialPooling: nn.Module
local Pooling = define.class "SpatialPooling"

---Takes a table of options, or Torch7's kW, kH, dW, dH, padW and padH. The stride is the kernel unless given.
---@param options integer|{kernel: nn.Pair, stride: nn.Pair?, pad: nn.Pair?, ceil: boolean?}
---@param ... integer
function Pooling:__init(options, ...)
  if type(options) ~= "table" then
    local kH, dW, dH, padW, padH = ...
    options = { kernel = { kH, options }, stride = { dH or kH, dW or options }, pad = { padH or padW or 0, padW or 0 } }
  end
  options = define.options(torch.type(self), options, { kernel = false, stride = false, pad = 0, ceil = false })
  options.stride = options.stride or options.kernel
  set_window(self, options)
  self.ceil_mode, self.count_include_pad = options.ceil, true
end

---Rounds the output's size up.
---@return self
function Pooling:ceil()
  self.ceil_mode = true
  return self
end

---Rounds the output's size down, as it is at first.
---@return self
function Pooling:floor()
  self.ceil_mode = false
  return self
end

Pooling.describe = describe_window

---@class nn.SpatialMaxPooling: nn.SpatialPooling
local MaxPooling = define.class("SpatialMaxPooling", "SpatialPooling")
function MaxPooling:updateOutput(input) return define.onBatch(input, core.maxPool, self) end

---@class nn.SpatialAveragePooling: nn.SpatialPooling
local AveragePooling = define.class("SpatialAveragePooling", "SpatialPooling")
function AveragePooling:updateOutput(input) return define.onBatch(input, core.averagePool, self) end

---Leaves the padding out of each mean.
---@return self
function AveragePooling:setCountExcludePad()
  self.count_include_pad = false
  return self
end

---Counts the padding in each average, as it is at first.
---@return self
function AveragePooling:setCountIncludePad()
  self.count_include_pad = true
  return self
end

---@param batch torch.Tensor
local function spatial_mean(batch)
  return batch:mean({ 3, 4 }):view(batch:size(1), batch:size(2))
end

---The mean of each channel: N x C x H x W to N x C.
---@class nn.GlobalAveragePooling: nn.Module

define.plain("GlobalAveragePooling", function(input) return define.onBatch(input, spatial_mean) end)
