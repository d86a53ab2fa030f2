-- Each scenario prepares its inputs, and returns a function that computes the same tensors or numbers on every call.
-- It may also return a table of these:
--   tidy     is called before and after each call
--   forks    has the trials fork at their Nth allocation, where starting each afresh would be slow or impossible
--   ends     says that a failure ends the program, so what is left afterwards does not matter
--   cost     divides the number of trials, unless all are wanted
local collectives = require "tests.allocation.collectives"
local data = require "data"
local dist = require "dist"
local failing = require "failing"
local image = require "image"
local image_core = require "image.core"
local json = require "sys.json"
local map_settings = require "pose.map_settings"
local matfile = require "matfile"
local nn = require "nn"
local onnx = require "onnx"
local optim = require "optim"
local predictor = require "nnlua.predictor"
local profiler = require "profiler"
local recorded_images = require("tests.fuzz.images").recorded
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"
local vision = require "vision.core"

local scenarios = {}

function scenarios.tensors()
  local x, index = torch.randn(6, 5), torch.LongTensor { 2, 1 }
  return function()
    local y = torch.cat({ x, x:t():reshape(6, 5) }, 1):half():float():resize(13, 5)
    y[{ {}, 2 }] = 3
    return { y:t() * y, y:sort(1), y:index(1, index):softmax(2), y:std(), y:double():cumsum(1), y[y:gt(0)] }
  end
end

local function convolution(inputs, outputs, kernel, options)
  options = options or {}
  options.kernel, options.pad = kernel, kernel // 2
  return nn.SpatialConvolution(inputs, outputs, options)
end

local function network()
  local branch = nn.Sequential():add(convolution(4, 4, 3, { groups = 4 })):add(convolution(4, 4, 1))
  return nn.Sequential()
    :add(convolution(3, 4, 3, { stride = 2 })):add(nn.SpatialBatchNormalization(4)):add(nn.ReLU())
    :add(nn.ConcatTable():add(branch):add(nn.Identity())):add(nn.CAddTable())
    :add(nn.SpatialMaxPooling { kernel = 2 }):add(nn.GlobalAveragePooling()):add(nn.Linear(4, 3))
end

-- A step that fails may have done part of its work, so each starts from the saved state, as a resumed run does.
local function training(model, criterion, input, target, optimizer)
  local state, learnt = model:clone():state(), optimizer and optimizer:state()
  return function()
    torch.manualSeed(1)
    for name, value in pairs(model:state()) do value:copy(state[name]) end
    if optimizer then optimizer:loadState(learnt) end
    model:zeroGradParameters()
    local output = model:forward(input)
    local gradient = model:backward(input, criterion:backward(output, target))
    if optimizer then optimizer:step() end
    return { gradient, model:state(), model:gradients() }
  end
end

local function images() return torch.randn(2, 3, 8, 8) end

scenarios["a training step"] = function()
  local model = network()
  return training(model, nn.CrossEntropyCriterion(), images(), torch.LongTensor { 1, 3 },
    optim.Adam(model, { clipGlobalNorm = 0.1 }))
end

scenarios["autocast and recomputation"] = function()
  local model = network():autocast "bf16":recompute()
  return training(model, nn.TripletCriterion { margin = 1 }, torch.randn(4, 3, 8, 8), torch.LongTensor { 1, 2, 1, 2 },
    optim.SGD(model, { momentum = 0.9 }))
end

scenarios["the other layers"] = function()
  local model = nn.Sequential():add(convolution(3, 4, 3)):add(nn.SpatialInstanceNormalization(4)):add(nn.Dropout(0.2))
    :add(nn.SpatialAveragePooling { kernel = 2 }):add(nn.SpatialFullConvolution(4, 1, { kernel = 2, stride = 2 }))
    :add(nn.SpatialUpSamplingBilinear(2))
  return training(model, nn.BalancedEdgeCriterion(), images(), torch.ByteTensor(2, 1, 16, 16):random(0, 2))
end

scenarios["wide convolutions"] = function()
  local model = nn.Sequential():add(convolution(32, 32, 3)):add(convolution(32, 32, 7))
  return training(model, nn.MSECriterion(), torch.randn(1, 32, 12, 12), torch.randn(1, 32, 12, 12))
