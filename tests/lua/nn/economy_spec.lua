-- Work that a step must not do, by the kernel calls in its profile.
local Lambda = require "tests.support.lambda"
local models = require "models"
local nn = require "nn"
local optim = require "optim"
local parts = require "models.parts"
local profiler = require "profiler"
local torch = require "torch"

local DATA, WEIGHT = "convolution's data gradient", "convolution's weight gradient"

-- Calls by name, of all kernels or of those whose shapes include `size`.
local function calls(profile, size)
  local counts = {}
  for _, row in ipairs(profile:rows(true)) do
    if row.detail:find(size or "", 1, true) then counts[row.name] = (counts[row.name] or 0) + row.calls end
  end
  for _, event in ipairs(profile.events) do
    if (event.fused or ""):find(WEIGHT, 1, true) and event.shapes:find(size or "", 1, true) then
      counts[WEIGHT] = (counts[WEIGHT] or 0) + 1
    end
  end
  return counts
end

local function profile_step(model, x)
  local sgd = optim.SGD(model, { lr = 0.1 })
  model.gradInput = nil
  return (profiler.run(function()
    local output = model:forward(x)
    model:zeroGradParameters()
    model:backward(x, output)
    sgd:step()
  end))
end

describe("a training step", function()
  local x = torch.randn(2, 3, 32, 32)
  local recipes_models = {
    classify = function() return models.classifier("mobilenet_v1", { classes = 4, width = 1 / 16 }) end,
    reid = function() return require "models.reid" { classes = 4, backbone = "tiny" } end,
    edges = function() return require "models.rcf" { backbone = "tiny" } end,
  }

  for recipe, make in pairs(recipes_models) do
    it("of " .. recipe .. " has no gradient for the images, and changes their layout once", function()
      local profile = profile_step(make(), x)
      assert.same({ ["change of layout"] = 1, convolution = 1, [WEIGHT] = 1 }, calls(profile, "2x3x32x32"))
      assert.equal(calls(profile).convolution - 1, calls(profile)[DATA])
    end)
  end

  it("gates the gradient of pooled activations after they are pooled", function()
    local model = nn.Sequential():add(nn.SpatialConvolution(3, 5, 1, 1)):add(nn.ReLU())
      :add(nn.SpatialMaxPooling(2, 2, 2, 2))
    local profile, GATE = profile_step(model, x), "activation's gradient"
    assert.same({ 1, 1 }, { calls(profile)[GATE], calls(profile, "2x5x16x16")[GATE] })
  end)

  it("goes back no further than the first layer that is not frozen", function()
    local model = models.classifier("resnet18", { classes = 4, width = 1 / 16 }):freeze():freeze("^layer4%.1", false)
    local counts = calls(profile_step(model, x))
    assert.same({ 20, 2, 1, 2, 2 }, { counts.convolution, counts[WEIGHT], counts[DATA],
      counts["normalisation's weight gradient"], counts["normalisation's gradient terms"] })
    assert.is_nil(counts["max pooling's gradient"])
  end)

  it("only passes the gradient through frozen layers, and gathers no sums for a fixed batch norm", function()
    local fixed = parts.unit(parts.conv(8, 8, 3), nn.ReLU()):freeze():evaluate()
    local profile = profile_step(nn.Sequential():add(parts.conv(3, 8, 3)):add(fixed), x)
    assert.same({ 1, 1 }, { calls(profile)[WEIGHT], calls(profile)[DATA] })
    for _, event in ipairs(profile.events) do assert.is_nil((event.name .. (event.fused or "")):find "sums") end
  end)

  it("makes a gradient dense once for all the kernels that read it", function()
    local model = Lambda(function(images, self)
      local y = self.first:forward(images)
      return torch.cat({ self.second:forward(y), y }, 2)
    end)
    model.first, model.second = parts.conv(3, 8, 3), parts.conv(8, 5, 3)
    local counts = calls(profile_step(model, x), "2x5x32x32")
    assert.same({ 1, 1, 1 }, { counts[DATA], counts[WEIGHT], counts["change of layout"] })
  end)
end)

describe("batch norm's work on vectors", function()
  local model, x = parts.unit(parts.conv(4, 4, 1), nn.ReLU()), torch.randn(2, 4, 1, 1)

  it("is one call in evaluation", function()
    local profile = profiler.run(model.forward, model:evaluate(), x)
    assert.same({ convolution = 1, ["normalisation's terms"] = 1 }, calls(profile))
  end)

  it("is two calls in a training forward", function()
    local profile = profiler.run(model.forward, model:training(), x)
    assert.same({ convolution = 1, activation = 1, ["normalisation's terms"] = 1, ["running statistics"] = 1 },
      calls(profile))
  end)

  it("refuses running statistics of another size", function()
    local bn = nn.BatchNormalization(4)
    bn.running_var = torch.ones(3)
    for _, mode in ipairs { "training", "evaluate" } do
      assert.error_matches(function() bn[mode](bn):forward(x) end, "variance of size 3 do not fit 4 channels")
    end
  end)
end)
