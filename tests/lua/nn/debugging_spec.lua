local lambda = require "tests.support.lambda"
local nested = require "nn.nested"
local nn = require "nn"
local torch = require "torch"

local function small_network()
  torch.manualSeed(3)
  return nn.Sequential():add("conv", nn.SpatialConvolution(3, 4, 3, 3, 1, 1, 1, 1))
    :add("bn", nn.SpatialBatchNormalization(4)):add(nn.ReLU())
    :add("head", nn.Sequential():add(nn.GlobalAveragePooling()):add(nn.Dropout()):add(nn.Linear(4, 2)))
end

local function snapshot(model)
  return nested.map({ model:state(), model:gradients() }, function(x) return x:clone() end), torch.getRNGState()
end

describe("print(model)", function()
  it("draws the tree, and ends at a module that holds its parent", function()
    local model = nn.Sequential():add("a", nn.Sequential():add(nn.Linear(1, 2)):add(nn.ReLU())):add(nn.Tanh())
    model:get(2).owner = model
    assert.equal([[
nn.Sequential
├─ a: nn.Sequential
│  ├─ 0: nn.Linear(1 -> 2)
│  └─ 1: nn.ReLU
└─ 1: nn.Tanh
   └─ owner: nn.Sequential (above)]], tostring(model))
  end)
end)

describe("summary", function()
  it("lists shapes, parameters and multiply-adds", function()
    assert.equal([[
Module   Type                       Output   Parameters  Multiply-adds
(model)  Sequential                 2x2             130         13,840
conv     SpatialConvolution         2x4x8x8         112         13,824
bn       SpatialBatchNormalization  2x4x8x8           8              -
2        ReLU                       2x4x8x8           -              -
head     Sequential                 2x2              10             16
130 parameters (122 trainable); 13,840 multiply-adds for an input of 2x3x8x8]],
      tostring(small_network():freeze("^bn"):summary({ 2, 3, 8, 8 }, { depth = 1 })))
  end)

  it("gives torchvision's figures for ResNet-18, from one sample's sizes", function()
    local summary = require("models").classifier("resnet18", { classes = 1000 }):summary { 3, 224, 224 }
    assert.same({ 11689512, 1814073344, "1x3x224x224" }, { summary.parameters, summary.multiplyAdds, summary.input })
  end)

  it("leaves the model ready for the backward of its latest forward, even when it fails", function()
    local model, x = small_network(), torch.randn(2, 3, 4, 4)
    local y = model:forward(x)
    local before, random = snapshot(model)
    model:summary { 1, 3, 6, 6 }
    assert.error_matches(function() model:summary { 1, 5, 6, 6 } end, "expected 3 input channels")
    assert.error_matches(function() model:summary() end, "takes an input or its sizes")
    assert.is_true(nested.equal(before, (snapshot(model))) and model.bn.train and model.output == y)
    assert.same(random, torch.getRNGState())
    assert.same(x:size(), model:backward(x, y):size())
  end)
end)

describe("hooks", function()
  local model, x
  before_each(function()
    model, x = nn.Sequential():add(nn.Linear(2, 2, false)):add(nn.ReLU()), torch.Tensor { { 1, 2 } }
    model:get(1).weight:copy(torch.Tensor { { 3, 4 }, { -5, 1 } })
  end)

  it("see and replace inputs and outputs, in order and with gradients, until they are removed", function()
    local kept
    do
      local _ <close> = model:get(1):addInputHook(function(_, input) return input * 2 end)
      local _ <close> = model:get(1):addForwardHook(function(_, _, output) return output + 10 end)
      local _ <close> = model:get(1):addForwardHook(function(_, _, output) kept = output:detach() end)
      assert.same({ { 32, 4 } }, model:forward(x):totable())
      assert.same({ { -4, 10 } }, model:backward(x, torch.ones(1, 2)):totable())
    end
    assert.same({ { 11, 0 } }, model:forward(x):totable())
    assert.same({ { 32, 4 } }, kept:totable())
  end)

  it("see both gradients of a module, and can replace its input's", function()
    local seen = {}
    model.gradInput = nil
    model:get(2):addBackwardHook(function(_, of_input, of_output)
      seen[1] = { of_input:totable(), of_output:totable() }
      return of_input * 10
    end)
    model:get(1):addBackwardHook(function(module, of_input) seen[2] = { torch.type(module), of_input:totable() } end)
    model:forward(x)
    model:backward(x, torch.Tensor { { 2, 3 } })
    assert.same({ { { { 2, 0 } }, { { 2, 3 } } }, { "nn.Linear", { { 60, 80 } } } }, seen)
    assert.same({ { 20, 40 }, { 0, 0 } }, model:get(1).gradWeight:totable())
  end)

  it("work on modules that take labels or tables, and on criterions", function()
    local calls = {}
    local function note(_, of_input) calls[#calls + 1] = of_input == nil and "none" or #nested.flatten(of_input) end
    local lookup = lambda(function(rows) return x[1]:index(1, rows) end)
    local sum, criterion = nn.CAddTable(), nn.MSECriterion()
    for _, module in ipairs { lookup, sum, criterion } do module:addBackwardHook(note) end
    lookup:backward(torch.LongTensor { 2 }, lookup:forward(torch.LongTensor { 2 }))
    sum:backward({ x, x }, sum:forward { x, x })
    assert.same({ { 1, 2 } }, criterion:backward(x, x * 0):totable())
    assert.same({ "none", 2, 1 }, calls)
  end)

  it("refuse what is no function, and results that are no tensors", function()
    assert.error_matches(function() model:addForwardHook(3) end, "a hook is a function")
    model:addForwardHook(function() return 3 end)
    assert.error_matches(function() model:forward(x) end, "a hook returns nothing, or tensors")
  end)
end)

describe("gradcheck", function()
  it("passes batch norm, dropout and a criterion, and leaves everything as it was", function()
    local model, x = small_network(), torch.randn(2, 3, 3, 3)
    model.conv.gradWeight:fill(7)
    local flat, before, random = model:getParameters(), snapshot(model)
    assert.matches("^%d+ gradients agree", select(2, assert(nn.gradcheck(model, x, { samples = 8 }))))
    assert.is_true(nested.equal(before, (snapshot(model))))
    flat:fill(2)
    assert.equal(2, model.conv.bias[1])
    assert.same(random, torch.getRNGState())
    assert.equal("float", model:forward(x):dtype())
    assert(nn.gradcheck(nn.CrossEntropyCriterion(), torch.randn(2, 3), { target = torch.LongTensor { 3, 1 } }))
  end)

  it("names each wrong gradient", function()
    local Wrong = torch.class("Wrong", "nn.Module", {})
    function Wrong:__init() self.weight = torch.Tensor { 3 } end
    function Wrong:updateOutput(x) return x[2] * self.weight[1] end
    function Wrong.updateGradInput(_, x, g) return { x[1] * 0, g * 3 } end
    function Wrong.accGradParameters() end
    local agrees, report = nn.gradcheck(Wrong(), { torch.ones(1), torch.ones(1, 2) })
    assert.is_false(agrees)
    assert.matches("^weight%[1%]: backward gives 0, finite differences [%d.]+$", report)
    local leaky = lambda(function(x) return torch.cmul(x, x:detach()) end)
    assert.matches("^input%[1%]%[2%]: backward gives", select(2, nn.gradcheck(leaky, torch.Tensor { { 0, 1 } })))
    assert.is_false((nn.gradcheck(lambda(function(x) return torch.log(x) end), torch.Tensor { -1 })))
  end)
end)
