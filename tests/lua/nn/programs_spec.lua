-- Seeded random programs of views, writes in place, layers and early reads. Recorded, each must give what it gives
-- when run op by op, and the gradient that finite differences give. NNLUA_TRIALS asks for a longer search.
local Lambda = require "tests.support.lambda"
local nn = require "nn"
local numbers = require "tests.support.numbers"
local torch = require "torch"

local SIZE = { 2, 3, 3, 3 }

-- Each takes two maps and the model, and gives a map.
local STEPS = {
  function(a, b) return a + b end,
  function(a, b) return torch.cmul(a, torch.tanh(b)) end,
  function(a, b) return a - b:mean { 3, 4 } end,
  function(a, b) return a + b:mean() end,
  function(a, b) return torch.cat(a:narrow(2, 1, 1), b:narrow(2, 2, 2), 2) end,
  function(a) return a:transpose(3, 4) end,
  function(a) return a:permute(1, 3, 4, 2) end,
  function(a) return a:transpose(2, 3):contiguous():mul(0.5) end,
  function(a) return a:narrow(1, 1, 1):expand(SIZE):contiguous():add(1) end,
  function(a) return a:clone() end,
  function(a) return a:reshape(-1):view(SIZE) end,
  function(a) return a:softmax(2) end,
  function(a, b) return a:add(0.5, b) end,
  function(a) return a:mul(-0.7) end,
  function(a, b) return a:sin(b) end,
  function(a, b) return a:copy(b) end,
  function(a, b) return a:indexCopy(2, torch.LongTensor { 3, 1 }, b:narrow(2, 1, 2)) end,
  function(a, b) return a:narrow(3, 2, 2):csub(b:narrow(3, 1, 2)) and a end,
  function(a, b) return a[2][1]:copy(b[1][3]:t()) and b end,
  function(a) return a:sum(1):totable() and a end,
  function(a, b) return torch.empty("double", SIZE):copy(a):add(b) end,
  function(a, _, model) return torch.cmul(a, model.gain) end,
  function(a, _, model) return model.conv(a) end,
  function(a, _, model) return model.norm(a) end,
  function(a, _, model) return model.fixed(a) end,
  function(a, _, model) return model.relu(a) end,
  function(a, _, model) return model.pool(a) end,
  function(a, _, model) return model.twice(a) end,
  function(a, _, model) return model.norm(model.relu(model.conv(a))) end,
  function(a, _, model) return model.relu(model.norm(model.conv(a))) end,
  function(a, b, model) return model.relu(model.norm(a) + b) end,
}

-- Hand-written, and free with the gradient that it is given.
local Twice = torch.class("tests.Twice", "nn.Module", {})
function Twice.updateOutput(_, x) return x * 2 end
function Twice.updateGradInput(_, _, gradient) return gradient:mul(2) end

local function random_model(seed)
  local generator, program = torch.Generator(seed), {}
  for i = 1, 8 do
    program[i] = { generator:random(#STEPS), generator:random(math.max(1, i - 2), i), generator:random(i) }
  end
  local model = Lambda(function(x, self)
    local maps = { x:clone() }
    for i, step in ipairs(program) do
      maps[i + 1] = STEPS[step[1]](maps[step[2]], maps[step[3]], self)
    end
    return maps[#maps] + maps[seed % #maps + 1]
  end)
  torch.manualSeed(seed)
  model.gain, model.conv = nn.Parameter(torch.randn(3)), nn.SpatialConvolution(3, 3, { kernel = 3, pad = 1 })
  model.norm, model.fixed = nn.SpatialBatchNormalization(3), nn.SpatialBatchNormalization(3):evaluate()
  model.relu, model.twice = nn.HardTanh(-0.31, 100), Twice()
  model.pool = nn.SpatialMaxPooling { kernel = 3, stride = 1, pad = 1 }
  model.train = seed % 3 > 0 -- or backward is all replay
  return model:double()
end

local function check(seed)
  local model, what = random_model(seed), "program " .. seed
  local x, weights = numbers.uniform(seed, SIZE), numbers.uniform(-seed, SIZE)
  numbers.assertClose(model.fn(x, model), model:forward(x), 1e-9, what)

  local input_gradient = model:backward(x, weights)
  assert(input_gradient:isContiguous(), what .. ": the input's gradient is not contiguous")
  local values, gradients = model:parameters()
  values[#values + 1], gradients[#gradients + 1] = x, input_gradient
  local directions, slope = {}, 0
  for i, value in ipairs(values) do
    directions[i] = numbers.uniform(1000 * seed + i, value:size())
    slope = slope + directions[i]:dot(gradients[i])
  end
  local function moved_by(distance)
    for i, value in ipairs(values) do value:add(distance, directions[i]) end
    return model.fn(x, model):dot(weights)
  end
  assert.near((moved_by(1e-7) - moved_by(-2e-7)) / 2e-7, slope, 1e-5 * (1 + math.abs(slope)), what)
end

it("a recorded program does what it does unrecorded, and has its gradient", function()
  for seed = 1, tonumber(os.getenv "NNLUA_TRIALS") or 150 do check(seed) end
end)
