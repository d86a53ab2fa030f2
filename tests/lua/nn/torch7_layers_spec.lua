-- Torch7's less common layers, losses and tensor functions. tests/oracle/torch7.py has the same cases.
local nn = require "nn"
local numbers = require "tests.support.numbers"
local ops = require "tests.support.ops"
local torch = require "torch"

local with = ops.with
local SIGNS, LABELS = torch.Tensor { 1, -1, -1 }, torch.LongTensor { 2, 4, 1 }
local TARGETS, WEIGHTS = numbers.uniform(7, { 3, 4 }, 0, 1), numbers.uniform(8, { 4 }, 1, 2)

local function flat(...)
  local parts = {}
  for i, part in ipairs { ... } do parts[i] = part:reshape(-1) end
  return torch.cat(parts)
end

local function each_of(x, ...)
  local outputs = {}
  for i, module in ipairs { ... } do outputs[i] = module(x) end
  return flat(table.unpack(outputs))
end

local function chain(...)
  local sequence = nn.Sequential()
  for _, module in ipairs { ... } do sequence:add(module) end
  return sequence
end

local cases = {
  ["activations"] = function(x)
    return each_of(x, nn.Abs(), nn.Square(), chain(nn.AddConstant(2), nn.Sqrt()), nn.Exp(),
      chain(nn.AddConstant(2), nn.Log()), nn.SoftSign(), nn.LogSigmoid(), nn.TanhShrink(), nn.GELU(), nn.SiLU(),
      nn.SoftMin(), nn.Clamp(-0.2, 0.3), nn.Threshold(0.1, 5), nn.ELU(0.7), nn.HardShrink(), nn.SoftShrink(0.2),
      nn.Power(3), nn.MulConstant(3, true), nn.AddConstant(3), nn.SoftPlus(2))
  end,
  ["PReLU"] = function(x, w, v)
    return flat(with(nn.PReLU(4), w)(x), with(nn.PReLU(), v)(x), with(nn.PReLU(4), w)(x[1]))
  end,
  ["learnt terms"] = function(x, a, b, c)
    return each_of(x, with(nn.Add(4), nil, a), with(nn.CMul(4), a), with(nn.CAdd(3, 1), nil, b),
      with(nn.CMul(3, 1), b), with(nn.Mul(), c), with(nn.Add(4, true), nil, c))
  end,
  ["lookup table"] = function(w) return with(nn.LookupTable(3, 4), w)(torch.Tensor { { 3, 1 }, { 3, 2 } }) end,
  ["bilinear"] = function(x, y, w, b) return with(nn.Bilinear(3, 4, 5), w, b) { x, y } end,
  ["temporal"] = function(x, w, b)
    return each_of(x, with(nn.TemporalConvolution(4, 2, 3, 2), w, b), nn.TemporalMaxPooling(2))
  end,
  ["connection tables"] = function(x, w, b)
    local links = torch.Tensor { { 1, 1 }, { 3, 1 }, { 2, 2 } }
    return each_of(x, with(nn.SpatialConvolutionMap(links, 2, 2), w, b),
      with(nn.SpatialFullConvolutionMap(links, 2, 2), w, b))
  end,
  ["slicing"] = function(x)
    return flat(
      each_of(x, nn.Select(2, 2), nn.Narrow(-1, 2, 2), nn.Narrow(2, 2, -1), nn.Transpose({ 1, 2 }, { 2, 3 }),
        nn.Replicate(2, 2, 2)),
      nn.Index(2) { x, torch.LongTensor { 3, 1 } },
      each_of(x, nn.Sum(2, 2), nn.Mean(2), nn.Max(-1), nn.Min(1, 2)))
  end,
  ["padding"] = function(x)
    return each_of(x, nn.SpatialZeroPadding(1, 2, -1, 1), nn.SpatialReflectionPadding(2, 1, 1, 2),
      nn.SpatialReplicationPadding(2, 1, 0, 2), nn.Padding(1, -2, 3, 5), nn.Padding(4, 1))
  end,
  ["enlarging"] = function(x) return each_of(x, nn.SpatialUpSamplingNearest(2), nn.PixelShuffle(2)) end,
  ["pairs"] = function(x, y)
    return flat(nn.CDivTable() { x, y + 2 }, each_of({ x, y }, nn.CMaxTable(), nn.CMinTable(), nn.DotProduct(),
      nn.CosineDistance(), nn.PairwiseDistance(1), nn.MM(true), nn.MM(false, true)))
  end,
  ["containers"] = function(x)
    return each_of(x, nn.Parallel(2, 3):add(nn.Tanh()):add(nn.Sigmoid()),
      nn.DepthConcat(2):add(nn.Identity()):add(nn.SpatialMaxPooling(4, 4)), nn.Bottle(nn.SoftMax()),
      chain(nn.SplitTable(2, 3), nn.NarrowTable(2, 2), nn.MapTable(nn.Tanh()), nn.FlattenTable(), nn.JoinTable(1)))
  end,
  ["norms"] = function(x)
    return each_of(x, chain(nn.Reshape(48, true), nn.Normalize(2)), nn.SpatialLPPooling(4, 2, 2, 2, 1, 1),
      nn.SpatialCrossMapLRN(3, 0.5, 0.75, 2), nn.SpatialCrossMapLRN(2))
  end,
  ["contrast"] = function(x)
    local kernel = WEIGHTS:narrow(1, 1, 3)
    return each_of(x, nn.SpatialSubtractiveNormalization(4, kernel),
      nn.SpatialDivisiveNormalization(4, torch.ger(kernel, kernel), 0.6, 0.7),
      nn.SpatialContrastiveNormalization(4, kernel, 0.6, 0.7))
  end,
  ["losses of elements"] = function(x)
    return flat(nn.BCECriterion(WEIGHTS)(torch.sigmoid(x), TARGETS), nn.MultiLabelSoftMarginCriterion()(x, TARGETS),
      nn.SmoothL1Criterion(false)(x * 2, TARGETS), nn.DistKLDivCriterion()(x, TARGETS), nn.L1Cost()(x),
      nn.MultiCriterion():add(nn.MSECriterion(), 2):add(nn.AbsCriterion())(x, TARGETS),
      nn.ParallelCriterion():add(nn.CrossEntropyCriterion()):add(nn.MSECriterion(), 0.5)({ x, x }, { LABELS, TARGETS }))
  end,
  ["margins"] = function(x, y)
    local a, b = x:select(2, 1), y:select(2, 1)
    return flat(nn.SoftMarginCriterion()(a, SIGNS), nn.MarginCriterion(0.3)(a, SIGNS),
      nn.HingeEmbeddingCriterion()(a, SIGNS), nn.CosineEmbeddingCriterion(-0.2)({ x, y }, SIGNS),
      nn.MarginRankingCriterion()({ a, b }, SIGNS), nn.MultiMarginCriterion()(x, LABELS),
      nn.MultiMarginCriterion(2, WEIGHTS, 0.5)(x, LABELS), nn.MultiMarginCriterion()(x[1], 2))
  end,
  ["tensor functions"] = function(x, y)
    return flat((x + 2):cinv(), (x * 3):trunc(), (x * 3):frac(), (x * 3):fmod(-0.7), torch.atan2(x, y),
      torch.lerp(x, y, 0.3), torch.renorm(x, 2, 2, 1), x:tril(), x:triu(1), x:diag(1), x[1]:diag(-1), x:cumprod(2),
      x:kthvalue(2, 1), x:median(), x:unfold(2, 2, 2), x:unfold(1, 2, 1), x:histc(3),
      torch.xcorr2(x, y:sub(1, 2, 1, 2)), torch.conv2(x, y, "F"))
  end,
}

