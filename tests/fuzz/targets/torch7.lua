-- Torch7's files, in binary and as text, and the modules that are made from them.
local mutate = require "tests.fuzz.mutate"
local nn = require "nn"
local t7 = require "tests.support.t7"
local torch = require "torch"
local weights = require "tests.fuzz.weights"

local object = t7.object
local MODES = { "binary", "narrow", "cuda", "text" }

local target = { read = weights.read }

target.tokens = mutate.words [[tds.Hash tds.Vec torch.CudaTensor torch.HalfStorage torch.CharStorage torch.LongStorage
  torch.ByteTensor torch.Storage torch.Timer nn.DataParallelTable nn.Rare cudnn.ClippedReLU nngraph.Node optim.SGD
  weight bias gradWeight output modules childNames parameters running_std nll ignoreIndex divide forward size steps
  nn.gModule nn.Copy nn.MultiCriterion nn.SpatialFullConvolution nn.SpatialMaxPooling nn.CrossEntropyCriterion]]
for _, name in ipairs(torch.keys(nn)) do
  if name:find("^%u") then table.insert(target.tokens, "nn." .. name) end
end
target.values = {
  torch.ones(1), torch.ones(2, 2, 2), torch.ones(1):expand(1 << 15, 1 << 15), torch.ByteTensor { 1, 2 }, torch.Tensor(),
  torch.LongTensor { 1, 2 }, torch.ones(2):double(), torch.LongStorage { 2, -1 }, object("nn.Identity", {}),
  object("Point", {}), function() end,
}

local function examples()
  local x, ones = torch.range(1, 6):view(2, 3), torch.ones(2)
  local function sequence(...) return object("nn.Sequential", { modules = { ... }, train = false }) end
  local input = { mapindex = {} }
  local nodes = {
    object("nngraph.Node", { data = input }),
    object("nngraph.Node", { data = { mapindex = { input }, selectindex = 1, module = object("nn.Tanh", {}) } }),
  }
  local data = { x:t(), x[2], bytes = torch.ByteTensor { 10, 32 }, text = "a\nb", on = false, size = x:size() }
  data.again, data.code = data, function() end
  local nll = object("nn.ClassNLLCriterion", { weights = ones, sizeAverage = true })
  return {
    data,
    { model = sequence(object("nn.Linear", { weight = x, bias = ones }), object("nn.Linear", { weight = x:t() })) },
    object("nn.SpatialConvolutionMM", { weight = x, bias = ones, nOutputPlane = 2, kW = 3, kH = 1, padding = 0 }),
    object("cudnn.SpatialBatchNormalization", { weight = ones, running_mean = ones, running_std = ones, eps = 1e-3 }),
    object("nn.DataParallelTable", { modules = { sequence(object("nn.Rare", { weight = ones })) } }),
    sequence(object("cudnn.SpatialAveragePooling", { kW = 3, mode = "EXCLUDE" }), object("nn.HardTanh", {}),
      object("nn.Copy", { output = ones }), object("nn.View", { size = torch.LongStorage { -1 } })),
    object("nn.gModule", { forwardnodes = nodes, outnode = nodes[2] }),
    object("nn.MultiCriterion", { criterions = { object("nn.CrossEntropyCriterion", { nll = nll }) }, weights = ones }),
  }
end

local EXAMPLES = examples()

function target.seeds()
  local seeds = {}
  for _, example in ipairs(EXAMPLES) do
    for _, mode in ipairs { "binary", MODES[#seeds // 2 % 3 + 2] } do
      seeds[#seeds + 1] = t7.encode(example, mode)
    end
  end
  return seeds
end

function target.inside(_, pool)
  return math.random(2) == 1 and t7.encode(mutate.tree({ mutate.pick(EXAMPLES) }, pool)[1], mutate.pick(MODES))
end

return target
