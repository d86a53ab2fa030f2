-- Right calls of the functions that chance would never satisfy, to be spoilt one argument at a time; and objects.
local data = require "data"
local data_core = require "data.core"
local dist = require "dist"
local format1 = require "tests.fixtures.format1.cases"
local image_core = require "image.core"
local map_settings = require "pose.map_settings"
local nn = require "nn"
local nnlua = require "nnlua"
local optim = require "optim"
local scratch = require "tests.support.scratch"
local torch = require "torch"
local train = require "train"

local examples = {}

local function bytes(...) return torch.ByteTensor(...):random(0, 255) end
local function bits(...) return torch.ByteTensor(...):random(0, 1) end
local function maps() return torch.randn(2, 2, 5, 4) end
local function square() return torch.randn(2, 2) end
local function labels() return torch.LongTensor { 1, 2, 1, 2 } end
local function window() return { kH = 3, kW = 2, dH = 2, dW = 1, padH = 1, padW = 1, dilationH = 1, groups = 1 } end
local function share() return { first = 0, own = 2, held = 2, total = 2, communicator = dist.world } end
local function skeleton() return { joints = { "a", "b" }, limbs = { { from = 1, to = 2, starts = true } } } end
local function encoded() return image_core.encode(bytes(3, 5, 6), math.random(2) == 1 and "png" or "jpeg", 90) end
local function sample(i) return require("torch").ones(2) * i end

local function network()
  return nn.Sequential():add(nn.SpatialConvolution(2, 2, { kernel = 3, pad = 1 })):add(nn.SpatialBatchNormalization(2))
    :add(nn.ReLU()):add(nn.GlobalAveragePooling()):add(nn.Linear(2, 2))
end

local function trained(class)
  local model, x = network(), maps()
  model:backward(x, model:forward(x))
  local optimizer = class(model)
  optimizer:step()
  return optimizer, model
end

local function loading()
  local sampler = data.ShuffleSampler { batchSize = 2 }
  return { samples = 4, transform = sample, sampler = sampler, workers = math.random(0, 1) }
end

