local Lambda = require "tests.support.lambda"
local nested = require "nn.nested"
local nn = require "nn"
local numbers = require "tests.support.numbers"
local optim = require "optim"
local torch = require "torch"

describe("a module", function()
  local function network()
    return nn.Sequential()
      :add(nn.SpatialConvolution(3, 4, 3, 3, 1, 1, 1, 1))
      :add("bn", nn.SpatialBatchNormalization(4))
      :add(nn.ReLU()):add(nn.GlobalAveragePooling()):add(nn.Linear(4, 2))
  end

  it("is userdata, with PyTorch's keys", function()
    local model = network()
    assert.equal("userdata", type(model))
    assert.same({ "0.bias", "0.weight", "4.bias", "4.weight", "bn.bias", "bn.num_batches_tracked", "bn.running_mean",
      "bn.running_var", "bn.weight" }, nested.keys(model:state()))
    assert.same({ "0.bias", "0.weight", "4.bias", "4.weight", "bn.bias", "bn.weight" }, nested.keys(model:gradients()))
    assert.equal(model:get(2), model.bn)
    assert.matches("\n├─ bn: nn.SpatialBatchNormalization(4)\n", tostring(model), nil, true)
  end)

  it("names children, parameters and buffers after its fields", function()
    local module = Lambda(function(x, self)
      self.scratch = torch.ones(1)
      return x
    end)
    module.heads, module.gain, module.count = { nn.Linear(1, 1, false) }, nn.Parameter(torch.ones(1)), torch.ones(1)
    module.owner, module._cache = module, torch.ones(1)
    module:forward(torch.ones(1))
    assert.same({ "count", "gain", "heads.0.weight" }, nested.keys(module:state()))
    assert.same({ "gain", "heads.0.weight" }, nested.keys(module:gradients()))
  end)

  it("keeps names in step when a container is edited", function()
    local model = network():insert(nn.Identity(), 1)
    assert.equal(model:get(3), model.bn)
    model:remove(1)
    model.bn = nn.Identity()
    assert.same({ "nn.Identity", 5 }, { torch.type(model:get(2)), model:size() })
  end)

  it("loads a state whole or not at all", function()
    local model, state = network(), network():state()
    local before, extra = model:get(1).weight:clone(), { ["0.weight"] = state["0.weight"], extra = torch.ones(1) }
    assert.error_matches(function() model:loadState(extra) end, "'0.bias' is missing, as are 6 more")
    extra["4.weight"] = torch.ones(3, 4)
    assert.error_matches(function() model:loadState(extra, { strict = false }) end,
      "'4.weight' is 3x4, but the model's is 2x4")
    assert.is_true(before:equal(model:get(1).weight))
    extra["4.weight"] = nil
    local missing, unexpected = model:loadState(extra, { strict = false })
    assert.same({ 7, { "extra" } }, { #missing, unexpected })
    assert.is_true(state["0.weight"]:equal(model:get(1).weight))
  end)

  it("lists and updates a tied weight once, with both gradients", function()
    local first, second = nn.Linear(1, 1, false), nn.Linear(1, 1, false)
    second.weight = first.weight:fill(3)
    local model, x = nn.Sequential():add(first):add(second), torch.ones(1, 1)
    model:forward(x)
    model:backward(x, x)
    assert.same({ 1, 6 }, { #model:parameters(), second.gradWeight:item() })
    optim.SGD(model, { lr = 0.25 }):step()
    assert.equal(1.5, first.weight:item())
  end)

  it("says which child failed, and at which line", function()
    local model = nn.Sequential():add("body", network())
    local ok, problem = pcall(function() model:forward(torch.ones(2, 5, 4, 4)) end)
    assert.is_false(ok)
    assert.matches("module_spec.lua:%d+: convolution: expected 3 input channels, but got size 2x5x4x4 "
      .. "%(in body.0, an nn.SpatialConvolution%)", problem)
    assert.same({ 2, 2 }, model:forward(torch.ones(2, 3, 4, 4)):size())
  end)

  it("names a wrong label with its sample", function()
    local x = torch.randn(3, 4)
    for _, criterion in ipairs { nn.CrossEntropyCriterion(), nn.CenterCriterion(4, 4) } do
      assert.error_matches(function() criterion(x, torch.LongTensor { 1, 0, 2 }) end,
        "sample 2 has label 0, but labels run from 1 to 4")
      assert.error_matches(function() criterion(x, torch.Tensor { 1, 2, 2.5 }) end, "sample 3 has label 2.5")
      assert.error_matches(function() criterion(x, torch.LongTensor { 1 }) end,
        "expected labels of size 3, but got size 1")
    end
  end)

  it("refuses settings that make no layer", function()
    assert.error_matches(function() nn.SpatialConvolution(3, 4, { kernel = 3, padding = 1 }) end,
      "has no option 'padding'")
    assert.error_matches(function() nn.SpatialConvolution(3, 4, { kernel = 3, groups = 2 }) end,
      "2 groups do not divide")
    assert.error_matches(function() nn.Linear(0, 4) end, "inputs must be a positive whole number, not 0")
    assert.error_matches(function() nn.SpatialMaxPooling(5, 5)(torch.ones(1, 1, 2, 2)) end,
      "too small for a 5x5 window")
    assert.error_matches(function() nn.BatchNormalization(2)(torch.ones(1, 2)) end, "more than one value")
  end)

  it("explains a class in place of a module, and a path in place of a state", function()
    assert.error_matches(function() nn.Sequential():add(nn.ReLU) end, "not their classes: write nn.ReLU(...)", 1, true)
    assert.error_matches(function() network():loadState "a.pth" end, "such as torch.load gives, not string")
  end)

  it("ignores no setting", function()
    local x = torch.ones(1, 1, 5, 5)
    assert.equal(25, nn.MSECriterion { average = false }(x, x * 2))
    assert.same({ 1, 1, 1, 1 }, nn.SpatialDilatedConvolution(1, 1, { kernel = 3, dilation = 2 })(x):size())
    assert.equal(25, nn.ReLU(true)(x):sum())
    for message, fault in pairs {
      ["nn.SoftMax takes no settings, but got 1"] = function() nn.SoftMax(1) end,
      ["beta must be a number, not table"] = function() nn.SoftPlus { beta = 2 } end,
      ["the stride's width must be"] = function() nn.SpatialMaxPooling { kernel = 3, stride = { 2 } } end,
      ["tensor or number expected"] = function() nn.LeakyReLU { slope = 0.2 }(x) end,
      ["field or method named 'output'"] = function() nn.Sequential():add("output", nn.ReLU()) end,
      ["set groups%[1%].lr"] = function() optim.SGD(nn.Linear(1, 1)).lr = 1 end,
      ["cannot have the key 'lr'"] = function() optim.SGD { { params = nn.Linear(1, 1) }, lr = 1 } end,
      ["float or double, not long"] = function() nn.Linear(1, 1):type "long" end,
    } do
      assert.error_matches(fault, message)
    end
  end)

  it("refuses what would silently train otherwise than it reads", function()
    local x = torch.ones(1, 1)
    assert.error_matches(function() nn.Linear(1, 1).weight:set(nn.Linear(1, 1).weight) end, "tie parameters by")
    local lazy = Lambda(function(y, self)
      self.layer = self.layer or nn.Linear(1, 1)
      return self.layer(y)
    end)
    lazy:forward(x)
    assert.error_matches(function() lazy:state() end, "nn.Linear that was made inside forward")
    local twins = nn.ConcatTable():add("1", nn.Linear(1, 1)):add(nn.Linear(1, 1))
    assert.error_matches(function() twins:state() end, "two members are named '1.weight'")
    assert.error_matches(function() twins:backward(x, { logits = twins(x)[1] }) end, "has an item %[logits%]")
    local reversal = nn.Identity()
    function reversal.backward(_, _, gradient) return -gradient end
    assert.error_matches(function() nn.Sequential():add(reversal)(x) end, "define updateGradInput")
    local unrecorded = nn.Module()
    function unrecorded.forward(_, y) return y end
    assert.error_matches(function() unrecorded:backward(x, unrecorded(x)) end, "name it updateOutput")
  end)

  it("combines tables and changes shapes", function()
    local x = torch.range(1, 8):view(2, 4)
    local pair = nn.ConcatTable():add(nn.Identity()):add(Lambda(function(y) return y * 2 end))
    for combiner, expected in pairs {
      [nn.CAddTable()] = x * 3, [nn.CSubTable()] = -x, [nn.CMulTable()] = torch.cmul(x, x * 2),
      [nn.SelectTable(-1)] = x * 2, [nn.JoinTable(1, 1)] = torch.cat(x, x * 2, 2),
    } do
      assert.is_true(expected:equal(nn.Sequential():add(pair):add(combiner):forward(x)), torch.type(combiner))
    end
    assert.same({ 4, 4 }, nn.Concat(1):add(nn.Identity()):add(nn.Tanh()):forward(x):size())
    local outputs = nn.ParallelTable():add(nn.View(2, 2)):add(nn.Flatten()):forward { x, x:view(2, 2, 2) }
    assert.same({ { 2, 2, 2 }, { 2, 4 } }, { outputs[1]:size(), outputs[2]:size() })
    assert.same({ 2, 3, 3 }, nn.SpatialConvolution(1, 2, 2, 2):forward(torch.ones(1, 4, 4)):size())
  end)
end)

describe("written in Lua alone,", function()
  local function train(model, criterion, x, target)
    local adam = optim.Adam(model, { lr = 0.05 })
    for _ = 1, 300 do
      local output = model:forward(x)
      criterion:forward(output, target)
      model:zeroGradParameters()
      model:backward(x, criterion:backward(output, target))
      adam:step()
    end
    return criterion.output
  end

  it("a layer with its own parameter trains", function()
    local Gate = torch.class("nn.Gate", "nn.Module")
    function Gate:__init(width) self.logit = nn.Parameter(torch.zeros(width)) end
    function Gate:updateOutput(x) return torch.cmul(x, torch.sigmoid(self.logit)) end

    local gate, x, wanted = nn.Gate(3), numbers.uniform(1, { 16, 3 }):float(), torch.Tensor { 0.2, 0.5, 0.9 }
    train(gate, nn.MSECriterion(), x, torch.cmul(x, wanted))
    numbers.assertClose(wanted, torch.sigmoid(gate.logit), 1e-2)
  end)

  it("a loss trains a model", function()
    local Focal = torch.class("nn.FocalCriterion", "nn.Criterion")
    function Focal.updateOutput(_, logits, labels)
      local log_p = logits:logSoftmax(2):gather(2, labels:unsqueeze(2))
      return -torch.cmul((1 - torch.exp(log_p)) ^ 2, log_p):mean()
    end

    local x = numbers.uniform(1, { 32, 2 }):float()
    local model, labels = nn.Linear(2, 2), x[{ {}, 1 }]:gt(x[{ {}, 2 }]):long():add(1)
    assert.is_true(train(model, nn.FocalCriterion(), x, labels) < 0.02)
    assert.is_true(select(2, model:forward(x):max(2)):view(-1):equal(labels))
  end)

  it("a loss that returns a number is refused, since it has no gradient", function()
    local Lost = torch.class("tests.Lost", "nn.Criterion", {})
    function Lost.updateOutput(_, x) return x:sum():item() end
    assert.error_matches(function() Lost():forward(torch.ones(2)) end,
      "must return a tensor of one element, not a number")
  end)
end)

describe("a hand-written backward", function()
  -- As Torch7 teaches it: buffers are reused, and gradients accumulate.
  local Scale, parent = torch.class("tests.Scale", "nn.Module", {})
  function Scale:__init(value)
    parent.__init(self)
    self.weight, self.gradWeight = torch.Tensor { value }, torch.Tensor(1)
  end
  function Scale:updateOutput(input) return self.output:resizeAs(input):copy(input):mul(self.weight[1]) end
  function Scale:updateGradInput(input, gradient)
    return self.gradInput:resizeAs(input):copy(gradient):mul(self.weight[1])
  end
  function Scale:accGradParameters(input, gradient, scale)
    self.gradWeight[1] = self.gradWeight[1] + scale * input:dot(gradient)
  end

  it("is used as written, among derived modules", function()
    local results, x = {}, numbers.uniform(1, { 4, 3 }):float()
    local derived = Lambda(function(y, self) return torch.cmul(y, self.weight) end)
    derived.weight = torch.Tensor { 3 }
    for i, middle in ipairs { Scale(3), derived } do
      torch.manualSeed(1)
      local model = nn.Sequential():add(nn.Linear(3, 3)):add(middle):add(nn.Tanh()):add(middle)
      local output = model:forward(x)
      local gradient = model:backward(x, x, 0.5)
      results[i] = torch.cat({ output:view(-1), gradient:view(-1), middle.gradWeight, model:get(1).gradBias }, 1)
    end
    numbers.assertClose(results[2], results[1], 1e-6)
  end)

  it("finds the output of each use", function()
    local exp, zero = nn.Module(), torch.zeros(1)
    function exp:updateOutput(x) return self.output:exp(x) end
    function exp:updateGradInput(_, gradient) return self.gradInput:cmul(gradient, self.output) end
    local model = nn.Sequential():add(exp):add(exp)
    assert.equal(model:forward(zero)[1], model:backward(zero, zero + 1)[1])
    function exp.updateOutput() end
    assert.error_matches(function() model:forward(zero) end, "updateOutput returned nothing")
  end)

  it("computes in the module's type", function()
    local module, x = Scale(1):double(), torch.DoubleTensor { 0.1 }
    assert.same({ 0.1, 0.1 }, { module:forward(x)[1], module:backward(x, x)[1] })
  end)

  it("runs even when nothing before it needs a gradient", function()
    local model, x = nn.Sequential():add(Scale(2)), torch.ones(3)
    model.gradInput = nil
    local kept = model:forward(x)
    model:backward(x, x)
    model:forward(x * 5)
    assert.same({ 3, 2 }, { model:get(1).gradWeight[1], kept[1] })
  end)

  it("works in a criterion", function()
    local Sum = torch.class("tests.Sum", "nn.Criterion", {})
    function Sum.updateOutput(_, input, target) return input:dot(target) end
    function Sum.updateGradInput(_, _, target) return target end
    local x, target = torch.Tensor { 1, 2 }, torch.Tensor { 3, 4 }
    assert.same({ 11, { 3, 4 } }, { Sum():forward(x, target), Sum():backward(x, target):totable() })
    local doubled = Lambda(function(y) return Sum():forward(y, target) * 2 end)
    doubled:forward(x)
    assert.same({ 6, 8 }, doubled:backward(x, torch.tensor(1)):totable())
  end)

  it("trains a criterion's own parameter", function()
    local Offset = torch.class("tests.Offset", "nn.Criterion", {})
    function Offset:__init() self.bias = torch.zeros(1) end
    function Offset:updateOutput(input) return input:sum() + self.bias[1] end
    function Offset.updateGradInput(_, input) return torch.fullLike(input, 1) end
    function Offset:accGradParameters(_, _, scale) self.gradBias:add(scale) end
    local offset, x = Offset(), torch.ones(2)
    local tripled = Lambda(function(y) return offset:forward(y) * 3 end)
    tripled:forward(x)
    tripled:backward(x, torch.tensor(1))
    assert.equal(3, offset.gradBias[1])
  end)

  it("reports its errors and its wrong sizes", function()
    local module, x = Scale(1), torch.ones(3)
    function module.updateGradInput() return torch.ones(2) end
    module:forward(x)
    assert.error_matches(function() module:backward(x, x) end, "gradient of size 2 for an input of size 3")
    function module.updateGradInput() error "broken" end
    assert.error_matches(function() module:backward(x, x) end, "module_spec.lua:%d+: broken")
  end)
end)
