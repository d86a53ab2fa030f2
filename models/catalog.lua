-- The classifiers that have names: for each, a family, and the options that pick it from that family.
local resnet = require "models.resnet"

---@class models.Family
---@field build fun(options: models.Options): nn.Module
---@field head string[]
---@field size integer?
---@field smallest integer?
---@field smallest_training integer?
---@field aux_weights number[]?
---@field pretrained_options models.Options?
---@field on_hub boolean? timm publishes torchvision's weights for it, under torchvision's keys

local MOBILENET_V1 = { build = require "models.mobilenet_v1", head = { "fc." } }
local MOBILENET_V2 = { build = require "models.mobilenet_v2", head = { "classifier.1." } }
local RESNET = { build = resnet.classifier, head = { "fc." }, on_hub = true }
local ALEXNET = { build = require "models.alexnet", head = { "classifier.6." }, smallest = 63 }
local VGG = { build = require("models.vgg").classifier, head = { "classifier.6." }, smallest = 32 }
local SQUEEZENET_1_0 = { build = require "models.squeezenet", head = { "classifier.1." }, smallest = 21 }
local SQUEEZENET_1_1 = { build = require "models.squeezenet", head = { "classifier.1." }, smallest = 17 }
local DENSENET = { build = require "models.densenet", head = { "classifier." }, smallest = 29, on_hub = true }
local SHUFFLENET = { build = require "models.shufflenet_v2", head = { "fc." } }
local MNASNET = { build = require "models.mnasnet", head = { "classifier.1." } }
local TINY = { build = require "models.tiny", head = { "fc." }, size = 32 }
local INCEPTION = {
  build = require "models.inception_v3",
  head = { "fc.", "AuxLogits.fc." },
  size = 299,
  smallest = 75,
  smallest_training = 299,
  aux_weights = { 0.4 },
  pretrained_options = { transform_input = true },
  on_hub = true,
}
local GOOGLENET = {
  build = require "models.googlenet",
  head = { "fc.", "aux1.fc2.", "aux2.fc2." },
  smallest = 15,
  aux_weights = { 0.3, 0.3 },
  pretrained_options = { transform_input = true },
}

local VGG_11, VGG_13, VGG_16, VGG_19 = { 1, 1, 2, 2, 2 }, { 2, 2, 2, 2, 2 }, { 2, 2, 3, 3, 3 }, { 2, 2, 4, 4, 4 }

---@type [string, models.Family, models.Options?][]
return {
  { "mobilenet", MOBILENET_V1 },
  { "mobilenet_v1", MOBILENET_V1 },
  { "mobilenet_v2", MOBILENET_V2 },
  { "resnet18", RESNET, { block = resnet.basic, counts = resnet.counts[18] } },
  { "resnet34", RESNET, { block = resnet.basic, counts = resnet.counts[34] } },
  { "resnet50", RESNET, { counts = resnet.counts[50] } },
  { "resnet101", RESNET, { counts = resnet.counts[101] } },
  { "resnet152", RESNET, { counts = resnet.counts[152] } },
  { "resnext50_32x4d", RESNET, { block = resnet.widened(2, 32), counts = resnet.counts[50] } },
  { "resnext101_32x8d", RESNET, { block = resnet.widened(4, 32), counts = resnet.counts[101] } },
  { "resnext101_64x4d", RESNET, { block = resnet.widened(4, 64), counts = resnet.counts[101] } },
  { "wide_resnet50_2", RESNET, { block = resnet.widened(2, 1), counts = resnet.counts[50] } },
  { "wide_resnet101_2", RESNET, { block = resnet.widened(2, 1), counts = resnet.counts[101] } },
  { "alexnet", ALEXNET },
  { "vgg11", VGG, { counts = VGG_11 } },
  { "vgg13", VGG, { counts = VGG_13 } },
  { "vgg16", VGG, { counts = VGG_16 } },
  { "vgg19", VGG, { counts = VGG_19 } },
  { "vgg11_bn", VGG, { counts = VGG_11, batch_norm = true } },
  { "vgg13_bn", VGG, { counts = VGG_13, batch_norm = true } },
  { "vgg16_bn", VGG, { counts = VGG_16, batch_norm = true } },
  { "vgg19_bn", VGG, { counts = VGG_19, batch_norm = true } },
  { "squeezenet1_0", SQUEEZENET_1_0, { version = "1_0" } },
  { "squeezenet1_1", SQUEEZENET_1_1, { version = "1_1" } },
  { "densenet121", DENSENET, { counts = { 6, 12, 24, 16 } } },
  { "densenet161", DENSENET, { counts = { 6, 12, 36, 24 }, growth = 48 } },
  { "densenet169", DENSENET, { counts = { 6, 12, 32, 32 } } },
  { "densenet201", DENSENET, { counts = { 6, 12, 48, 32 } } },
  { "inception_v3", INCEPTION },
  { "googlenet", GOOGLENET },
  { "shufflenet_v2_x0_5", SHUFFLENET, { channels = 48 } },
  { "shufflenet_v2_x1_0", SHUFFLENET, { channels = 116 } },
  { "shufflenet_v2_x1_5", SHUFFLENET, { channels = 176 } },
  { "shufflenet_v2_x2_0", SHUFFLENET, { channels = 244, last = 2048 } },
  { "mnasnet0_5", MNASNET, { alpha = 0.5 } },
  { "mnasnet0_75", MNASNET, { alpha = 0.75 } },
  { "mnasnet1_0", MNASNET, { alpha = 1 } },
  { "mnasnet1_3", MNASNET, { alpha = 1.3 } },
  { "tiny", TINY },
}