local function any_optimizer() return (trained(optim[optim.names()[math.random(#optim.names())]])) end
local function loader() return data.Loader(loading()) end

local function options()
  return train.options({ name = "fuzz", summary = "", keys = { { "batch_size", 2 } }, aliases = {} }, {})
end

local function run()
  local new = train.Run(options())
  new:divide()
  return new
end

-- A copy in the current folder, as the search may write to any path that it meets.
local function weights()
  local case = format1.list[math.random(#format1.list)]
  return scratch.write(case.recipe .. ".safetensors", scratch.read(format1.checkpoint(case)))
end

-- Loading takes long, so a round shares one, with whatever its calls have done to it.
local shared_predictor

function examples.predictor()
  shared_predictor = shared_predictor or nnlua.load(weights())
  return shared_predictor
end

function examples.endRound() shared_predictor = nil end

local function synthetic() return data.SyntheticLoader { length = 2, batch = maps } end
local function pooling() return nn.SpatialAveragePooling { kernel = 2 } end
local function list() return data.List { name = { "a", "b" }, label = { 1, 2 } } end

-- By the names that annotations give their types.
examples.objects = {
  ["nn.Module"] = network, ["optim.Parameters"] = network, ["nn.Criterion"] = nn.CrossEntropyCriterion,
  ["torch.Generator"] = torch.Generator, ["torch.Timer"] = torch.Timer, ["torch.CmdLine"] = torch.CmdLine,
  ["optim.Optimizer"] = any_optimizer, ["optim.Scaler"] = optim.Scaler, ["data.Source"] = loader,
  ["train.Options"] = options, ["train.Run"] = run, ["train.Meter"] = train.Meter,
  ["train.Meters"] = function() return train.Meters { "weight" } end,
  ["nn.SpatialConvolution"] = function() return network():get(1) end,
  ["torch.Storage"] = function() return torch.FloatStorage(6) end,
  ["torch.Sizes"] = function() return maps():size() end,
  ["optim.Closure"] = function() return function(x) return x:dot(x), x * 2 end end,
  ["optim.Average"] = function() return optim.Average(network(), 0.9) end,
  ["optim.ConfusionMatrix"] = function() return optim.ConfusionMatrix(2) end,
  ["optim.Logger"] = function() return optim.Logger "a.log" end,
  ["dist.Communicator"] = function() return dist.world end,
  ["dist.Request"] = function() return dist.world:iallreduce(torch.ones(2)) end,
  ["dist.Parallel"] = function() return dist.parallelize(network()) end,
  ["data.List"] = list, ["nnlua.Predictor"] = examples.predictor, ["optim.Gradients"] = require "optim.gradients",
  ["data.Batch"] = function() return data_core.Batch({ 1, 2 }, 1, 1, 1) end,
  ["data.Sampler"] = function() return loading().sampler end,
  ["train.Log"] = function() return run().log end,
  ["train.Folder"] = function() return run().folder end,
  ["train.BadFiles"] = function() return run().bad_files end,
  ["train.Batching"] = function() return run().batching end,
  ["train.Guard"] = function() return require "train.guard"("dynamic", { network() }, { "" }, run().log) end,
  ["train.Schema"] = function() return options().schema end,
  ["file*"] = function() return io.open("a.bin", "w+b") end,
  ["profiler.Trace"] = function() return require("profiler.core").start() end,
  ["profiler.Profile"] = function() return (require("profiler").run(maps)) end,
}

examples.calls = {
  ["data.List:column"] = function() return list(), math.random(2) == 1 and "name" or "label" end,
  ["data.Loader"] = loading,
  ["data.Sampler:plan"] = function() return loading().sampler, 5, torch.Generator(1) end,
  ["data.Source:close"] = synthetic,
  ["data.Source:names"] = synthetic,
  ["data.core.Batch"] = function() return { 1, 2 }, 1, 1, 1 end,
  ["data.core.gatherList"] = function() return { "a", "b" }, function(add) add("x", 1) end end,
  ["data.core.permutation"] = function() return 5, torch.Generator(1) end,
  ["dist.core.gather"] = function() return dist.world, "label", 0, "text", maps() end,
  ["dist.core.reduce"] = function() return dist.world, "label", "sum", maps() end,
  ["dist.core.send"] = function() return dist.world, "label", 0, "text", maps() end,
  ["image.core.decode"] = function() return encoded(), 3, true, function() return 1, 1, 3, 4 end end,
  ["image.core.dilate"] = function() return bytes(3, 5, 18), 3 end,
  ["image.core.draw"] = function() return bytes(3, 5, 18), 1, 1, 9, 4, 2, { 1, 2, 3 } end,
  ["image.core.encode"] = function() return bytes(3, 5, 18), math.random(2) == 1 and "png" or "jpeg", 90 end,
  ["image.core.normalize"] = function() return bytes(3, 5, 18), { 0, 0, 1 }, 2 end,
  ["image.core.reframe"] = function() return bytes(3, 5, 18), -1, 2, 7, 7 end,
  ["image.core.scale"] = function() return bytes(3, 5, 18), 7, 3, math.random(2) == 1 and "bicubic" or nil end,
  ["image.core.shiftHSV"] = function() return bytes(3, 5, 18), 9, 9, 9 end,
  ["image.core.warp"] = function()
    return bytes(3, 5, 18), 7, 6, math.random(2) == 1 and "bicubic" or "bilinear", math.random(2) == 1 and 7 or nil,
      1, 0.2, 0, -0.2, 1, 0
  end,
  ["image.decompress"] = function() return encoded(), 3, "byte", { exif = true } end,
  ["image.display"] = function() return bytes(3, 5, 6), { width = 9, zoom = 2, padding = 1, min = 0 } end,
  ["image.save"] = function() return "a.png", bytes(3, 5, 6) end,
  ["nn.SpatialAveragePooling:setCountExcludePad"] = pooling,
  ["nn.SpatialAveragePooling:setCountIncludePad"] = pooling,
  ["nn.Squeeze:setNumInputDims"] = function() return nn.Squeeze(1), 2 end,
  ["nn.core.averagePool"] = function() return maps(), window() end,
  ["nn.core.batchNorm"] = function()
    return maps(), torch.ones(2), torch.ones(2), 1e-5, math.random(2) == 1, 0.1, torch.zeros(2), torch.ones(2),
      torch.LongTensor(1), math.random(2) == 1 and share()
  end,
  ["nn.core.centerLoss"] = function() return torch.randn(4, 3), labels(), torch.randn(2, 3) end,
  ["nn.core.classLoss"] = function() return torch.randn(4, 3), labels(), torch.ones(3), 0.1, true end,
  ["nn.core.conv"] = function() return maps(), torch.randn(3, 2, 3, 2), torch.randn(3), window() end,
  ["nn.core.edgeLoss"] = function() return maps(), bits(2, 2, 5, 4), 1.1 end,
  ["nn.core.foreign"] = function() return { maps() }, function() return { maps() } end, function(_, g) return g end end,
  ["nn.core.instanceNorm"] = function() return maps(), torch.ones(2), torch.ones(2), 1e-5 end,
  ["nn.core.maxPool"] = function() return maps(), window() end,
  ["nn.core.resizeBilinear"] = function() return maps(), 3, 7, math.random(2) == 1 end,
  ["nn.core.transposedConv"] = function() return maps(), torch.randn(2, 3, 3, 2), torch.randn(3), window() end,
  ["nn.core.tripletLoss"] = function() return torch.randn(4, 3), labels(), 0.3 end,
  ["nnlua.Predictor:pack"] = examples.predictor,
  ["nnlua.Predictor:predict"] = function() return examples.predictor(), bytes(3, math.random(20), math.random(20)) end,
  ["nnlua.Predictor:predictContent"] = function() return examples.predictor(), encoded() end,
  ["nnlua.load"] = function() return weights(), { "--amp", "bf16", "exif", "false" } end,
  ["onnx.export"] = function() return "a.onnx", network(), maps() end,
  ["optim.Gradients:norm"] = function()
    return require "optim.gradients"(2), select(2, trained(optim.SGD)):get(1).weight
  end,
  ["optim.core.adam"] = function()
    local optimizer, model = trained(optim.Adam)
    return optimizer, 1, model:get(1).weight, 0.1, 0, 0.9, 0.99, 1e-8, false, 1, 1
  end,
  ["optim.core.sgd"] = function()
    local optimizer, model = trained(optim.SGD)
    return optimizer, 1, model:get(1).weight, 0.1, 0, 0.9, 0, false, 1, 1
  end,
  ["sys.core.readTensor"] = function() return ("x"):rep(24), "F32", { 2, 3 }, 0, false end,
  ["sys.core.strided"] = function() return torch.ones(12), 1, { 2, 3 }, { 4, 1 } end,
  ["torch.addmm"] = function() return square(), square(), square() end,
  ["torch.bmm"] = function() return torch.randn(2, 3, 4), torch.randn(2, 4, 5) end,
  ["torch.conv2"] = function() return torch.randn(5, 4), square(), "F" end,
  ["torch.gather"] = function() return square(), 1, labels():view(2, 2) end,
  ["torch.index"] = function() return maps(), 2, labels() end,
  ["torch.indexAdd"] = function() return square(), 1, labels(), torch.randn(4, 2) end,
  ["torch.mm"] = function() return torch.randn(3, 4), torch.randn(4, 5) end,
  ["torch.mv"] = function() return torch.randn(3, 4), torch.randn(4) end,
  ["torch.scatter"] = function() return square(), 1, labels():view(2, 2), square() end,
  ["torch.topk"] = function() return maps(), 2, 3, true end,
  ["torch.save"] = function() return "a.bin", { maps(), network() } end,
  ["vision.core.countBoundaries"] = function() return torch.rand(6, 7), bits(2, 6, 7), 3, 0.2 end,
  ["vision.core.findPeople"] = function()
    return skeleton(), map_settings.defaults, 12, 10, torch.rand(2, 5, 6), torch.rand(3, 5, 6)
  end,
  ["vision.core.measureBoundaries"] = function() return torch.LongTensor(2, 3, 4):random(9) end,
  ["vision.core.poseTargets"] = function() return skeleton(), torch.rand(2, 2, 3) * 9, 12, 10, 2, 2, 1 end,
  ["vision.core.poseWeights"] = function() return bits(6, 7), 2 end,
  ["vision.core.scoreRanking"] = function()
    return torch.randn(4, 3), labels(), labels(), torch.randn(4, 3), labels(), labels() + 2, true, math.random(2) == 1
  end,
  ["vision.core.suppress"] = function() return torch.rand(6, 7) end,
  ["vision.core.thin"] = function() return bits(6, 7) end,
}

return examples
