-- Random networks are edited at random between forward and backward, or from a hook in the middle of backward. The
-- gradients must be refused, or be those of an untouched twin whose modules ran apart. NNLUA_TRIALS asks for more.
local Lambda = require "tests.support.lambda"
local nested = require "nn.nested"
local nn = require "nn"
local numbers = require "tests.support.numbers"
local optim = require "optim"
local random_graph = require "tests.support.random_graph"
local sys_core = require "sys.core"
local torch = require "torch"

local TRIALS = tonumber(os.getenv "NNLUA_TRIALS") or 200
local REFUSALS = { "has been changed", "changed its type or size", "needs the input of the latest", "has been closed" }

local Gain = torch.class("tests.Gain", "nn.Module", {})
function Gain:__init() self.weight = torch.DoubleTensor { 1.5 } end
function Gain:updateOutput(x) return x * self.weight[1] end
function Gain:updateGradInput(_, g) return g * self.weight[1] end
function Gain:accGradParameters(x, g, scale) self.gradWeight:add(scale * x:dot(g)) end

local function pick(list) return list[math.random(#list)] end

local function values_of(map)
  local list = {}
  for i, key in ipairs(nested.keys(map)) do list[i] = map[key] end
  return list
end

local function write_inside_forward(x, fails)
  local writer = Lambda(function(one)
    x:add(one)
    x:totable()
    return fails and error "stopped" or one
  end)
  pcall(writer.forward, writer, torch.ones(1))
end

local TENSOR_EDITS = {
  function(x) x:mul(2) end,
  function(x) x:view(-1)[1] = 7 end,
  function(x) x:narrow(-1, 1, 1):fill(3) end,
  function(x) x:storage()[x:storageOffset()] = 7 end,
  function(x) x:detach():uniform(1, 2) end,
  function(x) x:apply(function(value) return value + 1 end) end,
  function(x) x:maskedFill(x:eq(x), 2) end,
  function(x) torch.add(x, x, 1) end,
  function(x) x:set(x + 1) end,
  function(x) x:set(x:float()) end,
  function(x) x:resize(x:nElement() + 1):fill(1) end,
  function(x) x.new(x):resize(1):fill(9) end,
  function(x) local _ <close> = x end,
  function(x) sys_core.readTensor(("\64"):rep(8 * x:nElement()), "F64", x) end,
  function(x) write_inside_forward(x, false) end,
  function(x) write_inside_forward(x, true) end,
}

local function step(model, optimizer)
  for _, gradient in pairs(model:gradients()) do gradient:fill(1) end
  optimizer:step()
  model:zeroGradParameters()
end

local MODEL_EDITS = {
  function(model) step(model, optim[pick { "SGD", "Adam", "RMSprop" }](model, { lr = 0.5 })) end,
  function(model) model:loadState(nested.map(model:state(), function(x) return x + 1 end)) end,
  function(model) model:reset() end,
  function(model) model:float() end,
  function(model) model:float():double() end,
  function(model) model:getParameters() end,
  function(model) model:getParameters():mul(2) end,
  function(model) model[pick { "training", "evaluate", "clearState", "clone", "recompute" }](model) end,
  function() collectgarbage "step" end,
}

local function build(seed, dtype)
  local graph, gain = random_graph(seed, dtype or "double"), seed % 2 == 0 and Gain() or nn.Identity()
  local model = Lambda(function(x) return (graph:forward(gain:forward(x))) end)
  model.gain, model.parts, model.train = gain, graph.modules, graph.trains
  return model[dtype or "double"](model), graph, numbers.uniform(seed, graph.size):to(dtype or "double")
end

local function gradients_for(seed, output)
  return { numbers.uniform(seed + 1, output[1]:size()), numbers.uniform(seed + 2, output[2]:size()) }
end

local function all_gradients(model, input_gradient)
  local gradients = model:gradients()
  gradients.input = input_gradient
  return gradients
end

local function expected_gradients(seed)
  local model, graph, input = build(seed)
  local output, values = graph:forward(model.gain:forward(input))
  return all_gradients(model, model.gain:backward(input, graph:backward(values, gradients_for(seed, output))))
end

-- An edit may itself be refused, as when an earlier one has closed its tensor.
local function edit(model, others, in_backward)
  pcall(function()
    if not in_backward and math.random(3) == 1 then return pick(MODEL_EDITS)(pick { model, pick(model.parts) }) end
    pick(TENSOR_EDITS)(pick { pick(values_of(model:state())), pick(others), pick(model.parts).output })
  end)
end

local function is_edited_by_hook(seed) return seed % 4 == 1 end

local function edited_gradients(seed)
  local model, _, input = build(seed)
  local others, from_hook = { input }, is_edited_by_hook(seed)
  if seed % 5 == 0 then model:recompute() end
  if seed % 7 == 0 then model:getParameters() end
  if from_hook then pick(model.parts):addBackwardHook(function() edit(model, others, true) end) end
  local output = model:forward(input)
  local gradients = gradients_for(seed, output)
  others[2], others[3] = output[1], output[2]
  for _ = 1, from_hook and 0 or math.random(2) do edit(model, others) end
  return all_gradients(model, model:backward(input, gradients))
end

local function is_refusal(problem)
  for _, words in ipairs(REFUSALS) do
    if problem:find(words, 1, true) then return true end
  end
end

describe("after random edits in place", function()
  it("backward refuses, or gives the gradients of the forward that ran", function()
    local refused = 0
    for seed = 1, TRIALS do
      local ok, actual = pcall(edited_gradients, seed)
      assert(ok or is_refusal(actual), ("graph %d: %s"):format(seed, actual))
      refused = refused + (ok and 0 or 1)
      local twin = ok and expected_gradients(seed)
      for name, gradient in pairs(ok and actual or {}) do
        local expected = twin[name]
        local is_right
        if gradient:isSameSizeAs(expected) then
          is_right = gradient:double():dist(expected) <= 1e-6 * (1 + expected:norm())
        else -- a parameter was resized after it got its gradient, or is one that no output depends on
          is_right = gradient:norm() == 0 and (is_edited_by_hook(seed) or expected:norm() == 0)
        end
        assert(is_right, ("graph %d: gradient %s is wrong"):format(seed, name))
      end
    end
    assert.is_true(refused > TRIALS / 5 and refused < TRIALS * 4 / 5, refused .. " were refused")
  end)

  it("the next forward uses no weight that it has packed before", function()
    local compared = 0
    for seed = 1, TRIALS // 4 do
      local model, _, input = build(seed, "float")
      for _ = 1, 2 do model:evaluate():forward(input) end
      edit(model, { input })
      local ok, output = pcall(model.forward, model:evaluate(), input)
      local fresh = build(seed, "float"):evaluate()
      if ok and pcall(fresh.loadState, fresh, model:state()) then
        assert.same(tostring(fresh:forward(input)[1]:sum()), tostring(output[1]:sum()), "graph " .. seed)
        compared = compared + 1
      end
    end
    assert.is_true(compared > TRIALS / 8, compared .. " were compared")
  end)
end)

describe("an edit", function()
  local x, gradient = torch.Tensor { { 3, 4 } }, torch.ones(1, 2)

  it("of a weight by a hook is refused by the op that would read it", function()
    local model = nn.Sequential():add(nn.Linear(2, 2)):add(nn.Tanh())
    model:get(2):addBackwardHook(function() model:get(1).weight:mul(2) end)
    model:forward(x)
    assert.error_matches(function() model:backward(x, gradient) end, "of linear layer %(size 2x2%) has been changed")
  end)

  it("of a hand-written module's weight is refused", function()
    local gain = Gain():float()
    gain:forward(x)
    gain.weight:mul(2)
    assert.error_matches(function() gain:backward(x, gradient) end, "of tests.Gain has been changed since forward")
    gain:forward(x)
    assert.same({ { 3, 3 } }, gain:backward(x, gradient):totable())
  end)

  it("of the type is refused before backward, and converts the gradients after it", function()
    local layer = nn.Linear(2, 2)
    layer:forward(x)
    assert.error_matches(function() layer:double():backward(x, gradient) end, "changed its type or size since forward")
    layer:float():forward(x)
    layer:backward(x, gradient)
    assert.same({ "double", { { 3, 4 }, { 3, 4 } } }, { layer:double().gradWeight:dtype(), layer.gradWeight:totable() })
  end)

  it("by a forward that then fails is seen", function()
    local layer, input = nn.Linear(2, 2), x:clone()
    layer:forward(input)
    write_inside_forward(input, true)
    assert.error_matches(function() layer:backward(input, gradient) end, "has been changed in place")
  end)

  it("through a storage, or through rows that overlap, is refused", function()
    local buffer = torch.range(1, 4)
    local windows = torch.Tensor(buffer:storage(), 1, { 3, 2 }, { 1, 1 })
    assert.same({ 3, 5, 7 }, windows:sum(2):view(3):totable())
    assert.error_matches(function() windows:add(1) end, "whose rows overlap cannot be written")
    local reader = Lambda(function(y) return buffer:copy(y) and windows * 2 end)
    assert.error_matches(function() reader:forward(buffer + 1) end, "no gradient passes through a view whose rows")
    assert.error_matches(function() Lambda(function(y) return torch.Tensor(y:storage()) end):forward(x) end,
      "no gradient passes through a storage")
  end)
end)
