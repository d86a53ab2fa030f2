local numbers = require "tests.support.numbers"
local rcf = require "models.rcf"
local torch = require "torch"
local trial = require "tests.support.rcf_trial"

local joined = numbers.joined

describe("models.rcf", function()
  local answers = torch.load "tests/oracle/rcf.safetensors"

  for _, case in ipairs { "plain", "shared", "deep" } do
    it("matches PyTorch over three float64 steps, and float32 follows: " .. case, function()
      local exact, fast = trial("tiny", case, "double", 40, 70, 3), trial("tiny", case, "float", 40, 70, 1)
      numbers.assertSketch(answers[case], exact)
      numbers.assertClose(joined(exact, "outputs"), joined(fast, "outputs"), 1e-3, "outputs")
      assert.is_true(numbers.cosine(joined(exact, "gradients"), joined(fast, "gradients")) > 0.999)
    end)
  end

  it("has the original's parameters and starting spread", function()
    local model, all, trained = rcf { backbone = "resnet18", share_dsn4 = true }, 0, 0
    for _, parameter in ipairs(model:namedParameters()) do all = all + parameter.value:nElement() end
    for _, gradient in pairs(model:gradients()) do trained = trained + gradient:nElement() end
    assert.same({ 11176512 + 21 * (1024 + 5) + 5 * 22 + 6, 22 }, { all, all - trained })
    assert.near(0.3086, model.C5_down_channel.weight:std(), 0.01)
    assert.near(math.sqrt(2 / (512 * 9)), model:state()["layer4.1.conv2.weight"]:std(), 1e-4)
  end)

  it("gives a map fewer for each stage fewer, and can start calmly", function()
    local model = rcf { backbone = "tiny", stages = 2, init = "calm" }
    local maps = model:forward(torch.randn(1, 3, 20, 31))
    assert.same({ 4, { 1, 1, 20, 31 } }, { #maps, maps[4]:size() })
    numbers.assertClose((maps[1] + maps[2] + maps[3]) / 3, maps[4], 1e-5)
    assert.is_nil(model:state()["layer3.0.conv1.weight"])
    assert.is_true(model:backbone():state()["layer2.0.conv1.weight"] == model:state()["layer2.0.conv1.weight"])
  end)

  it("names a wrong option", function()
    assert.error_matches(function() rcf { backbone = "vgg16" } end, "no backbone is named 'vgg16'")
    assert.error_matches(function() rcf { size = 256 } end, "size is {height, width}")
    assert.error_matches(function() rcf { stages = 5 } end, "not 5")
    assert.error_matches(function() rcf { init = "zero" } end, "not 'zero'")
  end)
end)
