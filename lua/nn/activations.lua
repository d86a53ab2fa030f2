-- Activations. Torch7's `inplace` arguments are accepted and ignored: the record reuses buffers by itself.
local core = require "nn.core"
local define = require "nn.define"
local torch = require "torch"

---Torch7's choice: the channels of a batch or of an image, or the elements of a vector.
---@param x torch.Tensor
---@return integer
local function class_dim(x) return x:dim() % 2 == 0 and 2 or 1 end

---max(x, 0) of each element.
---@class nn.ReLU: nn.Module

---Each element clamped between 0 and 6.
---@class nn.ReLU6: nn.Module

---1 / (1 + exp(-x)) of each element.
---@class nn.Sigmoid: nn.Module

---The hyperbolic tangent of each element.
---@class nn.Tanh: nn.Module

---Probabilities from scores, over the channels of a batch or an image, or the elements of a vector.
---@class nn.SoftMax: nn.Module

---The logarithm of what `nn.SoftMax` gives, computed stably.
---@class nn.LogSoftMax: nn.Module

---@type table<string, fun(x: torch.Tensor): torch.Tensor>
local plain = {
  ReLU = function(x) return core.activate(x, 0, math.huge) end,
  ReLU6 = function(x) return core.activate(x, 0, 6) end,
  Sigmoid = function(x) return torch.sigmoid(x) end,
  Tanh = function(x) return torch.tanh(x) end,
  SoftMax = function(x) return torch.softmax(x, class_dim(x)) end,
  LogSoftMax = function(x) return torch.logSoftmax(x, class_dim(x)) end,
}

for name, activation in pairs(plain) do
  define.plain(name, activation)
end

---log(1 + exp(beta * x)) / beta.
---@class nn.SoftPlus: nn.Module
local SoftPlus = define.class "SoftPlus"

---@param beta number? 1
function SoftPlus:__init(beta) self.beta = define.number("beta", beta or 1) end

function SoftPlus:updateOutput(input)
  return self.beta == 1 and define.softPlus(input) or define.softPlus(input * self.beta) / self.beta
end

---Clamps each element between two bounds.
---@class nn.HardTanh: nn.Module
local HardTanh = define.class "HardTanh"

---@param low number? -1
---@param high number? 1
function HardTanh:__init(low, high)
  self.min_val, self.max_val = low or -1, high or 1
end

function HardTanh:updateOutput(input) return core.activate(input, self.min_val, self.max_val) end

---x where it is positive, and slope * x elsewhere.
---@class nn.LeakyReLU: nn.Module
local LeakyReLU = define.class "LeakyReLU"

---@param slope (number|boolean)? 0.01
function LeakyReLU:__init(slope) self.negval = type(slope) ~= "boolean" and slope or 0.01 end
function LeakyReLU:updateOutput(input) return torch.where(input:gt(0), input, input * self.negval) end