describe("a Torch7 layer", function()
  ops.check(cases, "tests/oracle/torch7.safetensors", it)

  it("gives Torch7's shapes, with and without a batch", function()
    for _, case in ipairs {
      { nn.Squeeze(), { 1, 3, 1 }, { 3 } }, { nn.Squeeze(nil, 2), { 1, 3, 1 }, { 1, 3 } },
      { nn.Squeeze(2, 2), { 5, 3, 1 }, { 5, 3 } }, { nn.Unsqueeze(1):setNumInputDims(1), { 5, 3 }, { 5, 1, 3 } },
      { nn.Sum(1), { 3 }, { 1 } }, { nn.Sum(2, nil, false, false), { 3, 2 }, { 3, 1 } },
      { nn.Reshape(6, false), { 1, 6 }, { 6 } }, { nn.View(-1):setNumInputDims(1), { 2, 3, 4 }, { 6, 4 } },
      { nn.Bottle(nn.Linear(4, 7)), { 2, 3, 4 }, { 2, 3, 7 } }, { nn.TemporalConvolution(3, 2, 2), { 5, 3 }, { 4, 2 } },
      { nn.SpatialFullConvolution(2, 3, 3, 3, 2, 2, 1, 1, 1, 0), { 2, 4, 4 }, { 3, 7, 8 } },
      { nn.SpatialConvolutionMap(nn.tables.random(4, 5, 2), 2, 2), { 4, 3, 3 }, { 5, 2, 2 } },
    } do
      assert.same(case[3], case[1]:forward(torch.ones(case[2])):size(), torch.type(case[1]))
    end
  end)

  it("pads inside a tensor, drops whole channels and leaves a padding vector untrained", function()
    assert.same({ 1, 2, 9, 3 }, nn.Padding(1, 1, nil, 9, 2):forward(torch.range(1, 3)):totable())
    local dropped = nn.SpatialDropout():forward(torch.ones(1, 40, 2, 2)):view(40, 4)
    assert.same({ 0, 2, 0 }, { dropped:min(), dropped:max(), dropped:std(2):max() })
    assert.same({ 0.75 }, nn.Dropout(0.25, true):evaluate():forward(torch.ones(1)):totable())
    local lookup, indices = nn.LookupTable(2, 1, 1), torch.LongTensor { 1, 2, 2 }
    lookup:backward(indices, lookup:forward(indices):fill(1))
    assert.same({ { 0 }, { 2 } }, lookup.gradWeight:totable())
  end)

  it("has finite gradients where a root or a logarithm has none", function()
    local pooling, zeros = nn.SpatialLPPooling(1, 2, 2, 2), torch.zeros(1, 2, 2)
    assert.equal(0, pooling:backward(zeros, pooling:forward(zeros) + 1):norm())
    assert.is_true(nn.BCECriterion():backward(torch.Tensor { 0, 1 }, torch.Tensor { 1, 0 }):abs():max() < math.huge)
  end)
end)

