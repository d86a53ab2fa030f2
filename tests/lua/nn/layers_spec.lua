-- What ops_spec's comparison with PyTorch does not show: edge cases, errors, dropout and layouts.
local Lambda = require "tests.support.lambda"
local data = require "data"
local nn = require "nn"
local numbers = require "tests.support.numbers"
local profiler = require "profiler"
local ranks = require "tests.support.ranks"
local torch = require "torch"

describe("the balanced edge loss", function()
  local criterion = nn.BalancedEdgeCriterion()

  it("is 0 without edges, without background, and when all is ignored", function()
    for class = 0, 2 do
      local logits, target = torch.Tensor { -3, 0, 5 }, torch.ByteTensor(3):fill(class)
      assert.equal(0, criterion:forward(logits, target))
      assert.equal(0, criterion:backward(logits, target):norm())
    end
  end)

  it("keeps the gradient of a confident mistake, and never reads an ignored pixel", function()
    local logits, target = torch.Tensor { -400, 200, 0 / 0 }, torch.Tensor { 1, 0, 2 }
    assert.near((400 + 1.1 * 200) / 4, criterion:forward(logits, target), 1e-4)
    numbers.assertClose(torch.Tensor { -1 / 4, 1.1 / 4, 0 }, criterion:backward(logits, target), 1e-6)
  end)

  it("names a target that does not fit", function()
    local logits = torch.zeros(1, 1, 2, 3)
    assert.error_matches(function() criterion:forward(logits, torch.zeros(3, 2)) end, "3x2 does not fit.*1x1x2x3")
    assert.error_matches(function() criterion:forward(logits, torch.ones(2, 3) * 255) end, "holds 255")
    assert.error_matches(function() criterion:forward({}, logits) end, "a list of them")
  end)

  it("refuses a balance that would reward mistakes", function()
    assert.error_matches(function() nn.BalancedEdgeCriterion { balance = -1 } end, "at least 0, not %-1")
    assert.error_matches(function() nn.BalancedEdgeCriterion { balance = "high" } end, "at least 0, not high")
  end)

  it("gives on three ranks, with 2, 1 and no samples, what one gives on the whole batch", function()
    local status, _, errors = ranks.run(3, { "-e", [[
      local numbers, rank = require "tests.support.numbers", dist.world:rank()
      local x, target = numbers.uniform(1, { 3, 1, 4, 5 }), numbers.uniform(2, { 3, 4, 5 }, 0, 3):floor()
      local model, criterion = nn.SpatialConvolution(1, 1, 1, 1):double(), nn.BalancedEdgeCriterion()
      model.weight:fill(2); model.bias:fill(-1)
      local function step(images, classes)
        local output = model:forward(images)
        local loss = criterion:forward(output, classes)
        model:zeroGradParameters()
        model:backward(images, criterion:backward(output, classes))
        return loss, torch.cat(model.gradWeight:view(1), model.gradBias)
      end
      local whole_loss, whole_gradient = step(x, target)
      local own, first = 2 - rank, ({ 0, 2, 3 })[rank + 1]
      local share = { first = first, own = own, held = math.max(own, 1), total = 3, update = 3, last = true }
      dist.parallelize({ model, criterion }, { syncBatchNorm = true }):setShare(share)
      local loss, gradient = step(x:narrow(1, first % 3 + 1, share.held), target:narrow(1, first % 3 + 1, share.held))
      numbers.assertClose(whole_gradient, gradient, 1e-12)
      assert(math.abs(dist.world:allreduce(torch.DoubleTensor { loss * own / 3 }):item() - whole_loss) < 1e-12)]] })
    assert(status == 0, errors)
  end)
end)

