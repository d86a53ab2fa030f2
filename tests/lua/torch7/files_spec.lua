local mistake = require "nnlua.mistake"
local nn = require "nn"
local numbers = require "tests.support.numbers"
local scratch = require "tests.support.scratch"
local t7 = require "tests.support.t7"
local torch = require "torch"

local object = t7.object

describe("a .t7 file", function()
  local path = scratch.folder() .. "/file.t7"
  local function loaded(value, mode) return torch.load(scratch.write(path, t7.encode(value, mode))) end
  local function refusal(content)
    local ok, problem = pcall(torch.load, scratch.write(path, content))
    assert(not ok and mistake.is(problem), tostring(problem))
    return problem.message
  end

  for _, mode in ipairs { "binary", "narrow", "cuda", "text" } do
    it("gives data, views and cycles: " .. mode, function()
      local x = torch.range(1, 6):view(2, 3)
      local value = { x:t(), x[2], bytes = torch.ByteTensor { 10, 32 }, text = "a\nb", empty = "", on = false, n = 3 }
      value.again, value.half, value.size = value, 0.5, x:size()
      local got = loaded(value, mode)
      got[2]:zero()
      assert.same({ { { 1, 0 }, { 2, 0 }, { 3, 0 } }, { 10, 32 } }, { got[1]:totable(), got.bytes:totable() })
      assert.same({ "a\nb", "", false, "3", 0.5 }, { got.text, got.empty, got.on, tostring(got.n), got.half })
      assert.is_true(got.again == got and torch.Tensor(got.size):isSameSizeAs(x))
    end)
  end

  it("gives a model from a GPU, without its scratch and its copies", function()
    local filters, mean, variance = torch.randn(4, 1, 3, 3), torch.randn(4), torch.rand(4) + 1
    local flat, scale = torch.randn(20), torch.rand(4)
    local function sequence(...) return object("nn.Sequential", { modules = { ... }, train = false }) end
    local function tied()
      return object("nn.SpatialConvolutionMM", {
        nInputPlane = 4, nOutputPlane = 4, kW = 1, kH = 1, dW = 1, dH = 1, padding = 0, finput = torch.ones(9),
        weight = flat:narrow(1, 1, 16):view(4, 4), bias = flat:narrow(1, 17, 4), gradWeight = torch.ones(4, 4),
      })
    end
    local stored = sequence(
      object("cudnn.SpatialConvolution", {
        nInputPlane = 2, nOutputPlane = 4, kW = 3, kH = 3, dW = 1, dH = 1, padW = 1, padH = 0, groups = 2,
        weight = filters, iSize = filters:size(), output = torch.ones(5),
      }),
      object("cudnn.SpatialBatchNormalization", {
        weight = scale, bias = mean * 2, running_mean = mean, running_std = (variance + 1e-3):rsqrt(), eps = 1e-3,
        momentum = 0.1, train = false, save_std = mean,
      }),
      object("cudnn.ReLU", { inplace = true, mode = "CUDNN_ACTIVATION_RELU" }),
      object("nn.ConcatTable", { modules = { sequence(tied(), tied()), object("nn.Identity", {}) } }),
      object("nn.CAddTable", { inplace = true }),
      object("cudnn.SpatialAveragePooling", { kW = 3, kH = 3, dW = 2, dH = 2, padW = 1, padH = 1 }),
      object("nn.SpatialDropout", { p = 0.25, train = false, noise = mean }),
      object("nn.View", { size = torch.LongStorage { -1 }, numInputDims = 3 }))
    local model = loaded(object("nn.DataParallelTable", { modules = { stored, sequence() } }), "cuda")

    local shared = nn.SpatialConvolution(4, 4, 1, 1)
    local expected = nn.Sequential()
      :add(nn.SpatialConvolution(2, 4, 3, 3, 1, 1, 1, 0, 2):noBias()):add(nn.SpatialBatchNormalization(4, 1e-3))
      :add(nn.ReLU()):add(nn.ConcatTable():add(nn.Sequential():add(shared):add(shared)):add(nn.Identity()))
      :add(nn.CAddTable()):add(nn.SpatialAveragePooling(3, 3, 2, 2, 1, 1)):add(nn.MulConstant(0.75)):add(nn.Flatten())
    expected:getParameters():copy(torch.cat { filters:view(-1), scale, mean * 2, flat })
    expected:get(2):loadState({ running_mean = mean, running_var = variance }, { strict = false })
    local x = torch.randn(2, 2, 5, 5)
    numbers.assertClose(expected:evaluate():forward(x), model:forward(x), 1e-5)
    assert.same(torch.keys(expected:state()), torch.keys(model:state()))
    assert.is_true(model:getParameters():equal((expected:getParameters())))
    numbers.assertClose(expected:backward(x, expected.output), model:backward(x, model.output), 1e-5)
  end)

  it("gives a transposed weight that is still tied", function()
    local weight = torch.randn(4, 3)
    local layers = { object("nn.Linear", { weight = weight }), object("nn.Linear", { weight = weight:t() }) }
    local model = loaded(object("nn.Sequential", { modules = layers }))
    assert.equal(12, model:getParameters():normal():size(1))
    assert.is_true(model:get(2).weight:equal(model:get(1).weight:t()))
  end)

  it("gives nngraph's graphs", function()
    local input = { mapindex = {} }
    local a, b = { mapindex = { input }, selectindex = 1 }, { mapindex = { input }, selectindex = 2 }
    local difference = { mapindex = { b, a }, module = object("nn.CSubTable", {}) }
    local nodes = {}
    for i, data in ipairs { input, a, b, difference, { mapindex = { difference } } } do
      nodes[i] = object("nngraph.Node", { data = data })
    end
    local graph = loaded(object("nn.gModule", { forwardnodes = nodes, outnode = nodes[5] }))
    assert.same({ 3 }, graph:forward { torch.Tensor { 2 }, torch.Tensor { 5 } }:totable())
  end)

  it("runs no code, neither its own nor a class's", function()
    local Own = torch.class("tests.Stored", "nn.Module", {})
    function Own.__init() error "ran __init" end
    function Own.read() error "ran read" end
    function Own:updateOutput(x) return x * self.factor end
    local function escape() os.exit(9) end
    local got = loaded { escape, object("tests.Stored", { factor = 2 }), object("nn.Rare", { weight = torch.ones(1) }),
      object("Point", { x = 1 }) }
    assert.error_matches(got[1], "stored code is never run")
    assert.same({ 2 }, got[2]:forward(torch.ones(1)):totable())
    assert.same({ { 1 }, "Point", 1 }, { got[3]:state().weight:totable(), torch.type(got[4]), got[4].x })
    assert.error_matches(function() got[3]:forward(torch.ones(1)) end, '"nn.Rare" is not defined')
    assert.matches("runs code of its own", refusal(t7.encode(object("nn.Identity", { updateOutput = escape }))))
  end)

  it("is refused by name when it is cut short or damaged", function()
    local layer = object("nn.SpatialConvolution", { weight = torch.ones(1, 2), nOutputPlane = 1, kW = 1, kH = 1 })
    for _, mode in ipairs { "binary", "text" } do
      local content = t7.encode(layer, mode)
      for length = 4, #content - 3, 3 do assert.matches(path, refusal(content:sub(1, length)), 1, true) end
      for at = 5, #content, 2 do
        local damaged = content:sub(1, at - 1) .. "\x7F" .. content:sub(at + 1)
        local ok, problem = pcall(torch.load, scratch.write(path, damaged))
        assert(ok or mistake.is(problem), ok or tostring(problem))
      end
    end
  end)
end)