end

scenarios["hooks and writes in place"] = function()
  local model = nn.Sequential():add(nn.Linear(3, 3)):add(nn.Tanh())
  model:get(1):addBackwardHook(function(_, gradient) return gradient * 2 end)
  model:get(2):addForwardHook(function(_, _, y)
    local buffer = torch.zeros(2, 3)
    buffer[1]:copy(y[2])
    return buffer * buffer:sum():item()
  end)
  return training(model, nn.MSECriterion(), torch.randn(2, 3), torch.randn(2, 3))
end

function scenarios.evaluation()
  local model, input = network():evaluate(), images()
  return function() return { model:forward(input), model:get(3).output:sum() } end
end

scenarios["profiling and anomalies"] = function()
  local model, input = nn.Sequential():add(nn.Log()):add(nn.Threshold(0, 0)), torch.Tensor { 0, 2 }
  return function()
    nn.detectAnomaly { path = false }
    profiler.start()
    return model:forward(input)
  end, {
    tidy = function()
      nn.detectAnomaly(false)
      pcall(profiler.stop)
    end,
  }
end

scenarios["saving and loading"] = function()
  local path, model = scratch.folder() .. "/model.safetensors", nn.Linear(2, 2)
  return function()
    torch.save(path, { model = model, transposed = model.weight:t() })
    local loaded = torch.load(path)
    return { loaded.model:state(), loaded.transposed }
  end
end

function scenarios.images()
  local picture = torch.ByteTensor(3, 9, 20):random(0, 255)
  return function()
    local results = {
      image.scale(picture, 7, 5), image.scale(picture:float(), 30, 12, "bicubic"), image.dilate(picture, 3),
      image_core.warp(picture, 8, 8, "bicubic", 0, 1, 0.2, 0, -0.2, 1, 0),
    }
    for _, format in ipairs { "jpeg", "png" } do
      results[format] = assert(image_core.decode(assert(image_core.encode(picture, format, 90)), 3, true))
    end
    return results
  end
end

for _, format in ipairs { "TIFF", "WebP" } do
  scenarios["decoding " .. format] = function()
    local file = recorded_images(format)[1]
    return function() return (assert(image_core.decode(file, 3, true))) end
  end
end

if not require("tests.support.program").isSanitized then -- libtiff leaks its table of tags when that cannot grow
  scenarios["decoding a deflated TIFF"] = function()
    local file = recorded_images("^tiled TIFF")[1]
    return function() return (assert(image_core.decode(file, 3, true))) end
  end
end

scenarios["a PyTorch file"] = function()
  return function() return torch.load "tests/oracle/weights/tensors_deflated.pth" end
end

scenarios["a MAT-file"] = function()
  local path, cells = scratch.folder() .. "/result.mat", scratch.folder() .. "/cells.mat"
  matfile.save(path, "result", torch.rand(2, 3))
  matfile.save(cells, "groundTruth", { { Boundaries = torch.rand(2, 3), more = { torch.rand(1, 2) } } })
  return function() return { matfile.load(path, "result"), matfile.variable(cells, "groundTruth") } end
end

scenarios["JSON and ONNX"] = function()
  local path, model, input = scratch.folder() .. "/model.onnx", nn.Linear(2, 2):evaluate(), torch.ones(1, 2)
  return function()
    onnx.export(path, model, input)
    return { sys.read(path), json.decode '{"a": [1, "\\u00e9", {}]}' }
  end
end

function scenarios.vision()
  local features, ids = torch.randn(6, 4), torch.LongTensor { 1, 2, 3, 1, 2, 3 }
  local edges, truth = torch.rand(9, 8), torch.ByteTensor(2, 9, 8):random(0, 1)
  local skeleton = { joints = { "a", "b" }, limbs = { { from = 1, to = 2, starts = true } } }
  local joints = torch.Tensor { { { 3, 3, 2 }, { 12, 11, 2 } } }
  return function()
    local affinities, heatmaps = vision.poseTargets(skeleton, joints, 16, 16, 2, 2, 2)
    return {
      assert(vision.scoreRanking(features, ids, ids, features, ids, ids + 3, true, true)), vision.suppress(edges),
      vision.thin(truth[1]), assert(vision.countBoundaries(edges, truth, 3, 0.2)), affinities,
      vision.findPeople(skeleton, map_settings.defaults, 16, 16, affinities, heatmaps),
    }
  end
