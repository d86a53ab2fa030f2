-- The strong baseline for person re-identification (Luo, Gu, Liao, Lai and Jiang, 2019).
local backbones = require "models.backbones"
local nn = require "nn"
local options = require "torch.options"
local torch = require "torch"

---@class reid.Baseline: nn.Module
---@field width integer of the features
local Baseline = torch.class("reid.Baseline", "nn.Module", {})

---@param opts table
function Baseline:__init(opts)
  self.base = backbones.build(opts.backbone, opts)
  self.gap = nn.GlobalAveragePooling()
  self.width, self.neck_feat = self.base.width, opts.neck_feat
  if opts.neck == "bnneck" then
    self.bottleneck = nn.BatchNormalization(self.width)
    self.bottleneck.bias:freeze()
    self.classifier = nn.Linear(self.width, opts.classes, false)
    self.classifier.weight:normal(0, 0.001)
  else
    self.classifier = nn.Linear(self.width, opts.classes)
  end
end

---@param images torch.Tensor
function Baseline:updateOutput(images)
  local features = self.gap:forward(self.base:forward(images))
  local necked = self.bottleneck and self.bottleneck:forward(features) or features
  if self.train then return { self.classifier:forward(necked), features } end
  return self.neck_feat == "after" and necked or features
end

---@class reid.ModelOptions
---@field classes integer
---@field backbone string?
---@field width number? multiplies the backbone's channels
---@field last_stride integer?
---@field neck ("bnneck"|"no")?
---@field neck_feat ("after"|"before")? which side of the neck evaluation takes its features from
---@field stem_relu boolean? the published plain ResNets lack that ReLU

local DEFAULTS = {
  classes = false,
  backbone = "resnet50",
  width = 1,
  last_stride = 1,
  neck = "bnneck",
  neck_feat = "after",
  stem_relu = false,
}

---Images N x 3 x H x W to {logits, features} in training, and to features in evaluation.
---@param opts reid.ModelOptions
---@return reid.Baseline
return function(opts)
  opts = options("models.reid", opts, DEFAULTS)
  if opts.neck ~= "bnneck" and opts.neck ~= "no" then torch.fail("neck is 'bnneck' or 'no', not '%s'", opts.neck) end
  if opts.neck_feat ~= "after" and opts.neck_feat ~= "before" then
    torch.fail("neck_feat is 'after' or 'before', not '%s'", opts.neck_feat)
  end
  return Baseline(opts)
end
