-- Small models that between them use every op that can be exported. tests/oracle/onnx_export.py checks them in ONNX
-- Runtime, and tests/lua/onnx compares with the graphs that passed.
local Lambda = require "tests.support.lambda"
local nn = require "nn"
local torch = require "torch"

local cases = {}

-- `input` and `options` are those of onnx.export.
local function case(name, input, build, options)
  cases[#cases + 1] = { name = name, input = input, build = build, options = options }
end

local function lambda(name, input, fn, options)
  case(name, input, function() return Lambda(fn) end, options)
end

local function side_by_side(...)
  local all = nn.ConcatTable()
  for _, module in ipairs { ... } do all:add(module) end
  return all
end

case("network", { 1, 3, 12, 10 }, function()
  local residual = side_by_side(nn.SpatialConvolution(8, 8, { kernel = 3, pad = 2, dilation = 2 }), nn.Identity())
  return nn.Sequential()
    :add("conv", nn.SpatialConvolution(3, 8, { kernel = { 3, 5 }, stride = { 2, 1 }, pad = { 1, 2 }, bias = false }))
    :add("bn", nn.SpatialBatchNormalization(8, { eps = 1e-3 })):add(nn.ReLU())
    :add("block", residual):add(nn.CAddTable())
    :add("depthwise", nn.SpatialConvolution(8, 8, { kernel = 3, groups = 8 })):add(nn.ReLU6())
    :add(nn.GlobalAveragePooling()):add("neck", nn.BatchNormalization(8)):add(nn.ReLU()):add(nn.Dropout())
    :add("fc", nn.Linear(8, 4))
end, { inputs = { "images" }, outputs = { "logits" }, freeSize = true })

case("transposed convolution", { 1, 4, 5, 6 }, function()
  return side_by_side(
    nn.SpatialFullConvolution(4, 3, 4, 4, 2, 2, 1, 1),
    nn.SpatialFullConvolution(4, 6, {
      kernel = { 3, 2 }, stride = { 2, 3 }, pad = { 2, 0 }, outputPad = { 1, 2 }, dilation = { 2, 1 }, groups = 2,
    }):noBias(),
    nn.SpatialUpSamplingNearest(2),
    nn.PixelShuffle(2),
    nn.SpatialZeroPadding(1, 2, -1, 0)
  )
end, { freeSize = true })

lambda("trigonometry", { 1, 5 }, function(x)
  local y = torch.sin(x) / 2
  return { torch.tan(y), torch.asin(y), torch.acos(y), torch.atan(x), torch.sinh(x), torch.cosh(x) }
end)

local function pools()
  return side_by_side(
    nn.SpatialMaxPooling { kernel = 3, stride = 2, pad = 1 },
    nn.SpatialMaxPooling { kernel = 3, stride = 2, ceil = true },
    nn.SpatialMaxPooling { kernel = { 2, 3 }, stride = 2, pad = 1, ceil = true }, -- no window starts in the padding
    nn.SpatialAveragePooling { kernel = { 2, 3 }, stride = 2, pad = 1, ceil = true },
    nn.SpatialAveragePooling { kernel = { 2, 3 }, stride = 2, pad = 1, ceil = true }:setCountExcludePad(),
    nn.SpatialAveragePooling { kernel = 3, stride = 2, pad = 1, ceil = true },
    nn.SpatialAveragePooling { kernel = 3, stride = 2, pad = 1, ceil = true }:setCountExcludePad(),
    nn.SpatialAdaptiveAveragePooling(1),
    nn.SpatialAdaptiveMaxPooling(1)
  )
end
case("pooling", { 1, 2, 7, 8 }, function()
  return pools():add(nn.SpatialAdaptiveAveragePooling(3, 2)):add(nn.SpatialAdaptiveMaxPooling(4, 7))
end)
case("pooling at any size", { 1, 2, 7, 8 }, pools, { freeSize = true })

case("resizing", { 1, 2, 5, 6 }, function()
  return side_by_side(
    nn.SpatialUpSamplingBilinear(2),
    nn.SpatialUpSamplingBilinear { oheight = 3, owidth = 1, alignCorners = false },
    nn.SpatialUpSamplingBilinear { oheight = 1, owidth = 9 },
    Lambda(function(x)
      local half = nn.SpatialMaxPooling { kernel = 2, ceil = true }:forward(x)
      local quarter = nn.SpatialMaxPooling { kernel = 2 }:forward(half)
      return torch.cat(nn.resizeBilinear(quarter, half:size(3), half:size(4)), half, 2)
    end),
    Lambda(function(x) return x[{ {}, {}, { 2, -2 }, { 3, -1 } }] / (x:size(3) * x:size(4)) end)
  )
end, { freeSize = true })

case("layers", { 1, 4, 3, 5 }, function()
  local rows = nn.Sequential():add(nn.View(4, 15)):add(nn.BatchNormalization(4, { affine = false }))
  return side_by_side(
    nn.SpatialInstanceNormalization(4, { affine = true }), nn.SpatialInstanceNormalization(4),
    rows:add(nn.Linear(15, 2)):add(nn.HardTanh(-0.5, 0.25)),
    nn.Sequential():add(nn.Flatten()):add(nn.Linear(60, 3, false)):add(nn.SoftMax()),
    nn.LogSoftMax(), nn.LeakyReLU(0.25), nn.SoftPlus(), nn.Identity()
  )
end)

lambda("unary", { 1, 6 }, function(x)
  local results, positive = {}, torch.abs(x) + 0.5
  for _, name in ipairs { "neg", "sign", "floor", "ceil", "round", "exp", "sin", "cos", "tanh", "sigmoid", "erf" } do
    results[name] = torch[name](x)
  end
  for _, name in ipairs { "log", "log1p", "sqrt", "rsqrt" } do results[name] = torch[name](positive) end
  return results
end)

lambda("binary", { { 1, 6 }, { 1, 1 } }, function(input)
  local x, y, results = input[1], input[2], {}
  for _, name in ipairs { "add", "csub", "cmul", "cmax", "cmin", "eq", "ne", "lt", "le", "gt", "ge" } do
    results[name] = torch[name](torch.round(x), torch.round(y))
  end
  results.div, results.pow = torch.cdiv(x, torch.abs(y) + 1), torch.pow(torch.abs(x) + 1, y)
  results.remainder = torch.remainder(x, torch.where(y:gt(0), 0.75, -0.75))
  results.clamp, results.floor = torch.clamp(x, -0.5, 1), torch.clamp(x, 0.25)
  results.between, results.wide = torch.clamp(x, -torch.abs(y), torch.abs(y)), (y:expandAs(x) + 1):double()
  return results
end)

lambda("integers", { torch.empty("byte", 1, 5), torch.empty("long", 1, 5) }, function(input)
  local bytes, longs = input[1], input[2]
  local signed = longs - 3
  return {
    bytes:float() / 255, bytes * 100, bytes:sum(2), bytes:max(), torch.where(bytes, bytes, 7), (bytes:sort(2)),
    torch.remainder(signed, 3), signed:clone():div(2), torch.abs(signed):round():int(), bytes:cumsum(2),
    torch.cat({ bytes, longs }, 2), torch.mm(longs:t(), longs), torch.cmul(longs:gt(2), bytes:lt(4)), signed:prod(2),
    torch.clamp(signed, -1, 1), torch.pow(signed, 2), (bytes + longs):mean(),
  }
end)

lambda("reductions", { 1, 3, 4 }, function(x)
  local largest, place = x:max(2)
  local top, places = x:topk(2, 3, true)
  return {
    x:sum(), x:mean(1), x:mean { 2, 3 }, x:prod(3), x:min(), x:var(), x:std(3), x:norm(2, 2), x:cumsum(3), largest,
    place, top, places, (x:sort(1)), x:gather(3, places), torch.softmax(x, 3), x * (1 / x:size(1)),
  }
end)

lambda("shapes", { 1, 6, 2, 3 }, function(x)
  local n = x:size(1)
  local rows, matrices = x:view(n, -1), x:view(n, 6, 6)
  return {
    shuffled = x:view(n, 2, 3, 2, 3):transpose(2, 3):contiguous():view(n, -1, 2, 3),
    folded = x:view(n * 6, 6), swapped = x:view(6, n, 6), tiled = x:repeatTensor(2, 1, 1, 2), last = x[-1],
    halves = torch.stack(x:chunk(2, 2), 2), pairs = torch.mm(rows, rows:t()):view(n * n),
    products = torch.bmm(matrices:transpose(2, 3), matrices), picked = x:index(2, torch.LongTensor { 5, 1, 1 }),
    padded = torch.cat({ torch.range(1, 2):expand(n, 2), rows, torch.ones(n, 1), torch.range(3, n + 2):view(n, 1) }, 2),
    same = x, again = x, constant = torch.ones(2),
  }
end)

lambda("writes", { 1, 4, 3 }, function(x)
  local n, changed, joined = x:size(1), x:clone(), torch.zeros(x:size(1), 9, 3)
  changed:narrow(2, 2, 2):mul(2):transpose(2, 3):select(2, 1):fill(7)
  changed:maskedFill(changed:lt(-1), 0)
  joined:narrow(2, 1, 4):copy(x)
  joined:narrow(2, 6, 4):add(changed)
  local index = torch.LongTensor { 3, 1 }
  return {
    changed, joined, joined:select(3, 2), torch.Tensor():resizeAs(x):copy(x):tanh(), x:clone():indexFill(2, index, 5),
    x:clone():indexAdd(2, torch.LongTensor { 2, 2, 4, 2 }, x), torch.zeros(n, 4, 3):scatter(3, select(2, x:max(3)), 1),
  }
end)

lambda("fixed batch", { 2, 2 }, function(x) return x + torch.eye(x:size(1)) end, { fixedBatch = true })

return cases
