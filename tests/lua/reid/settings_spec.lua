local Loss = require "reid.loss"
local mistake_of = require "tests.support.refusal"
local nn = require "nn"
local reid_model = require "models.reid"
local scratch = require "tests.support.scratch"
local settings = require "reid.settings"
local solver = require "reid.solver"
local torch = require "torch"
local train = require "train"

local function options(...) return train.options(settings, { "--data", "unused", ... }) end

local function config(...) return options(...).config end

local function refusal(...) return mistake_of(options, ...) end

describe("the settings", function()
  local file = scratch.folder() .. "/config.yml"

  it("are the shipped ones, or under a config file the original's defaults", function()
    local function some(cfg) return { cfg.MODEL.IF_WITH_CENTER, cfg.INPUT.SIZE_TRAIN, cfg.TEST.RE_RANKING } end
    assert.same({ true, { 256, 128 }, false }, some(config()))
    assert.same({ false, { 384, 128 }, true }, some(config("--config_file", scratch.write(file))))
  end)

  it("understand the original's way of writing files, and its placeholder for weights", function()
    scratch.write(file, "MODEL:\n  NECK: 'no'\nDATASETS:\n  NAMES: ('veri')\nTEST:\n  WEIGHT: \"path\"\n")
    local read = options("--config_file", file)
    assert.same({ "no", "veri" }, { read.config.MODEL.NECK, read.config.DATASETS.NAMES })
    assert.is_nil(read.weights)
  end)

  it("accept device settings with a notice each", function()
    assert.same({}, options("-g", "1", "-r", "0").notices)
    assert.equal("128", options("--loss_scale", "128").config.loss_scaling)
    assert.equal(2, #options("MODEL.DEVICE", "npu", "MODEL.DEVICE_ID", "('3')").notices)
  end)

  it("refuse by name what cannot be done", function()
    assert.matches("%-%-npus 8", refusal("--npus", "8"))
    assert.matches("%-%-local_rank 1", refusal("--local_rank", "1"))
    assert.matches("%-%-loss%-scale", refusal("--loss_scale", "large"))
    assert.matches("SOLVER.STEPS must be in ascending", refusal("SOLVER.STEPS", "[70,40]"))
    assert.matches("INPUT.SIZE_TRAIN", refusal("INPUT.SIZE_TRAIN", "[1,1]"))
    assert.matches("INPUT.SIZE_TEST", refusal("INPUT.SIZE_TEST", "[16,16]", "MODEL.NAME", "resnet50_ibn_a"))
    assert.matches("INPUT.PIXEL_STD", refusal("INPUT.PIXEL_STD", "[1e-60,1,1]"))
    assert.matches("METRIC_LOSS_TYPE", refusal("MODEL.METRIC_LOSS_TYPE", "triplet"))
    assert.matches("CENTER_LOSS_WEIGHT", refusal("SOLVER.CENTER_LOSS_WEIGHT", "0"))
    assert.matches("NUM_INSTANCE", refusal("--batch-size", "7"))
    assert.matches("PRETRAIN_PATH", refusal("MODEL.PRETRAIN_CHOICE", "self"))
  end)
end)

describe("the schedule", function()
  it("is the original's, which has advanced once before epoch 1", function()
    local factor = solver.schedule(config())
    for epoch, rate in pairs { [1] = 3.815e-5, [10] = 3.5e-4, [39] = 3.5e-4, [40] = 3.5e-5, [70] = 3.5e-6 } do
      assert.near(rate, 3.5e-4 * factor(epoch), 1e-12)
    end
  end)
end)

describe("the loss", function()
  it("has the terms that the original's settings give", function()
    torch.manualSeed(1)
    local logits, features, labels = torch.randn(4, 3), torch.randn(4, 5), torch.LongTensor { 1, 1, 3, 3 }
    local plain = nn.CrossEntropyCriterion():forward(logits, labels)
    local smoothed = nn.CrossEntropyCriterion({ smoothing = 0.1 }):forward(logits, labels)
    local triplet = nn.TripletCriterion({ margin = 0.3 }):forward(features, labels)
    local off = "MODEL.IF_WITH_CENTER"
    for _, case in ipairs {
      { smoothed + triplet, center = true },
      { smoothed + triplet, "DATALOADER.SAMPLER", "softmax", center = true },
      { plain, "MODEL.METRIC_LOSS_TYPE", "center", "MODEL.IF_LABELSMOOTH", "off", center = true },
      { smoothed + triplet, off, "no" },
      { plain, off, "no", "DATALOADER.SAMPLER", "softmax" },
      { triplet, off, "no", "DATALOADER.SAMPLER", "triplet" },
    } do
      local criterion = Loss(config(table.unpack(case, 2)), 3, 5)
      local center = case.center and 5e-4 * criterion.center:forward(features, labels) or 0
      assert.near(case[1] + center, criterion:forward({ logits, features }, labels), 1e-5)
    end
  end)
end)

describe("the optimizer", function()
  -- The factor by which a step with gradients of zero shrinks each parameter.
  local function decay(...)
    local model = reid_model { classes = 3, backbone = "tiny" }
    for _, parameter in ipairs(model:namedParameters()) do model:state()[parameter.name]:fill(1) end
    local cfg = config("SOLVER.OPTIMIZER_NAME", "SGD", "--lr", "0.5", "SOLVER.BIAS_LR_FACTOR", "2",
      "SOLVER.WEIGHT_DECAY", "0.25", "SOLVER.WEIGHT_DECAY_BIAS", "0.5", ...)
    local images = torch.randn(2, 3, 16, 8)
    model:forward(images)
    model:backward(images, { torch.zeros(2, 3), torch.zeros(2, model.width) })
    solver.optimizer(model, cfg):step()
    local factors = {}
    for i, name in ipairs { "base.bn1.weight", "base.bn1.bias", "bottleneck.weight", "bottleneck.bias" } do
      factors[i] = model:state()[name]:mean()
    end
    return factors
  end

  it("gives biases their own rate and decay, and leaves out the neck's", function()
    assert.same({ 0.875, 0.5, 0.875, 1 }, decay())
  end)

  it("leaves the head alone when no loss reaches it", function()
    assert.same({ 0.875, 0.5, 1, 1 }, decay("MODEL.IF_WITH_CENTER", "no", "DATALOADER.SAMPLER", "triplet"))
  end)
end)
