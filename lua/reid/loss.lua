-- The training loss: identity classification, batch-hard triplets and distance to each identity's center.
local nn = require "nn"
local torch = require "torch"

---@class reid.Loss: nn.Criterion
---@field identity nn.Criterion?
---@field triplet nn.Criterion?
---@field center nn.Criterion?
---@field center_weight number
local Loss, parent = torch.class("reid.Loss", "nn.Criterion", {})

---Which terms the settings ask for. As in the original, without centers it is the sampler that decides.
---@param cfg table
---@return {identity: boolean, smoothing: boolean, triplet: boolean, center: boolean}
function Loss.terms(cfg)
  local sampler, smoothing = cfg.DATALOADER.SAMPLER, cfg.MODEL.IF_LABELSMOOTH
  if cfg.MODEL.IF_WITH_CENTER then
    return { identity = true, smoothing = smoothing, triplet = cfg.MODEL.METRIC_LOSS_TYPE ~= "center", center = true }
  end
  local triplet = sampler ~= "softmax"
  return { identity = sampler ~= "triplet", smoothing = smoothing and triplet, triplet = triplet, center = false }
end

---@param cfg table
---@param classes integer
---@param width integer of a feature
function Loss:__init(cfg, classes, width)
  parent.__init(self)
  local terms = Loss.terms(cfg)
  if terms.identity then self.identity = nn.CrossEntropyCriterion { smoothing = terms.smoothing and 0.1 or 0 } end
  if terms.triplet then self.triplet = nn.TripletCriterion { margin = cfg.SOLVER.MARGIN } end
  if terms.center then self.center = nn.CenterCriterion(classes, width) end
  self.center_weight = cfg.SOLVER.CENTER_LOSS_WEIGHT
end

---@param output torch.Tensor[] logits and features
---@param labels torch.Tensor
---@return torch.Tensor
function Loss:updateOutput(output, labels)
  local logits, features = output[1], output[2]
  if not self.identity then return self.triplet:forward(features, labels) end
  local total = self.identity:forward(logits, labels)
  if self.triplet then total = total + self.triplet:forward(features, labels) end
  if self.center then total = total + self.center:forward(features, labels) * self.center_weight end
  return total
end

return Loss
