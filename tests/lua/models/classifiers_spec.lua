local classifiers = require "tests.support.classifiers"
local models = require "models"
local nested = require "nn.nested"
local refusal = require "tests.support.refusal"
local scratch = require "tests.support.scratch"
local torch = require "torch"
local trials = require "tests.support.trials"

local function assert_mistake(pattern, ...) assert.matches(pattern, refusal(...)) end

describe("the classifiers", function()
  it("have torchvision's parameter counts, keys and shapes", function()
    local checked = { mobilenet = true, tiny = true }
    for _, answer in ipairs(classifiers.recorded "layout") do
      local name = answer[1]
      assert.same(answer[2]:totable(), classifiers.layout(trials.partlyFilled(0, models.classifier, name)), name)
      checked[name] = true
    end
    local names = models.names()
    table.sort(names)
    assert.same(nested.keys(checked), names)
  end)

  it("start from torchvision's distributions", function()
    torch.manualSeed(1)
    for _, answer in ipairs(classifiers.recorded "start") do
      classifiers.assertStart(answer[2], trials.partlyFilled(2048, models.classifier, answer[1]), 2048)
    end
  end)

  it("include the published MobileNetV1, under both names", function()
    local model = trials.partlyFilled(0, require "models.mobilenet_v1", { classes = 1000 })
    assert.same({ 4231976, 164 }, { trials.parameterCount(model), #nested.keys(model:state()) })
    assert.same(classifiers.layout(model), classifiers.layout(trials.partlyFilled(0, models.classifier, "mobilenet")))
  end)

  local names = { "tiny", "squeezenet1_1" }
  for _, answer in ipairs(classifiers.recorded "start") do names[#names + 1] = answer[1] end
  for _, name in ipairs(names) do
    it("are as described: " .. name, function()
      local function build(classes) return models.classifier(name, { classes = classes, width = 0.03 }) end
      local model, about, head = build(11):evaluate(), models.describe(name), {}
      local other = trials.partlyFilled(0, build, 12):state()
      for key, tensor in pairs(model:state()) do
        if not tensor:isSameSizeAs(other[key]) then head[key:match "^.*%."] = true end
      end
      table.sort(about.head)
      assert.same(nested.keys(head), about.head)

      local function run(side) return model:forward(torch.zeros(2, 3, side, side)) end
      assert.same({ 2, 11 }, run(about.smallest):size())
      if about.smallest > 1 then assert.error(function() run(about.smallest - 1) end) end
      model:training()
      local output = run(about.smallest_training)
      assert.equal(#about.aux_weights, torch.isTensor(output) and 0 or #output - 1)
      if about.smallest_training > about.smallest then assert.error(function() run(about.smallest_training - 1) end) end
    end)
  end

  it("can leave out their side heads", function()
    for _, name in ipairs { "inception_v3", "googlenet" } do
      local options = { classes = 3, width = 1 / 16, aux_logits = false }
      local model, about = models.classifier(name, options), models.describe(name, options)
      local side = about.smallest_training
      assert.same({ {}, about.smallest }, { about.aux_weights, side })
      assert.same({ 2, 3 }, model:forward(torch.zeros(2, 3, side, side)):size())
    end
  end)

  it("name published weights only where the keys and shapes fit", function()
    assert.equal("hf:timm/resnet50.tv_in1k", models.describe("resnet50", { width = 1 }).pretrained)
    assert.is_nil(models.describe("resnet50", { width = 0.5 }).pretrained)
    assert.is_nil(models.describe("vgg16").pretrained)
  end)

  it("name a wrong architecture or option", function()
    assert_mistake("no architecture is named 'resnet5'.* resnet50, ", models.classifier, "resnet5")
    assert_mistake("no architecture is named 'resnet5'", models.describe, "resnet5")
    assert.error_matches(function() models.classifier("resnet18", { dropout = 0.1 }) end, "no option 'dropout'")
    for _, width in ipairs { 0, -1, 0 / 0, math.huge, "1" } do
      assert.error_matches(function() models.classifier("mnasnet1_0", { width = width }) end, "width must be")
    end
  end)
end)

describe("a user's model file", function()
  local folder = scratch.folder()

  it("is built and described, which draws no random numbers", function()
    local path = scratch.write(folder .. "/my model.lua", [[
      local nn = require "nn"
      return function(opts)
        return nn.Sequential():add(nn.Linear(3, opts.hidden)):add("out", nn.Linear(opts.hidden, opts.classes))
      end]])
    assert.same({ 7, 2 }, models.classifier(path, { classes = 7, hidden = 2 }).out.weight:size())
    torch.manualSeed(1)
    local about, drawn = models.describe(path, { hidden = 2 }), torch.uniform()
    assert.same({ { "out." }, 224, {} }, { about.head, about.size, about.aux_weights })
    torch.manualSeed(1)
    assert.equal(torch.uniform(), drawn)
  end)

  it("is named when it is wrong", function()
    assert_mistake("absent.lua' does not load", models.classifier, folder .. "/absent.lua")
    for source, pattern in pairs {
      ["return ("] = "does not load: .*:1:",
      ["return {}"] = "must return a function",
      ["return function() end"] = "must return a module, not a nil",
    } do
      assert_mistake("wrong.lua' " .. pattern, models.classifier, scratch.write(folder .. "/wrong.lua", source))
    end
  end)
end)
