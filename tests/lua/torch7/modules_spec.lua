local Lambda = require "tests.support.lambda"
local nn = require "nn"
local numbers = require "tests.support.numbers"
local optim = require "optim"
local scratch = require "tests.support.scratch"
local torch = require "torch"

local function small()
  return nn.Sequential():add("first", nn.Linear(2, 3)):add(nn.BatchNormalization(3)):add(nn.Linear(3, 2))
end

local function learn(model, x) return model:backward(x, torch.cmul(model:forward(x), x)) end

describe("getParameters", function()
  it("keeps values, gradients, ties and optimizers, and gives the same vectors again", function()
    local branch, x = nn.Linear(2, 2), torch.randn(3, 2)
    local model = nn.Sequential():add(branch):add(branch:clone("weight", "bias", "gradWeight", "gradBias"))
    local sgd = optim.SGD(model, { lr = 1 })
    learn(model, x)
    local weight, gradient = branch.weight:clone(), branch.gradWeight:clone()
    local values, gradients = model:getParameters()
    assert.same({ 6, 6 }, { values:size(1), gradients:size(1) })
    assert.is_true(values:sub(1, 4):equal(weight:view(4)) and gradients:sub(1, 4):equal(gradient:view(4)))
    assert.is_true(rawequal(values, model:getParameters()))
    sgd:step()
    assert.is_true(values:sub(1, 4):equal((weight - gradient):view(4)))
    values:zero()
    assert.equal(0, model:get(2).weight:norm())
  end)

  it("has a convolution see each change of the vector", function()
    local model = nn.Sequential():add(nn.SpatialConvolution(16, 16, 3, 3)):add(nn.SpatialConvolution(16, 16, 3, 3))
    local x, values = torch.randn(1, 16, 6, 6), model:evaluate():getParameters()
    for _ = 1, 3 do
      values:normal()
      numbers.assertClose(model:clone():forward(x), model:forward(x), 1e-5)
    end
  end)

  it("has earlier vectors follow a move, a new layer or a new type", function()
    local model = small()
    local part = model.first:getParameters()
    local whole = model:getParameters()
    model:add(nn.Linear(2, 1)):getParameters()
    model:double()
    part:fill(7)
    assert.same({ 26, "double", 7, 7 }, { whole:size(1), whole:dtype(), whole[9], model.first.bias[3] })
    assert.equal(17, model:freeze("first"):getParameters():size(1))
  end)

  it("has a vector that cannot follow say so", function()
    local shared = nn.Linear(2, 2)
    local one = nn.Sequential():add(nn.Linear(2, 2)):add(shared)
    local values = one:getParameters()
    nn.Sequential():add(nn.Linear(2, 2)):add(shared):getParameters()
    assert.error_matches(function() values:zero() end, "this vector is out of date")
    assert.error_matches(function() torch.add(values, 1) end, "this vector is out of date")
    assert.equal(12, one:getParameters():size(1))
  end)

  it("takes the parameters that a class lists itself", function()
    local Scale = torch.class("tests.Scale", "nn.Module", {})
    function Scale:__init() self.factor, self.slope = torch.ones(1), torch.zeros(1) end
    function Scale:parameters() return { self.factor }, { self.slope } end
    function Scale:updateOutput(x) return x * self.factor[1] end
    function Scale:updateGradInput(_, g) return g * self.factor[1] end
    function Scale:accGradParameters(x, g) self.slope:add(x:dot(g)) end
    local model = nn.Sequential():add(Scale()):clone()
    local values, gradients = model:getParameters()
    values:fill(2)
    learn(model, torch.Tensor { 1, 2 })
    assert.same({ 18 }, gradients:totable())
  end)
end)

describe("a weight that views another", function()
  local path = scratch.folder() .. "/tied.net"
  local function autoencoder(shares_gradient)
    local encoder, decoder, part = nn.Linear(3, 4), nn.Linear(4, 3), nn.Linear(3, 3)
    decoder.weight, part.weight = encoder.weight:t(), encoder.weight:narrow(1, 2, 3)
    if shares_gradient then decoder.gradWeight = encoder.gradWeight:t() end
    return nn.Sequential():add(part):add(encoder):add(decoder)
  end
  local operations = {
    getParameters = function(model) return model end,
    clone = nn.Module.clone,
    double = nn.Module.double,
    ["torch.save"] = function(model)
      torch.save(path, model)
      return torch.load(path)
    end,
  }

  for name, operation in pairs(operations) do
    it("stays tied through " .. name, function()
      local model = operation(autoencoder(true))
      local values = model:getParameters():normal()
      assert.equal(12 + 3 + 4 + 3, values:size(1))
      assert.is_true(model:get(3).weight:equal(model:get(2).weight:t()))
      assert.is_true(model:get(1).weight:equal(values:sub(7, 15):view(3, 3)))
    end)
  end

  it("passes gradcheck", function() assert(nn.gradcheck(autoencoder(true), torch.randn(2, 3))) end)

  it("adds to that one's gradient in the vector, before and after it is made", function()
    for _, shares_gradient in ipairs { true, false } do
      local model, x = autoencoder(shares_gradient), torch.randn(5, 3)
      local apart = nn.Sequential():add(nn.Linear(3, 3)):add(nn.Linear(3, 4)):add(nn.Linear(4, 3))
      apart:loadState(model:state())
      learn(apart, x)
      local expected = apart:get(2).gradWeight + apart:get(3).gradWeight:t()
      expected:narrow(1, 2, 3):add(apart:get(1).gradWeight)
      learn(model, x)
      for _, each in ipairs { model:clone(), model } do
        local _, gradients = each:getParameters()
        numbers.assertClose(expected:view(12), gradients:sub(4, 15), 1e-5)
        learn(each, x)
        numbers.assertClose(expected:view(12) * 2, gradients:sub(4, 15), 1e-5)
      end
    end
  end)
end)

