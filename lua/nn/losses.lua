-- The less common criterions. Each averages, unless its field `sizeAverage` is false.
local core = require "nn.core"
local define = require "nn.define"
local nn = require "nn.namespace"
local torch = require "torch"

local function hinge(x) return core.activate(x, 0, math.huge) end

---Defines a criterion from the losses of its elements.
---@param name string
---@param losses fun(self: nn.Module, input: any, target: any): torch.Tensor
---@return any class
local function criterion(name, losses)
  local class = define.class(name, "Criterion")
  function class:__init(average) self.sizeAverage = average ~= false end
  function class:updateOutput(input, target)
    local each = losses(self, input, target)
    return self.sizeAverage and each:mean() or each:sum()
  end
  return class
end

---@param default number
local function with_margin(default)
  return function(self, margin) self.margin, self.sizeAverage = define.number("the margin", margin or default), true end
end

---@param self nn.Module
---@param weights torch.Tensor?
---@param average boolean?
local function with_weights(self, weights, average) self.weights, self.sizeAverage = weights, average ~= false end

---@param self nn.Module
---@param losses torch.Tensor
local function weighted(self, losses)
  return self.weights and torch.cmul(losses, self.weights:typeAs(losses)) or losses
end

---The cross-entropy of probabilities against targets from 0 to 1. It takes a weight for each column, and `average`.
---@class nn.BCECriterion: nn.Criterion

criterion("BCECriterion", function(self, p, target)
  local EPS, t = 1e-12, define.targetFor(p, target)
  return weighted(self, -torch.cmul(torch.log(p + EPS), t) - torch.cmul(torch.log((1 - p) + EPS), 1 - t))
end).__init = with_weights

---The same of logits, which is steadier: PyTorch's BCEWithLogitsLoss.
---@class nn.MultiLabelSoftMarginCriterion: nn.Criterion

criterion("MultiLabelSoftMarginCriterion", function(self, x, target)
  return weighted(self, define.softPlus(x) - torch.cmul(x, define.targetFor(x, target)))
end).__init = with_weights

---Half the squared error up to an error of 1, and linear beyond it.
---@class nn.SmoothL1Criterion: nn.Criterion

criterion("SmoothL1Criterion", function(_, x, target)
  local distance = torch.abs(x - define.targetFor(x, target))
  return torch.where(distance:lt(1), torch.cmul(distance, distance) / 2, distance - 0.5)
end)

---The Kullback-Leibler divergence of log-probabilities from target probabilities, averaged over all elements.
---@class nn.DistKLDivCriterion: nn.Criterion

criterion("DistKLDivCriterion", function(_, x, target)
  local t = define.targetFor(x, target)
  return torch.cmul(torch.log(torch.where(t:gt(0), t, 1)) - x, t)
end)

---log(1 + exp(-y x)), for targets y of 1 or -1.
---@class nn.SoftMarginCriterion: nn.Criterion

criterion("SoftMarginCriterion", function(_, x, y) return define.softPlus(-torch.cmul(x, define.targetFor(x, y))) end)

---max(0, margin - y x), for targets y of 1 or -1. It takes the margin, 1.
---@class nn.MarginCriterion: nn.Criterion

criterion("MarginCriterion", function(self, x, y)
  return hinge(self.margin - torch.cmul(x, define.targetFor(x, y)))
end).__init = with_margin(1)

---Of distances: x where the target is 1, and max(0, margin - x) where it is -1. It takes the margin, 1.
---@class nn.HingeEmbeddingCriterion: nn.Criterion

criterion("HingeEmbeddingCriterion", function(self, x, y)
  return torch.where(define.targetFor(x, y):gt(0), x, hinge(self.margin - x))
end).__init = with_margin(1)

---Of {a, b}: 1 - cos(a, b) where the target is 1, and max(0, cos - margin) where it is -1. It takes the margin, 0.
---@class nn.CosineEmbeddingCriterion: nn.Criterion

criterion("CosineEmbeddingCriterion", function(self, input, y)
  local cosines = nn.CosineDistance():forward(input)
  return torch.where(define.targetFor(cosines, y):gt(0), 1 - cosines, hinge(cosines - self.margin))
end).__init = with_margin(0)

---Of {a, b}: max(0, margin - y (a - b)), for targets y of 1 or -1. It takes the margin, 1.
---@class nn.MarginRankingCriterion: nn.Criterion

criterion("MarginRankingCriterion", function(self, input, y)
  local lead = define.inputs(input)[1] - input[2]
  return hinge(self.margin - torch.cmul(lead, define.targetFor(lead, y)))
end).__init = with_margin(1)

---The hinge loss of class scores: the mean over the other classes of max(0, margin - right score + score)^p.
---@class nn.MultiMarginCriterion: nn.Criterion
local MultiMargin = criterion("MultiMarginCriterion", function(self, scores, target)
  if scores:dim() == 1 then scores = scores:unsqueeze(1) end
  local labels = define.targetFor(scores:narrow(2, 1, 1), target):long()
  local losses = hinge(self.margin - scores:gather(2, labels) + scores) ^ self.p
  losses = torch.where(labels:eq(torch.range(1, scores:size(2))), 0, losses):mean(2)
  return self.weights and torch.cmul(losses, self.weights:unsqueeze(2):index(1, labels:view(-1))) or losses
end)

---@param p number? 1
---@param weights torch.Tensor? one for each class
---@param margin number? 1
function MultiMargin:__init(p, weights, margin)
  self.p, self.weights, self.margin, self.sizeAverage = p or 1, weights, margin or 1, true
end

---The sum of the input's absolute values. It needs no target.
---@class nn.L1Cost: nn.Criterion
local L1Cost = define.class("L1Cost", "Criterion")
function L1Cost.updateOutput(_, input) return torch.abs(input):sum() end

---ClassNLLCriterion, which takes maps as it is.
---@class nn.SpatialClassNLLCriterion: nn.ClassNLLCriterion
define.class("SpatialClassNLLCriterion", "ClassNLLCriterion")

---A weighted sum of criterions, each of the same input and target.
---@class nn.MultiCriterion: nn.Criterion
local Multi = define.class("MultiCriterion", "Criterion")

function Multi:__init() self.criterions, self.weights = {}, {} end

---Adds a term.
---@param term nn.Criterion
---@param weight number? 1
---@return self
function Multi:add(term, weight)
  if not torch.isTypeOf(term, "nn.Criterion") then torch.fail("expected a criterion, not a " .. torch.type(term)) end
  self.criterions[#self.criterions + 1], self.weights[#self.criterions + 1] = term, weight or 1
  return self
end

---@param self nn.Module
---@param arguments fun(place: integer): any, any
local function weighted_sum(self, arguments)
  local total = 0
  for i, term in ipairs(self.criterions) do total = total + term:forward(arguments(i)) * self.weights[i] end
  return total
end

function Multi:updateOutput(input, target)
  return weighted_sum(self, function() return input, target end)
end

---A weighted sum of criterions, each of its own item of the input and of the target.
---@class nn.ParallelCriterion: nn.MultiCriterion
local Parallel = define.class("ParallelCriterion", "MultiCriterion")

---@param repeat_target boolean? gives each the whole target
function Parallel:__init(repeat_target)
  Multi.__init(self)
  self.repeatTarget = repeat_target
end

function Parallel:updateOutput(input, target)
  return weighted_sum(self, function(i) return define.inputs(input)[i], self.repeatTarget and target or target[i] end)
end
