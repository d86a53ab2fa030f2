-- Every op's value and gradient, against PyTorch (tests/oracle/ops.py has the same cases) and finite differences.
local nn = require "nn"
local numbers = require "tests.support.numbers"
local ops = require "tests.support.ops"
local torch = require "torch"

local with = ops.with
local LABELS, INDEX = torch.LongTensor { 2, 2, 1, 4, 4, 1 }, torch.LongTensor { { 1, 4 }, { 3, 3 }, { 2, 1 } }

local function relu(x) return nn.ReLU()(x) end
local function batch_norm(x, w, b) return with(nn.BatchNormalization(4), w, b)(x) end

-- A map at sizes that shrink it, grow it, divide it and leave it alone, as one vector.
local function at_sizes(resize)
  local parts = {}
  for i, size in ipairs { { 3, 3 }, { 1, 2 }, { 7, 6 }, { 5, 4 }, { 2, 9 }, { 1, 1 } } do
    parts[i] = resize(size[1], size[2]):reshape(-1)
  end
  return torch.cat(parts)
end

local cases = {
  ["arithmetic"] = function(x, y) return torch.cmul(x + y, x) - x / (y + 2) + 3 - -x * 2 end,
  ["add with a factor"] = function(x, y) return torch.add(x, 0.5, y) + torch.addcmul(x, 2, x, y) end,
  ["exponentials"] = function(x)
    return torch.exp(x) + (x + 2):log() + (x + 2):sqrt() + (x + 2):rsqrt() + (x / 2):log1p()
  end,
  ["curves"] = function(x)
    return torch.sin(x) + torch.cos(x):cmul(torch.tanh(x)) + torch.sigmoid(x) + torch.erf(x) + torch.abs(x)
  end,
  ["steps"] = function(x) return torch.cmul(x, (x * 3):floor() + (x * 3):ceil() + (x * 3):round() + torch.sign(x)) end,
  ["powers"] = function(x, y) return (x + 2) ^ y + x ^ 2 + 2 ^ y + (x * 5) % (y + 2) end,
  ["extremes"] = function(x, y) return torch.cmax(x, y):cmul(torch.cmin(x, y)) + torch.clamp(x, -0.3, 0.4) end,
  ["where"] = function(x, y) return torch.where(x:gt(y), x * 2, y) + x:clone():maskedFill(x:lt(0), 7) end,
  ["sums"] = function(x) return x:sum(2) + x:mean { 3, 4 } + x:sum() + x:mean() + x:prod(4) end,
  ["spreads"] = function(x) return x:var(2) + x:std(1, true) + x:std() end,
  ["norms"] = function(x) return x:norm() + x:norm(1, 2) + x:norm(3, 1) + x:norm(math.huge) end,
  ["max and min"] = function(x) return x:max(2) + x:min(1) + x:max() * x:min() end,
  ["sort and topk"] = function(x) return torch.cat({ x:sort(2, true), (x:topk(2, 2)) }, 2) end,
  ["cumsum"] = function(x) return x:cumsum(2) + x:cumsum() end,
  ["softmax"] = function(x) return nn.SoftMax()(x) + x:logSoftmax() end,
  ["gather"] = function(x) return torch.cat(x:gather(2, INDEX), x:index(2, torch.LongTensor { 4, 4, 1 }), 2) end,
  ["scatter"] = function(x, y)
    return torch.scatterAdd(x, 2, INDEX, y) + x:clone():indexCopy(2, torch.LongTensor { 3, 1 }, y)
  end,
  ["masked select"] = function(x) return x[x:gt(0)] end,
  ["products"] = function(x, y, v) return x * y + (x * v):unsqueeze(2) + v * v end,
  ["views"] = function(x)
    return x:permute(1, 3, 4, 2)[{ {}, { 2, 4 } }]:reshape(6, 16):t()[3]:expand(2, 6):repeatTensor(1, 2)
  end,
  ["joins"] = function(x, y) return torch.cat({ torch.stack({ x, y }, 2):view(3, 8), x }) end,
  ["writes in place"] = function(x, y)
    local z = x:clone()
    local row = z[2]
    z:narrow(2, 2, 2):cmul(y[{ {}, { 1, 2 } }])
    return torch.cmul(z:add(1), row)
  end,
  ["writes into a buffer"] = function(x, y)
    local z = torch.ones(3, 8):double()
    local transposed = z:t()
    z[{ {}, { 1, 4 } }] = x
    z:narrow(2, 3, 4):cmul(y)
    return transposed
  end,
  ["linear"] = function(x, w, b) return with(nn.Linear(4, 5), w, b)(x) end,
  ["convolution"] = function(x, w, b) return relu(with(nn.SpatialConvolution(4, 3, 3, 3, 1, 1, 1, 1), w, b)(x)) end,
  ["strided convolution"] = function(x, w, b)
    local options = { kernel = { 3, 2 }, stride = { 2, 3 }, pad = { 2, 1 }, dilation = { 2, 1 }, groups = 2 }
    return with(nn.SpatialConvolution(4, 6, options), w, b)(x)
  end,
  ["depthwise convolution"] = function(x, w)
    return with(nn.SpatialConvolution(4, 4, { kernel = 3, stride = 2, pad = 1, groups = 4 }), w)(x)
  end,
  ["transposed convolution"] = function(x, w, b)
    return with(nn.SpatialFullConvolution(3, 2, 4, 4, 2, 2, 1, 1), w, b)(x)
  end,
  ["grouped transposed convolution"] = function(x, w, b)
    return with(nn.SpatialFullConvolution(4, 6, {
      kernel = { 3, 2 }, stride = { 2, 3 }, pad = { 2, 0 }, outputPad = { 1, 2 }, dilation = { 2, 1 }, groups = 2,
    }), w, b)(x)
  end,
  ["trigonometry"] = function(x)
    return torch.tan(x) + torch.asin(x):cmul(torch.acos(x)) + torch.atan(x) + torch.sinh(x):cmul(torch.cosh(x))
  end,
  ["max pooling"] = function(x) return nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1)(x) end,
  ["max pooling, rounded up"] = function(x) return nn.SpatialMaxPooling(3, 2, 2, 2):ceil()(x) end,
  ["average pooling"] = function(x)
    local options = { kernel = 3, stride = 2, pad = 1, ceil = true }
    return nn.SpatialAveragePooling(options)(x) + nn.SpatialAveragePooling(options):setCountExcludePad()(x)
  end,
  ["adaptive average pooling"] = function(x)
    return at_sizes(function(height, width) return nn.SpatialAdaptiveAveragePooling(width, height)(x) end)
  end,
  ["adaptive max pooling"] = function(x)
    return at_sizes(function(height, width) return nn.SpatialAdaptiveMaxPooling(width, height)(x) end)
  end,
  ["bilinear resizing"] = function(x)
    return at_sizes(function(height, width) return nn.resizeBilinear(x, height, width) end)
  end,
  ["bilinear resizing, corners aligned"] = function(x)
    local sized = at_sizes(function(h, w) return nn.SpatialUpSamplingBilinear { oheight = h, owidth = w }(x) end)
    return torch.cat(sized, nn.SpatialUpSamplingBilinear(2)(x):reshape(-1))
  end,
  ["batch norm"] = batch_norm,
  ["batch norm of vectors"] = function(x, w, b) return relu(batch_norm(x, w, b)) end,
  ["batch norm in evaluation"] = function(x, w, b)
    local norm = with(nn.SpatialBatchNormalization(4), w, b):evaluate()
    norm.running_mean, norm.running_var = numbers.uniform(7, { 4 }), numbers.uniform(8, { 4 }, 1, 2)
    return relu(norm(x))
  end,
  ["batch norm, add and ReLU"] = function(x, y, w, b) return relu(batch_norm(x, w, b) + batch_norm(y, b, w)) end,
  ["instance norm"] = function(x, w, b) return with(nn.SpatialInstanceNormalization(4), w, b)(x) end,
  ["activations"] = function(x)
    return nn.ReLU6()(x * 9) + nn.HardTanh()(x * 2) + nn.LeakyReLU(0.1)(x) + nn.SoftPlus()(x)
  end,
  ["cross-entropy"] = function(x) return nn.CrossEntropyCriterion()(x, LABELS) end,
  ["cross-entropy, smoothed and weighted"] = function(x)
    return nn.CrossEntropyCriterion { smoothing = 0.1, weights = numbers.uniform(7, { 4 }, 1, 2) }(x, LABELS)
  end,
  ["cross-entropy of maps"] = function(x) return nn.CrossEntropyCriterion(nil, false)(x, LABELS:view(1, 2, 3)) end,
  ["cross-entropy of probabilities"] = function(x, t)
    local smoothed = nn.CrossEntropyCriterion { smoothing = 0.1, weights = numbers.uniform(7, { 4 }, 1, 2) }
    return smoothed(x, t:softmax(2)) + nn.CrossEntropyCriterion()(x[1], t[1]:softmax(1))
  end,
  ["balanced edges"] = function(x, y)
    local classes = torch.ByteTensor { 0, 0, 1, 2, 0 }:repeatTensor(8):view(2, 5, 4)
    return nn.BalancedEdgeCriterion()({ x * 4, y * 300 }, classes)
      + nn.BalancedEdgeCriterion { balance = 2 }(x, classes:float())
  end,
  ["triplet"] = function(x)
    return nn.TripletCriterion { margin = 0.3 }(x, LABELS) + 2 * nn.TripletCriterion()(x, LABELS)
  end,
  ["center"] = function(x, centers)
    local criterion = nn.CenterCriterion(5, 4)
    criterion.centers = centers
    return criterion(x, LABELS)
  end,
  ["regression"] = function(x, y) return nn.MSECriterion()(x, y) + nn.AbsCriterion()(x, y) end,
}

describe("an op", function() ops.check(cases, "tests/oracle/ops.safetensors", it) end)