describe("a module's copy", function()
  local path = scratch.folder() .. "/model.net"
  local function saved(model)
    torch.save(path, { model = model })
    return torch.load(path).model
  end

  for name, copy in pairs { clone = nn.Module.clone, ["torch.save"] = saved } do
    it("by " .. name .. " is alike and apart", function()
      local model, x = small():add(nn.Linear(2, 2)):add(nn.Linear(2, 2)):double(), torch.randn(4, 2):double()
      model:get(5).weight = model:get(4).weight
      learn(model:freeze "first.bias", x)
      local twin = copy(model:evaluate())
      assert.equal(tostring(model), tostring(twin))
      assert.same(torch.keys(model:state()), torch.keys(twin:state()))
      assert.is_true(rawequal(twin:get(4).weight, twin:get(5).weight) and twin.first.bias:isFrozen())
      assert.is_true(model:forward(x):equal(twin:forward(x)))
      twin:reset()
      assert.is_false(model.first.weight:equal(twin.first.weight) or model:get(2).running_mean:norm() == 0)
    end)
  end

  it("that shares weights adds to one gradient, as in a network unrolled by hand", function()
    local cell, x = nn.Linear(2, 2), torch.randn(3, 2)
    local later, whole = cell:clone("weight", "bias"), nn.Sequential():add(cell:clone())
    local output = later:forward(cell:forward(x))
    cell:backward(x, later:backward(cell.output, torch.cmul(output, x)))
    learn(whole:add(whole:get(1)), x)
    numbers.assertClose(whole:get(1).gradWeight, cell.gradWeight, 1e-6)
  end)

  it("is not saved with code, and not loaded without its class", function()
    assert.error_matches(function() saved(Lambda(print)) end, "cannot save the function 'fn' of a tests.Lambda")
    torch.save(path, { ["nnlua.objects"] = { { class = "nn.Unheard", keys = {}, values = {} } } })
    assert.matches('"nn.Unheard"; define that class', tostring(select(2, pcall(torch.load, path))))
  end)
end)

describe("a module", function()
  it("finds and replaces its parts", function()
    local model = nn.Sequential():add(small())
    local found, parents = model:findModules "nn.Linear"
    assert.is_true(#found == 2 and found[2] == model:get(1):get(3) and parents[2] == model:get(1))
    model:replace(function(module) return torch.type(module) == "nn.Linear" and nn.Identity() or module end)
    assert.equal("nn.Identity", torch.type(model:get(1).first))
  end)

  it("steps on one gradient alone", function()
    local layer, x = nn.Linear(1, 1, false), torch.Tensor { 2 }
    layer.weight:fill(1)
    layer.gradWeight:fill(5)
    layer:accUpdateGradParameters(x, layer:forward(x), 0.5)
    assert.same({ -1, 5 }, { layer.weight:item(), layer.gradWeight:item() })
  end)

  it("refuses Torch7's way of freezing, which would do nothing", function()
    assert.error_matches(function() nn.Linear(1, 1).accGradParameters = function() end end, "call its freeze")
  end)

  it("is wired by nngraph", function()
    require "nngraph"
    local a, b = nn.Identity()(), nn.Identity()()
    local first, second = nn.SplitTable(1)(b):split(2)
    local graph = nn.gModule({ a, b }, { nn.CMulTable() { nn.MulConstant(2)(a), first }, second })
    local input = { torch.Tensor { 3 }, torch.Tensor { { 5 }, { 7 } } }
    local output = graph(input)
    local gradient = graph:backward(input, { torch.ones(1), torch.ones(1) })
    assert.same({ 30, 7, 10, { { 6 }, { 1 } } }, { output[1][1], output[2][1], gradient[1][1], gradient[2]:totable() })
    assert.error_matches(function() nn.gModule({ a }, { first }) end, "not among the graph's inputs")
  end)
end)
