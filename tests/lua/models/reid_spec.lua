local numbers = require "tests.support.numbers"
local reid = require "models.reid"
local torch = require "torch"
local trials = require "tests.support.trials"

describe("models.reid", function()
  it("has the published parameter counts", function()
    local published = {
      resnet18 = 11176512, resnet34 = 21284672, resnet50 = 23508032, resnet101 = 42500160, resnet152 = 58143808,
      se_resnet50 = 26039024, se_resnet101 = 47277872, se_resnet152 = 64772848, se_resnext50 = 25510896,
      se_resnext101 = 46906416, senet154 = 113039984, resnet50_ibn_a = 23508032,
    }
    for backbone, expected in pairs(published) do
      local model = trials.partlyFilled(0, reid, { backbone = backbone, classes = 751 })
      assert.equal(expected + 753 * model.width, trials.parameterCount(model), backbone)
    end
  end)

  it("follows its options", function()
    local images = torch.randn(2, 3, 32, 16)
    local plain = reid { backbone = "tiny", classes = 3, neck = "no", last_stride = 2, stem_relu = true }
    assert.same({ 2, 24, 4, 2 }, plain.base:forward(images):size())
    assert.same({ 3 }, plain:state()["classifier.bias"]:size())
    assert.is_nil(plain.bottleneck)
    assert.equal("nn.ReLU", torch.type(plain.base.relu))

    local model = reid { backbone = "tiny", classes = 3, neck_feat = "before" }:evaluate()
    assert.is_nil(model.base.relu)
    assert.is_true(model.bottleneck.bias:isFrozen())
    model.bottleneck.running_mean:fill(1) -- so that the neck would show
    numbers.assertClose(model.gap:forward(model.base:forward(images)), model:forward(images), 1e-6, "features")
  end)

  it("names a wrong option", function()
    assert.error_matches(function() reid { classes = 3, backbone = "resnet5" } end, "no backbone is named 'resnet5'")
    assert.error_matches(function() reid { classes = 3, bakbone = "tiny" } end, "has no option 'bakbone'")
    assert.error_matches(function() reid { classes = 3, neck = "bn" } end, "not 'bn'")
  end)
end)
