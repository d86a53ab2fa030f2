-- Mixed precision: what is stored in 16 bits, what stays float, and how near the results are to float's.
local Lambda = require "tests.support.lambda"
local nested = require "nn.nested"
local nn = require "nn"
local numbers = require "tests.support.numbers"
local parts = require "models.parts"
local profiler = require "profiler"
local random_graph = require "tests.support.random_graph"
local ranks = require "tests.support.ranks"
local residual = require "tests.support.residual"
local scratch = require "tests.support.scratch"
local torch = require "torch"

local step = residual.step

local SIZE = { 4, 16, 16, 16 }
local MODES = { bf16 = { dtype = "bfloat16", rounding = 2 ^ -8 }, fp16 = { dtype = "half", rounding = 2 ^ -11 } }

local function network(blocks)
  torch.manualSeed(1)
  local model = nn.Sequential():add(nn.SpatialConvolution(16, 16, { kernel = 1 }))
  for _ = 1, blocks or 2 do model:add(residual.block()) end
  return model:add(nn.SpatialMaxPooling { kernel = 2 }):add(nn.GlobalAveragePooling()):add(nn.Linear(16, 3))
end

local function joined(tensors)
  local flat = { torch.zeros(1) }
  for i, tensor in ipairs(nested.flatten(tensors)) do flat[i + 1] = tensor:reshape(tensor:nElement()) end
  return torch.cat(flat, 1)
end

local function identity()
  local conv = nn.SpatialConvolution(1, 1, { kernel = 1 })
  conv.weight:fill(1)
  conv.bias:zero()
  return conv
end

for mode, about in pairs(MODES) do
  describe("autocast to " .. mode, function()
    local x = numbers.uniform(1, SIZE):float()

    it("stays near float, and hands back only floats", function()
      local plain, mixed = step(network(), x), step(network():autocast(mode), x)
      for name, tensor in pairs(nested.flatten { mixed.output, mixed.gradients, mixed.input }) do
        assert.equal("float", tensor:dtype(), name)
      end
      assert.equal("float", mixed.state["1.layers.1.running_var"]:dtype())
      assert.is_false(mixed.output:equal(plain.output))
      numbers.assertClose(plain.output, mixed.output, about.rounding)
      numbers.assertClose(plain.state["1.layers.1.running_var"], mixed.state["1.layers.1.running_var"], about.rounding)
      assert.is_true(numbers.cosine(joined(plain.gradients), joined(mixed.gradients)) > 1 - 4 * about.rounding)
    end)

    it("keeps maps in 16 bits, and gives float where digits or range matter", function()
      local function layer(module) return function(y) return module:forward(y) end end
      local ops = {
        [about.dtype] = {
          layer(nn.SpatialBatchNormalization(16)), layer(nn.ReLU6()), layer(nn.Dropout(0.5)), layer(nn.Sigmoid()),
          layer(nn.SpatialAveragePooling { kernel = 2 }), layer(nn.SpatialMaxPooling { kernel = 2 }),
          function(y) return nn.resizeBilinear(y, 5, 5) end,
          function(y) return torch.cat({ y, y * 0.1 + y }, 2) end,
          function(y) return torch.cmul(y, y:mean { 3, 4 }) end,
        },
        float = {
          layer(nn.Linear(16, 2)), layer(nn.SoftMax()), layer(nn.GlobalAveragePooling()), torch.exp, torch.sum,
          function(y) return y:var(2) end,
          function(y) return y ^ 2 end,
          function(y) return y + x end,
        },
      }
      local tried = 0
      nn.Sequential():add(parts.conv(16, 16, 1)):add(Lambda(function(y)
        for dtype, list in pairs(ops) do
          for i, op in ipairs(list) do
            assert.equal(dtype, op(y):dtype(), i)
            tried = tried + 1
          end
        end
        return y
      end)):autocast(mode):forward(x)
      assert.equal(17, tried)
    end)

    it("sums parameters' gradients beyond the reach of 16 bits", function()
      local scaled = Lambda(function(y, self) return torch.cmul(y, self.gain) end)
      scaled.gain = nn.Parameter(torch.ones(1, 1, 1))
      local model, ones = nn.Sequential():add(identity()):add(scaled):autocast(mode), torch.ones(1, 1, 257, 257)
      model:backward(ones, model:forward(ones))
      for name, gradient in pairs(model:gradients()) do assert.equal(257 * 257, gradient:sum(), name) end
    end)

    it("stops the gradient at a bound that 16 bits cannot hold", function()
      local model = nn.Sequential():add(identity()):add(nn.HardTanh(-0.7, 0.1)):autocast(mode)
      local input = torch.Tensor { -2, 0, 2 }:view(1, 1, 1, 3)
      model:forward(input)
      assert.same({ 0, 1, 0 }, model:backward(input, torch.ones(1, 1, 1, 3)):view(3):totable())
    end)

    it("runs random networks near float, and nearer themselves when recomputed", function()
      local function run(seed, prepare)
        local graph = random_graph(seed, "float")
        return step(prepare(graph.model), numbers.uniform(seed, graph.size):float())
      end
      for seed = 1, 20 do
        local plain = run(seed, function(model) return model end)
        local mixed = run(seed, function(model) return model:autocast(mode) end)
        numbers.assertClose(joined(plain.output), joined(mixed.output), 4 * about.rounding, "graph " .. seed)
        numbers.assertClose(plain.input, mixed.input, 4 * math.sqrt(about.rounding), "graph " .. seed)
        local again = run(seed, function(model) return nn.Checkpoint(model:autocast(mode)) end)
        numbers.assertClose(joined(mixed.gradients), joined(again.gradients), 4 * about.rounding, "replay " .. seed)
      end
    end)
  end)
