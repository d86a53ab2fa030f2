-- Losses. Class labels count from 1.
local core = require "nn.core"
local define = require "nn.define"
local nn = require "nn.namespace"
local torch = require "torch"

---Negative log-likelihood, of log-probabilities N x C (x ...) and labels N (x ...), or class probabilities.
---@class nn.ClassNLLCriterion: nn.Criterion
local ClassNLL = define.class("ClassNLLCriterion", "Criterion")

---@param options any a table with `weights`, `smoothing` and `average`; or Torch7's tensor of weights
---@param average boolean?
function ClassNLL:__init(options, average)
  if type(options) ~= "table" then options = { weights = options, average = average } end
  options = define.options(torch.type(self), options, { weights = false, smoothing = 0, average = true })
  self.weights, self.smoothing, self.sizeAverage = options.weights or nil, options.smoothing, options.average
end

function ClassNLL:updateOutput(input, labels)
  if type(labels) == "number" then labels = torch.tensor({ labels }, "double") end
  if input:dim() == 1 then
    input = input:unsqueeze(1)
    if torch.isTensor(labels) and labels:nElement() > 1 then labels = labels:unsqueeze(1) end
  end
  return core.classLoss(input, labels, self.weights, self.smoothing, self.sizeAverage)
end

---The same, of logits.
---@class nn.CrossEntropyCriterion: nn.ClassNLLCriterion
local CrossEntropy = define.class("CrossEntropyCriterion", "ClassNLLCriterion")

function CrossEntropy:updateOutput(logits, labels)
  if not torch.isTensor(logits) then torch.fail("expected a tensor of logits, not a " .. torch.type(logits)) end
  return ClassNLL.updateOutput(self, logits:logSoftmax(math.min(2, logits:dim())), labels)
end

---Batch-hard triplet loss on features N x D.
---@class nn.TripletCriterion: nn.Criterion
local Triplet = define.class("TripletCriterion", "Criterion")

---@param options (number|{margin: number?})? without a margin, the soft margin is used
function Triplet:__init(options)
  if type(options) == "number" then options = { margin = options } end
  self.margin = define.options("nn.TripletCriterion", options, { margin = false }).margin or nil
end

function Triplet:updateOutput(features, labels)
  return core.tripletLoss(features, labels, self.margin, self:syncedShare())
end

---The mean squared distance of features N x D from the learnt centers of their classes.
---@class nn.CenterCriterion: nn.Criterion
local Center = define.class("CenterCriterion", "Criterion")

---@param classes integer
---@param width integer
function Center:__init(classes, width)
  self.centers = nn.Parameter(torch.randn(define.count("classes", classes), define.count("width", width)))
end

function Center:updateOutput(features, labels) return core.centerLoss(features, labels, self.centers) end

---The class-balanced logistic loss of edge detectors. Targets are 0 for background, 1 for an edge and 2 to ignore.
---@class nn.BalancedEdgeCriterion: nn.Criterion
local BalancedEdge = define.class("BalancedEdgeCriterion", "Criterion")

---@param options {balance: number?}? the background's weight against the edges'; 1.1
function BalancedEdge:__init(options)
  self.balance = define.options("nn.BalancedEdgeCriterion", options, { balance = 1.1 }).balance
  if type(self.balance) ~= "number" or not (0 <= self.balance and self.balance < math.huge) then
    torch.fail("the balance must be a finite number of at least 0, not %s", self.balance)
  end
end

---@param logits any a map, or a list of maps whose losses are summed
---@param target torch.Tensor
function BalancedEdge:updateOutput(logits, target)
  local maps = torch.isTensor(logits) and { logits } or logits
  if type(maps) ~= "table" or #maps == 0 then torch.fail "expected a map of logits, or a list of them" end
  if not torch.isTensor(target) then torch.fail("expected a tensor of targets, not a " .. torch.type(target)) end
  local total
  for _, map in ipairs(maps) do
    local loss = core.edgeLoss(map, target, self.balance, self:syncedShare())
    total = total and total + loss or loss
  end
  return total
end

---The mean of the squared differences; with `{ average = false }`, their sum.
---@class nn.MSECriterion: nn.Criterion

---The mean of the absolute differences; with `{ average = false }`, their sum.
---@class nn.AbsCriterion: nn.Criterion

---@type table<string, fun(difference: torch.Tensor): torch.Tensor>
local penalties = {
  MSECriterion = function(difference) return torch.cmul(difference, difference) end,
  AbsCriterion = function(difference) return torch.abs(difference) end,
}

for name, penalty in pairs(penalties) do
  local class = define.class(name, "Criterion")
  ---@param options (boolean|{average: boolean?})? whether to average; true
  function class:__init(options)
    if type(options) == "boolean" then options = { average = options } end
    self.sizeAverage = define.options(torch.type(self), options, { average = true }).average
  end
  function class:updateOutput(input, target)
    local losses = penalty(input - define.targetFor(input, target))
    return self.sizeAverage and losses:mean() or losses:sum()
  end
end