describe("resizing", function()
  it("takes a plain image of bytes", function()
    local image = torch.ByteTensor { { { 0, 120 } } }
    assert.same({ { { 0, 30, 90, 120 } } }, nn.resizeBilinear(image, 1, 4):totable())
    assert.same({ { { 0, 60, 120 } } }, nn.resizeBilinear(image, 1, 3, { alignCorners = true }):totable())
  end)

  it("works in a loader's workers", function()
    local loader = data.Loader {
      samples = data.List { value = { 4, 8 } },
      sampler = data.ShuffleSampler { batchSize = 2 },
      workers = 2,
      transform = function(sample) return nn.resizeBilinear(torch.Tensor { { { 0, sample.value } } }, 1, 4) end,
    }
    local sums = {}
    for images in loader:batches() do sums[#sums + 1] = images:sum(1):view(4):totable() end
    assert.same({ { 0, 3, 9, 12 } }, sums)
  end)

  it("names what is wrong", function()
    assert.error_matches(function() nn.resizeBilinear(torch.ones(2, 2), 4, 4) end, "NxCxHxW, but got size 2x2")
    assert.error_matches(function() nn.resizeBilinear(torch.ones(1, 2, 2), 0, 4) end, "the height must be")
    assert.error_matches(function() nn.SpatialUpSamplingBilinear { scale = 2, owidth = 3 } end, "either a scale")
    assert.error_matches(function() nn.SpatialUpSamplingBilinear { owidth = 3 } end, "oheight must be")
    assert.error_matches(function() nn.SpatialAdaptiveAveragePooling(2, 1.5) end, "the height must be")
  end)
end)

describe("dropout", function()
  it("keeps what a Bernoulli fill would, scaled, in both directions", function()
    for _, x in ipairs { torch.randn(5, 501), torch.randn(3, 7, 11, 13), torch.randn(2, 3, 4, 5):double() } do
      local dropout, state = nn.Dropout(0.75), torch.getRNGState()
      local expected = x:byte():bernoulli(0.25):typeAs(x):cmul(x) * 4
      torch.setRNGState(state)
      assert.is_true(dropout:forward(x):equal(expected))
      assert.is_true(dropout:backward(x, x):equal(expected))
      assert.is_false(dropout:forward(x):equal(expected))
    end
    assert.equal(0, nn.Dropout(1):forward(torch.ones(9)):norm())
  end)
end)

describe("between convolutions, maps stay channels-last through", function()
  local CHANNELS = 20
  local function shuffled(x) return x:view(2, 2, -1, 5, 3):transpose(2, 3):contiguous():view(2, -1, 5, 3) end
  local function stacked(x) return torch.stack(x:chunk(2, 2), 3):reshape(2, -1, 5, 3) end
  local function rotated(x) return torch.cat(x:narrow(2, 4, CHANNELS - 3), x:narrow(2, 1, 3), 2) end

  for _, case in ipairs { { "a shuffle", shuffled, 1 }, { "a stack", stacked, 0 }, { "slices", rotated, 0 } } do
    it(case[1], function()
      local function conv() return nn.SpatialConvolution(CHANNELS, CHANNELS, 1, 1) end
      local first, last, reorder = conv(), conv(), case[2]
      local x = numbers.uniform(1, { 2, CHANNELS, 5, 3 }):float()
      local function copies_in(model)
        local count = 0
        for _, event in ipairs(profiler.run(function() model:backward(x, model:forward(x)) end).events) do
          if event.name == "change of layout" and event.bytes == 8 * x:nElement() then count = count + 1 end
        end
        return count
      end
      local plain = copies_in(nn.Sequential():add(first):add(last))
      local model = nn.Sequential():add(first):add(Lambda(reorder)):add(last)
      assert.equal(plain + case[3], copies_in(model)) -- shuffling the gradient back is itself a copy

      local output, gradient = model.output, model.gradInput
      local order = reorder(torch.range(1, CHANNELS):view(1, -1, 1, 1):repeatTensor(2, 1, 5, 3))[{ 1, {}, 1, 1 }]
      model.modules[2] = Lambda(function(map) return map:index(2, order:long()) end)
      numbers.assertClose(model:forward(x), output, 1e-6)
      numbers.assertClose(model:backward(x, output), gradient, 1e-6)
    end)
  end
end)