end

describe("autocast", function()
  local x = numbers.uniform(1, SIZE):float()

  it("keeps every fusion, and converts the input as it changes its layout", function()
    local function kernels(model)
      local counts = {}
      model.gradInput = nil
      for _, row in ipairs(profiler.run(step, model, x):rows()) do counts[row.pass .. " " .. row.name] = row.calls end
      return counts
    end
    local expected = kernels(network())
    assert.equal(1, expected["forward change of layout"])
    expected["forward change of layout"], expected["forward copy"] = nil, 1
    expected["backward copy (mean)"] = 1 -- of one number for each channel
    assert.same(expected, kernels(network():autocast "bf16"))
  end)

  it("halves the peak, and recomputation lowers it further with the same gradients", function()
    local function peak(model)
      model:gradients()
      collectgarbage()
      local before = torch.memory(true).used
      local seen = step(model, x)
      return torch.memory().peak - before, seen
    end
    local mixed, stored = peak(network(12):autocast "bf16")
    local least, recomputed = peak(network(12):autocast("bf16"):recompute())
    assert.is_true(mixed < 0.6 * peak(network(12)))
    assert.is_true(least < 0.55 * mixed)
    assert.is_true(nested.equal(stored, recomputed))
  end)

  it("gives floats to a hand-written module and to one that has it off", function()
    local seen, written = {}, nn.Identity()
    local function note(y)
      seen[#seen + 1] = y:dtype()
      return y
    end
    function written.updateOutput(_, y) return note(y) end
    function written.updateGradInput(_, _, g) return note(g) end
    local exact = nn.Sequential():add(parts.conv(16, 16, 1)):add(Lambda(note)):autocast "off"
    local model = nn.Sequential():add(parts.conv(16, 16, 1)):add(written):add(parts.conv(16, 16, 1)):add(exact)
    step(model:add(parts.conv(16, 16, 1)):add(Lambda(note)):autocast "fp16", x)
    assert.same({ "float", "float", "half", "float" }, seen)
  end)

  it("can be switched off, and leaves a double model and the ONNX file as they are", function()
    assert.is_true(nested.equal(step(network(), x), step(network():autocast("bf16"):autocast "off", x)))
    local exact = step(network():double(), x:double())
    assert.is_true(nested.equal(exact, step(network():double():autocast "bf16", x:double())))
    local path = scratch.folder() .. "/model.onnx"
    local function exported(model)
      require("onnx").export(path, model, SIZE, { fixedBatch = true })
      return scratch.read(path)
    end
    local model = network():autocast "bf16"
    assert.is_true(exported(network()) == exported(model))
    assert.is_false(network():evaluate():forward(x):equal(model:evaluate():forward(x)))
  end)

  it("takes batch statistics over two ranks as over one", function()
    local status, output, errors = ranks.run(2, { "--threads", "1", "-e", [[
      local function gradient(rows, parallel)
        torch.manualSeed(1)
        local x, g = torch.randn(4, 3, 8, 8)[{ rows }], torch.randn(4, 8, 8, 8)[{ rows }]
        local model = require("models.parts").unit(nn.SpatialConvolution(3, 8, { kernel = 1 })):autocast "fp16"
        if parallel then dist.parallelize(model, { syncBatchNorm = true }) end
        model:forward(x)
        model:backward(x, g / x:size(1))
        return model:get(1).weight:grad()
      end
      local first = 2 * dist.world:rank() + 1
      local whole = gradient { 1, 4 }
      assert(gradient({ first, first + 1 }, true):dist(whole) < 2e-3 * whole:norm())
      io.write "="
    ]] })
    assert.same({ 0, "==", "" }, { status, output, errors })
  end)

  it("refuses other types, 16-bit weights, and to export a conversion of the model's own", function()
    local converting, path = Lambda(function(y) return y:half():float() end), scratch.folder() .. "/model.onnx"
    local _, problem = pcall(require("onnx").export, path, converting, SIZE)
    assert.matches("forward has a half tensor", tostring(problem))
    assert.error_matches(function() network():autocast "O2" end, "autocast takes 'bf16', 'fp16' or 'off', not O2")
    assert.error_matches(function() network():autocast(nil --[[@as any]]) end, "or 'off', not nil")
    assert.error_matches(function() network():type "half" end, "float or double, not half; autocast")
  end)
end)
