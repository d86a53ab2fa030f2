-- OpenPose (Cao, Simon, Wei and Sheikh, 2017), with the key names of MindSpore's. The start of VGG-19 finds features,
-- and each stage predicts part affinity fields and joints' heatmaps from them and from the stage before.
local nn = require "nn"
local options = require "torch.options"
local parts = require "models.parts"
local torch = require "torch"
local vgg = require "models.vgg"

local VGG_COUNTS = { 2, 2, 4, 2 }
local SMALL = parts.normal(0.01)

---A branch of a stage: its layers' kernels, and the channels of all but the last.
local FIRST = { name = "conv%d_CPM_L%d", kernels = { 3, 3, 3, 1, 1 }, channels = { 128, 128, 128, 512 } }
local LATER = { name = "conv%d_L%d", kernels = { 7, 7, 7, 7, 7, 1, 1 }, channels = { 128, 128, 128, 128, 128, 128 } }

---@param from integer
---@param to integer
---@param kernel integer
local function conv(from, to, kernel) return nn.SpatialConvolution(from, to, { kernel = kernel, pad = kernel // 2 }) end

---@type parts.Fill
local function he(weight) weight:normal(0, parts.deviationIn(weight)) end

---Two branches on one input: L1 gives the fields, and L2 the heatmaps.
---@class pose.Stage: nn.Module
local Stage = torch.class("pose.Stage", "nn.Module", {})

---@param design table FIRST or LATER
---@param inputs integer
---@param outputs integer[] of each branch
---@param scale fun(channels: integer): integer
function Stage:__init(design, inputs, outputs, scale)
  self.design, self.relu = design, nn.ReLU()
  for branch, maps in ipairs(outputs) do
    local from = inputs
    for layer, kernel in ipairs(design.kernels) do
      local to = design.channels[layer] and scale(design.channels[layer]) or maps
      self[design.name:format(layer, branch)], from = conv(from, to, kernel), to
    end
  end
end

---@param branch integer
---@param number integer
---@return nn.Module
function Stage:layer(branch, number) return self[self.design.name:format(number, branch)] end

---@param input torch.Tensor
function Stage:updateOutput(input)
  local maps = { input, input }
  for branch = 1, #maps do
    for layer = 1, #self.design.kernels do
      local x = self:layer(branch, layer):forward(maps[branch])
      maps[branch] = self.design.channels[layer] and self.relu:forward(x) or x
    end
  end
  return maps
end

---@class pose.OpenPose: nn.Module
---@field base nn.Sequential `vgg_base.layers`, `conv4_3_CPM` and `conv4_4_CPM`
---@field stages integer
local OpenPose = torch.class("pose.OpenPose", "nn.Module", {})

---@param opts table
function OpenPose:__init(opts)
  local scale, outputs = parts.scaler(opts.width), { 2 * opts.limbs, opts.joints + 1 }
  local layers = vgg.features(VGG_COUNTS, opts.batch_norm, scale):apply(function(layer)
    if torch.isTypeOf(layer, "nn.SpatialMaxPooling") then layer:ceil() end
  end)
  self.base = nn.Sequential()
    :add("vgg_base", nn.Sequential():add("layers", layers))
    :add("conv4_3_CPM", conv(layers.width, scale(256), 3)):add(nn.ReLU())
    :add("conv4_4_CPM", conv(scale(256), scale(128), 3)):add(nn.ReLU())
  self.stages, self.stage_1 = opts.stages, Stage(FIRST, scale(128), outputs, scale)
  for stage = 2, opts.stages do
    self["stage_" .. stage] = Stage(LATER, outputs[1] + outputs[2] + scale(128), outputs, scale)
  end

  parts.initialise(self, { conv = opts.init == "he" and he or SMALL })
  if opts.init == "original" then return end
  -- The maps start as an empty image's: getting there by large first steps would leave many units dead.
  for stage = 1, opts.stages do
    local branches = self["stage_" .. stage]
    local pafs, heatmaps = branches:layer(1, #branches.design.kernels), branches:layer(2, #branches.design.kernels)
    SMALL(pafs.weight)
    SMALL(heatmaps.weight)
    heatmaps.bias[opts.joints + 1] = 1
  end
end

---@param images torch.Tensor
function OpenPose:updateOutput(images)
  local features = self.base:forward(images)
  local outputs = { self.stage_1:forward(features) }
  for stage = 2, self.stages do
    local pafs, heatmaps = table.unpack(outputs[stage - 1])
    outputs[stage] = self["stage_" .. stage]:forward(torch.cat({ pafs, heatmaps, features }, 2))
  end
  return outputs
end

---@class pose.ModelOptions
---@field stages integer? 6
---@field width number? multiplies the channels of every hidden layer; 1
---@field batch_norm boolean? before each of VGG's activations
---@field joints integer? 18; there is one more heatmap, for the background
---@field limbs integer? 19; each has two fields, x and y
---@field init ("original"|"he")? a deviation of 0.01 throughout, which needs VGG's pretrained weights; or He's

local DEFAULTS = { stages = 6, width = 1, batch_norm = false, joints = 18, limbs = 19, init = "original" }

---Images N x 3 x H x W to each stage's {pafs, heatmaps}, at an eighth of the size, rounded up.
---@param opts pose.ModelOptions?
---@return pose.OpenPose
return function(opts)
  opts = options("models.openpose", opts, DEFAULTS)
  for _, name in ipairs { "stages", "joints", "limbs" } do
    if math.type(opts[name]) ~= "integer" or opts[name] < 1 then
      torch.fail("%s is a whole number of at least 1, not %s", name, opts[name])
    end
  end
  if opts.init ~= "original" and opts.init ~= "he" then
    torch.fail("init is 'original' or 'he', not '%s'", opts.init)
  end
  return OpenPose(opts)
end