end

function scenarios.collectives()
  local x = torch.randn(2, 3):t()
  return function() return collectives(x) end
end

scenarios["two ranks"] = function()
  local x, model = torch.randn(2, 3):t(), nn.Sequential():add(nn.Linear(2, 2)):add(nn.BatchNormalization(2))
  local step = training(model, nn.TripletCriterion { margin = 1 }, torch.randn(4, 2), torch.LongTensor { 1, 2, 1, 2 })
  return function()
    failing.joinTwin()
    dist.parallelize(model, { syncBatchNorm = true })
    return { collectives(x), step() }
  end, { tidy = failing.leaveTwin, forks = true, ends = true, cost = 2 }
end

local function use_one_thread() failing.setThreads(1) end

-- The pool keeps its threads, so each call asks for one more.
scenarios["the pool"] = function()
  local x, threads = torch.rand(300, 300), 1
  return function()
    threads = math.min(threads + 1, 12)
    failing.setThreads(threads)
    return torch.exp(x)
  end, { tidy = use_one_thread }
end

local function loading(workers)
  local weights = torch.randn(3)
  local options = {
    samples = data.List { name = { "a", "bb", "ccc", "dddd" } }, sampler = data.ShuffleSampler { batchSize = 2 },
    workers = workers, seed = 1, transform = function(sample) return weights * torch.uniform(), #sample.name end,
  }
  local loaded, few = package.loaded, { torch = torch, ["torch.core"] = package.loaded["torch.core"] }
  local function tidy()
    use_one_thread()
    package.loaded = loaded
  end
  return function()
    failing.setThreads(2)
    package.loaded = few -- packing does the same for each module that it sees there
    local loader <close>, batches = data.Loader(options), {}
    for _, x, lengths in loader:batches() do batches[#batches + 1] = { x, lengths } end
    return batches
  end, { tidy = tidy }
end

scenarios["the loader"] = function() return loading(0) end
scenarios["the loader's workers"] = function() return loading(2) end
scenarios["the embedding interface"] = function() return failing.embed end

-- Of two files of one name, the first must be the one that loads.
scenarios["require"] = function()
  local first, second, path = scratch.folder(), scratch.folder(), package.path
  scratch.write(first .. "/twice.lua", "return 1")
  scratch.write(second .. "/twice.lua", "return 2")
  return function()
    package.path = ("%s/absent/?.lua;%s/?.lua;%s/?.lua"):format(first, first, second)
    return (require "twice")
  end, { tidy = function() package.path, package.loaded.twice = path, nil end }
end

local function weights_of(recipe) return ("tests/fixtures/format1/%s.safetensors"):format(recipe) end

scenarios["loading a model"] = function()
  local weights, pixels = weights_of "classify", torch.ByteTensor(3, 16, 16):random(0, 255)
  return function() return { failing.loadModel(weights), failing.predict(pixels) } end,
    { tidy = failing.freeModel, forks = true, cost = 3 }
end

for _, recipe in ipairs { "classify", "reid_center", "rcf_edges", "openpose" } do
  scenarios["predicting with " .. recipe] = function()
    local pixels = torch.ByteTensor(3, 16, 16):random(0, 255)
    local file, has_classes = image_core.encode(pixels, "png", 90), failing.loadModel(weights_of(recipe))
    local ask_of_file = has_classes and failing.classify or failing.predict
    return function() return { failing.predict(pixels), ask_of_file(file) } end, { cost = 3 }
  end
end

-- A model gives up on a further state once it has failed to make one, so each call has a new model.
scenarios["a model's second caller"] = function()
  local pixels = torch.ByteTensor(3, 16, 16):random(0, 255)
  local function load() failing.loadModel(weights_of "classify") end
  return function() return failing.predictSecond(pixels) end, { tidy = load, cost = 48 }
end

-- What the second caller's state does, once its modules have loaded.
scenarios["copying a predictor"] = function()
  local packed, shared = predictor.load(weights_of "classify"):pack()
  return function() return predictor.unpack(packed, shared).classes end, { forks = true, cost = 3 }
end

return scenarios
