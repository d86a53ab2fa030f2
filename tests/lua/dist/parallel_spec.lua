local numbers = require "tests.support.numbers"
local ranks = require "tests.support.ranks"
local scratch = require "tests.support.scratch"
local torch = require "torch"

-- Runs a chunk on `count` ranks, and returns what each one returned.
local function on_ranks(count, chunk)
  local path = scratch.folder() .. "/results.safetensors"
  local code = ([[
    local results = dist.world:gather((function() %s end)())
    if results then torch.save(%q, results) end]]):format(chunk, path)
  local status, _, errors = ranks.run(count, { "-e", code })
  assert(status == 0, errors)
  return table.unpack(torch.load(path))
end

local function trial(count, arguments)
  return on_ranks(count, "return require 'tests.support.reid_trial'" .. arguments)
end

describe("with synchronised batches,", function()
  local function assert_match(expected, actual, limit, groups)
    for _, group in ipairs(groups) do
      numbers.assertClose(numbers.joined(expected, group), numbers.joined(actual, group), limit, group)
    end
  end
  local ALL = { "outputs", "losses", "gradients", "steps", "evaluation" }

  it("2, 3 and 4 ranks take the three float64 steps of one, and stay equal", function()
    local arguments = "('tiny', 'Adam', 'double', { 8, 3, 32, 16 }, 3, true)"
    local one = trial(1, arguments)
    for count = 2, 4 do
      local first, second = trial(count, arguments)
      assert_match(one, first, 1e-7, ALL)
      assert_match(first, second, 0, ALL)
    end
  end)

  it("a rank with no sample still joins, and counts for nothing", function()
    local arguments = "('tiny', 'SGD', 'double', { 3, 3, 32, 16 }, 2, true)"
    assert_match(trial(1, arguments), trial(4, arguments), 1e-7, ALL)
  end)

  it("float32 agrees too", function()
    local arguments = "('tiny', 'SGD', 'float', { 8, 3, 64, 32 }, 1, true)"
    local one, four = trial(1, arguments), trial(4, arguments)
    assert_match(one, four, 1e-3, { "outputs", "losses" })
    assert.is_true(numbers.cosine(numbers.joined(one, "gradients"), numbers.joined(four, "gradients")) > 0.999)
  end)

  it("one rank can read a child's output afterwards, alone", function()
    local first = on_ranks(2, [[
      local model = nn.Sequential():add(nn.BatchNormalization(1, { eps = 0 })):add(nn.Tanh())
      dist.parallelize(model, { syncBatchNorm = true })
      local x = torch.Tensor { { dist.world:rank() } }
      model:backward(x, model:forward(x))
      return dist.world:rank() == 0 and model:get(1).output:item()]])
    assert.equal(-1, first)
  end)
end)

describe("data parallelism", function()
  it("matches PyTorch's DistributedDataParallel on two ranks", function()
    local answer = torch.load "tests/oracle/reid_ranks.safetensors"["resnet18/8 Adam"]
    numbers.assertSketch(answer, (trial(2, "('resnet18/8', 'Adam', 'double', { 8, 3, 32, 16 }, 3)")))
  end)

  it("starts from the first rank's weights, weights shares by their size, and draws apart", function()
    local first, second = on_ranks(2, [[
      local rank, model = dist.world:rank(), nn.Linear(1, 1, false)
      model.weight:fill(5 + rank)
      model.unused = nn.Parameter(torch.ones(1))
      dist.parallelize(model)
      local x = rank == 0 and torch.Tensor { { 1 }, { 2 }, { 3 } } or torch.Tensor { { 10 } }
      model:backward(x, model:forward(x):fill(1 / x:size(1)))
      local gradient = model.gradWeight:item()
      optim.SGD(model, { lr = 0.5, weightDecay = 1 }):step()
      return { gradient, model.weight:item(), model.unused:item(), draw = torch.uniform() }]])
    assert.not_equal(first.draw, second.draw)
    for _, result in ipairs { first, second } do assert.same({ 4, 0.5, 1 }, { table.unpack(result) }) end
  end)

  it("starts reducing the last layers while backward has the first still to do", function()
    local first = on_ranks(2, [[
      local early, late, seen = nn.Linear(1, 2100), nn.Linear(2100, 2100), {}
      local world, spy = dist.world, {}
      local gradients = world:duplicate()
      function spy.size() return 2 end
      function spy.iallreduce(_, buffer)
        seen[#seen + 1] = early.gradWeight:norm() > 0
        return gradients:iallreduce(buffer)
      end
      local model, x = nn.Sequential():add(early):add(late), torch.ones(1, 1)
      dist.parallelize(model).gradients = spy
      model:backward(x, model:forward(x))
      return seen]])
    assert.same({ false, true }, first)
  end)

  it("waits for the first use of a tied weight, even in a hand-written module", function()
    local first = on_ranks(2, [[
      local Add = torch.class("Add", "nn.Module")
      function Add:updateOutput(x) return x + self.weight:sum() end
      function Add:updateGradInput(_, g) return g end
      function Add:accGradParameters(_, g, scale) self.gradWeight:add(scale * g:sum()) end
      local add, linear = Add(), nn.Linear(1, 1, false)
      add.weight = linear.weight:fill(2)
      local model, x = nn.Sequential():add(add):add(linear), torch.ones(1, 1)
      dist.parallelize(model)
      model:forward(x)
      model:backward(x, x * dist.world:rank())
      return linear.gradWeight:item()]])
    assert.equal((3 + 2) / 2, first)
  end)

  it("refuses models that differ, by name", function()
    local code = "dist.parallelize(nn.Sequential():add('head', nn.Linear(2, 3 + dist.world:rank())))"
    local status, _, errors = ranks.run(2, { "-e", code })
    assert.not_equal(0, status)
    assert.matches("the model.*head", errors)
  end)
end)