describe("a transposed convolution in float", function()
  it("equals that in double, fused with its neighbours", function()
    for _, options in ipairs {
      { kernel = 2, stride = 2 }, { kernel = 3, pad = 1 }, { kernel = 1, stride = 3, outputPad = 2 },
      { kernel = 4, stride = 2, pad = 1, groups = 16 }, { kernel = 1, pad = 1 },
    } do
      local model = chain(nn.SpatialConvolution(3, 16, 1, 1), nn.SpatialBatchNormalization(16), nn.ReLU(),
        nn.SpatialFullConvolution(16, 32, options), nn.SpatialBatchNormalization(32), nn.Tanh())
      local exact, x = model:clone():double(), torch.randn(2, 3, 5, 6)
      local gradient = torch.randn(model:forward(x):size())
      numbers.assertClose(exact:forward(x:double()), model.output, 1e-5)
      numbers.assertClose(exact:backward(x:double(), gradient), model:backward(x, gradient), 1e-4)
      numbers.assertClose(exact:get(4).gradWeight, model:get(4).gradWeight, 1e-4)
      numbers.assertClose(exact.output, model:autocast("bf16"):forward(x), 3e-2)
      numbers.assertClose(exact.gradInput, model:backward(x, gradient), 0.2)
    end
  end)

  it("says what is wrong with its shapes", function()
    for expected, layer in pairs {
      ["expected 3 input channels"] = nn.SpatialFullConvolution(3, 2, 2, 2),
      ["the output padding, 2, must be less than the stride, 2"] = nn.SpatialFullConvolution(2, 2, 2, 2, 2, 2, 0, 0, 2),
      ["a padding of 3 leaves nothing"] = nn.SpatialFullConvolution(2, 2, { kernel = 2, pad = 3 }),
    } do
      assert.error_matches(function() layer:forward(torch.ones(1, 2, 3, 3)) end, expected, 1, true)
    end
  end)
end)
