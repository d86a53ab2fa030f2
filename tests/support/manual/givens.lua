-- What each page's Lua takes for granted: globals, and files in the working folder. Runs in the page's own process.
local data = require "data"
local nn = require "nn"
local optim = require "optim"
local tiny = require "tests.support.manual.tiny"
local torch = require "torch"

local givens = {}

local function photos(...)
  for _, path in ipairs { ... } do tiny.photo(path) end
end

local function classifier()
  local model = nn.Linear(4, 2)
  local function sample() return torch.randn(4), 1 end
  local loader = data.Loader { samples = 4, sampler = data.ShuffleSampler { batchSize = 2 }, transform = sample }
  local sgd = optim.SGD(model, { lr = 0.1 })
  return { model = model, loader = loader, criterion = nn.CrossEntropyCriterion(), sgd = sgd }
end

givens["docs/cli.md"] = function() return { path = "." } end
givens["docs/data.md"] = function() photos("a.jpg", "b.jpg", "c.png") end
givens["docs/images.md"] = function() photos "photo.jpg" end
givens["docs/precision.md"] = classifier
givens["docs/training.md"] = classifier

givens["docs/distributed.md"] = function() return { gradients = torch.ones(3), tasks = { os.clock } } end

givens["docs/edge-benchmark.md"] = function()
  local folder = "BSDS500/data/groundTruth/test/"
  tiny.copy(tiny.data "rcf_edges", "BSDS500/data")
  for _, name in ipairs { "100007", "100039" } do
    photos("maps/" .. name .. ".png")
    require("edges.truth").save(folder .. name .. ".mat", torch.eye(48):unsqueeze(1))
  end
end

givens["docs/predict.md"] = function()
  local train, model = require "train", require("models").classifier("tiny"):evaluate()
  photos("photos/a.jpg", "photos/b.jpg")
  torch.save("tiny.safetensors", model:state())
  local words = { "--weights", "tiny.safetensors", "--predict", "photos", "--results", "scores.csv" }
  return { model = model, run = train.Run(train.options(require "classify.settings", words)) }
end

givens["docs/pose-data.md"] = function()
  tiny.copy(tiny.data "openpose", "datasets/coco")
  tiny.results("openpose", "results.json")
end

givens["docs/pose-maps.md"] = function()
  return {
    skeleton = require("pose.skeleton").coco(),
    pixels = torch.ByteTensor(3, 48, 48),
    joints = torch.DoubleTensor(1, 18, 3):uniform(1, 47),
    model = require "models.openpose" { stages = 1, width = 1 / 16 }:evaluate(),
  }
end

return givens
