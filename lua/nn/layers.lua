-- Linear, dropout, and layers that only change shape.
local core = require "nn.core"
local define = require "nn.define"

---A fully connected layer: input * weight:t() + bias, over the last dimension. The weight is outputs x inputs.
---@class nn.Linear: nn.Module
local Linear = define.class "Linear"

---@param inputs integer
---@param outputs integer
---@param bias (boolean|{bias: boolean?})? true
function Linear:__init(inputs, outputs, bias)
  if type(bias) == "table" then bias = define.options("nn.Linear", bias, { bias = true }).bias end
  self.weight = define.empty(define.count("outputs", outputs), define.count("inputs", inputs))
  self.bias = bias ~= false and define.empty(outputs) or nil
  self:reset()
end

Linear.reset = define.initialise

---Removes the bias.
---@return self
function Linear:noBias()
  self.bias = nil
  return self
end

function Linear:updateOutput(input) return core.linear(input, self.weight, self.bias) end

function Linear:describe()
  return ("%d -> %d%s"):format(self.weight:size(2), self.weight:size(1), self.bias and "" or ", no bias")
end

---In training, zeroes each element with chance p and scales the rest by 1 / (1 - p).
---@class nn.Dropout: nn.Module
local Dropout = define.class "Dropout"

---@param p number? the chance of zeroing an element; 0.5
---@param v1 boolean? scales by 1 - p in evaluation, and not by its inverse in training
function Dropout:__init(p, v1) self.p, self.v2 = p or 0.5, not v1 end

function Dropout:updateOutput(input)
  local output = self.train and self.p ~= 0 and core.dropout(input, self.p) or input
  return self.v2 == false and output * (1 - self.p) or output
end

function Dropout:describe() return tostring(self.p) end

---Gives its input as it is.
---@class nn.Identity: nn.Module

define.plain("Identity", function(input) return input end)

---N x anything to N x features.
---@class nn.Flatten: nn.Module

define.plain("Flatten", function(input) return input:contiguous():view(input:size(1), -1) end)

---Gives each sample these sizes. Elements left over make a batch dimension, as in Torch7.
---@class nn.View: nn.Module
local View = define.class "View"

---@param ... any sizes, or a table of them
function View:__init(...) self.size = type(...) == "table" and ... or { ... } end

---Says how many dimensions a sample has, so that a batch is never taken for one.
---@param count integer the dimensions of one sample; any before them are the batch
---@return self
function View:setNumInputDims(count)
  self.numInputDims = count
  return self
end

function View:updateOutput(input)
  local sizes, per_sample = { table.unpack(self.size) }, 1
  for _, size in ipairs(sizes) do
    per_sample = per_sample * size
  end
  if self.numInputDims and input:dim() > self.numInputDims then
    local batch = 1
    for dim = 1, input:dim() - self.numInputDims do batch = batch * input:size(dim) end
    table.insert(sizes, 1, batch)
  elseif per_sample > 0 and (input:nElement() ~= per_sample or input:size(1) == 1 and input:dim() > #sizes) then
    table.insert(sizes, 1, -1)
  end
  return input:contiguous():view(sizes)
end

function View:describe() return table.concat(self.size, "x") end

---A View that can be told whether its input is a batch.
---@class nn.Reshape: nn.View
local Reshape = define.class("Reshape", "View")

---@param ... any sizes, or a table of them; then perhaps true if the input is always a batch, or false if never
function Reshape:__init(...)
  local arguments = { ... }
  if type(arguments[#arguments]) == "boolean" then self.batchMode = table.remove(arguments) end
  View.__init(self, table.unpack(arguments))
end

function Reshape:updateOutput(input)
  if self.batchMode == nil then return View.updateOutput(self, input) end
  return self.batchMode and input:reshape(input:size(1), table.unpack(self.size)) or input:reshape(self.size)
end
