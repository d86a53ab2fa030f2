-- No call crashes the process or spoils the state. tests/fuzz/api.lua searches for longer.
local Lambda = require "tests.support.lambda"
local nn = require "nn"
local optim = require "optim"
local profiler = require "profiler"
local run_session = require "tests.fuzz.api.run"
local torch = require "torch"
local vision = require "vision.core"

it("random calls of the whole API give errors or the right answers", function()
  local tally, problem = run_session(1, 50)
  assert.truthy(tally, problem)
  assert.is_true(tally.successes > 3000 and tally.comparisons > 200 and #torch.keys(tally.reached) > 500)
end)

it("a finalizer cannot take away what a kernel may be using", function()
  local layer, refusals = nn.Linear(1, 1), {}
  local optimizer = optim.Adam(layer)
  setmetatable({}, { __gc = function()
    for i, attempt in ipairs {
      function() optimizer:loadState(optimizer:state()) end,
      function() layer.gradWeight = torch.ones(1, 1) end,
      function() torch.setnumthreads(9) end,
      function() nn.detectAnomaly(false) end,
      profiler.start,
    } do refusals[i] = select(2, pcall(attempt)) end
  end })
  collectgarbage()
  for i = 1, 5 do assert.matches("a finalizer cannot", refusals[i]) end
end)

it("passes nested without end overflow no stack", function()
  local function nest()
    local model, x = nn.Sequential():add(nn.Identity()), torch.ones(1)
    model:get(1):addBackwardHook(nest)
    model:backward(x, model:forward(x))
  end
  assert.error_matches(nest, "a hand%-written backward failed")
  assert.truthy(nn.BatchNormalization(1):state().running_mean, "a new module has no buffers")
end)

it("a lack of memory or an interrupt while a tensor is read does not leave it empty in a copy", function()
  local methods = require("torch.core").methods
  local layer, detach = nn.Linear(2, 2), methods.detach
  finally(function() methods.detach = detach end)
  for _, problem in ipairs { "not enough memory", "interrupted!" } do
    methods.detach = function() error(problem, 0) end
    assert.error_matches(function() layer:clone() end, problem)
  end
end)

it("one handle can be two arguments", function()
  local features, score = torch.eye(2), nil
  Lambda(function(pairs)
    local ids = pairs:select(2, 1)
    score = vision.scoreRanking(features, ids, ids, features, ids, torch.LongTensor { 7, 7 })
    return pairs
  end):forward(torch.LongTensor { { 1, 9 }, { 2, 9 } })
  assert.equal(1, score)
end)

it("absurd boundary counts are refused", function()
  local counts = torch.LongTensor(2, 1, 4):fill(math.maxinteger)
  assert.error_matches(function() vision.measureBoundaries(counts) end, "a count is negative or absurd")
end)

it("an interrupt at any point of a step, and of tidying up after it, leaves no trace", function()
  local model, x = nn.Sequential():add(nn.Identity()), torch.ones(2)
  model:get(1):addBackwardHook(function() end)
  local function step() return model:backward(x, model:forward(x)) end
  for instructions = 10, math.huge, 10 do
    local thread = coroutine.create(step)
    local function interrupt()
      debug.sethook(thread, interrupt, "", 1)
      error "interrupted!"
    end
    debug.sethook(thread, interrupt, "", instructions)
    if coroutine.resume(thread) then break end
    assert.truthy(nn.BatchNormalization(1):state().running_mean, "a new module has no buffers")
  end
  assert.equal(2, step():sum())
end)
