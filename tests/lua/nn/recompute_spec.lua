-- Recomputation saves memory and changes no bit.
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

local block, step = residual.block, residual.step

local SIZE = { 4, 16, 16, 16 }
local MAP_BYTES = 4 * 4 * 16 * 16 * 16

local function unwrapped(module) return module end

local function chain(wrap, count, make)
  torch.manualSeed(1)
  local model = nn.Sequential()
  for _ = 1, count do model:add(wrap((make or block)())) end
  return model
end

local function peak_in_maps(model)
  local x = numbers.uniform(1, SIZE):float()
  model:gradients()
  collectgarbage()
  local before = torch.memory(true).used
  local threads = torch.getnumthreads()
  torch.setnumthreads(1) -- each has scratch as large as these small maps
  step(model, x)
  torch.setnumthreads(threads)
  return (torch.memory().peak - before) / MAP_BYTES
end

describe("recomputation", function()
  local x = numbers.uniform(1, SIZE):float()

  it("gives residual blocks the same keys and bits", function()
    local plain = step(chain(unwrapped, 4), x)
    assert.is_true(nested.equal(plain, step(chain(nn.Checkpoint, 4), x)))
    assert.is_true(nested.equal(plain, step(chain(unwrapped, 4):recompute(), x)))
    assert.is_true(nested.equal(plain, step(nn.Checkpoint(chain(nn.Checkpoint, 4)):recompute(), x)))
    assert.equal(1, plain.state["3.layers.1.num_batches_tracked"]:item())
  end)

  it("leaves forward's fusions, which decide how statistics are rounded, as they are", function()
    local function layers(wrap)
      torch.manualSeed(1)
      local fixed = nn.Sequential():add(parts.conv(16, 16, 3)):add(nn.SpatialBatchNormalization(16):evaluate())
      return nn.Sequential():add(wrap(fixed:add(nn.SpatialBatchNormalization(16)))):add(wrap(parts.conv(16, 16, 1)))
        :add(wrap(nn.Sequential():add(nn.ReLU()):add(nn.SpatialBatchNormalization(16))))
    end
    assert.is_true(nested.equal(step(layers(unwrapped), x), step(layers(nn.Checkpoint), x)))
  end)

  it("gives random networks the same bits", function()
    local function run(seed, wrap)
      local graph = random_graph(seed, "float")
      return step(wrap(graph.model), numbers.uniform(seed, graph.size):float())
    end
    for seed = 1, 20 do
      local plain = run(seed, unwrapped)
      assert(nested.equal(plain, run(seed, nn.Checkpoint)), "graph " .. seed)
      assert(nested.equal(plain, run(seed, nn.Module.recompute)), "graph " .. seed)
    end
  end)

  it("lowers the peak, until it is switched off", function()
    local plain = peak_in_maps(chain(unwrapped, 12))
    assert.is_true(plain > 60)
    assert.is_true(peak_in_maps(chain(nn.Checkpoint, 12)) < 0.45 * plain)
    assert.is_true(peak_in_maps(chain(unwrapped, 12):recompute()) < 0.45 * plain)
    assert.near(plain, peak_in_maps(chain(unwrapped, 12):recompute():recompute(false)), 1)
  end)

  it("lowers the peak of blocks whose results are never stored", function()
    local function units()
      local layers = nn.Sequential()
      for _ = 1, 4 do parts.addUnit(layers, parts.conv(16, 16, 1), nn.ReLU()) end
      return layers
    end
    local plain = peak_in_maps(chain(unwrapped, 8, units))
    assert.is_true(peak_in_maps(chain(nn.Checkpoint, 8, units)) < 0.55 * plain)
    assert.is_true(peak_in_maps(chain(unwrapped, 8, units):recompute()) < 0.55 * plain)
  end)

  it("lowers the peak of blocks that read a value, and runs their Lua once", function()
    local calls = 0
    local function reading()
      return nn.Sequential():add(block()):add(Lambda(function(y)
        calls = calls + 1
        return y / y:max():item()
      end))
    end
    assert.is_true(peak_in_maps(chain(nn.Checkpoint, 8, reading)) < 0.5 * peak_in_maps(chain(unwrapped, 8, reading)))
    assert.equal(16, calls)
  end)

  it("runs each convolution once more, fused as before, and gathers no statistics", function()
    local function backward_kernels(model)
      local counts = {}
      for _, row in ipairs(profiler.run(step, model, x):rows()) do
        if row.pass == "backward" then counts[row.name] = row.calls end
      end
      return counts
    end
    local expected = backward_kernels(chain(unwrapped, 3))
    expected.convolution, expected.dropout = 9, expected.dropout + 3
    expected.activation = 3 -- dropout has no load stage
    assert.same(expected, backward_kernels(chain(nn.Checkpoint, 3)))
  end)

  it("leaves the ONNX file as it is", function()
    local folder = scratch.folder()
    local function exported(model)
      require("onnx").export(folder .. "/model.onnx", model, SIZE, { fixedBatch = true })
      local file <close> = assert(io.open(folder .. "/model.onnx", "rb"))
      return file:read "a"
    end
    assert.is_true(exported(chain(unwrapped, 1)) == exported(chain(nn.Checkpoint, 1):recompute()))
  end)

  it("gives the same bits with batch statistics over two ranks", function()
    local status, output, errors = ranks.run(2, { "--threads", "1", "-e", [[
      local function gradients(wrap)
        torch.manualSeed(dist.world:rank())
        local model, x = wrap(require("models").classifier("resnet18", { width = 1 / 16 })), torch.randn(2, 3, 16, 16)
        dist.parallelize(model, { syncBatchNorm = true })
        model:backward(x, model:forward(x))
        return { model:gradients(), model:state() }
      end
      local plain, equal = gradients(function(model) return model end), require("nn.nested").equal
      assert(equal(plain, gradients(nn.Checkpoint)) and equal(plain, gradients(nn.Module.recompute)))
      io.write "="
    ]] })
    assert.same({ 0, "==", "" }, { status, output, errors })
  end)

  it("needs a module", function()
    assert.error_matches(function() nn.Checkpoint {} end, "nn.Checkpoint takes a module, not a table")
  end)
end)
