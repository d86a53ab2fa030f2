local json = require "sys.json"
local nn = require "nn"
local optim = require "optim"
local profiler = require "profiler"
local ranks = require "tests.support.ranks"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"

local function row_of(rows, pass, name)
  for _, row in ipairs(rows) do
    if row.pass == pass and row.name == name then return row end
  end
  error(("no %s in %s"):format(name, pass))
end

describe("the profile of a step", function()
  local model = nn.Sequential():add(nn.SpatialConvolution(4, 6, { kernel = 3, groups = 2, bias = false }))
    :add(nn.SpatialBatchNormalization(6)):add(nn.ReLU()):add(nn.SpatialMaxPooling(2, 2))
    :add(nn.Flatten()):add(nn.Linear(54, 5))
  local x, sgd = torch.randn(2, 4, 8, 8), optim.SGD(model, { momentum = 0.9 })
  local profile = profiler.run(function()
    model:backward(x, model:forward(x))
    sgd:step()
  end)

  it("counts each pass's multiplications and bytes", function()
    local rows, outputs, weights = profile:rows(), 2 * 6 * 6 * 6, 6 * 2 * 3 * 3
    local forward = row_of(rows, "forward", "convolution")
    assert.same({ 1, 2 * outputs * 18 }, { forward.calls, forward.flops })
    assert.equal(4 * (x:nElement() + weights + outputs) + 8 * 2 * 6, forward.bytes)
    assert.equal(forward.flops, row_of(rows, "backward", "convolution's data gradient").flops)
    assert.equal(forward.flops, row_of(rows, "backward", "convolution's weight gradient").flops)
    assert.equal(2 * (2 * 2 * 54 * 5), row_of(rows, "backward", "mm").flops)
    assert.equal(5, row_of(rows, "update", "SGD").calls)
  end)

  it("names shapes and what was fused", function()
    local rows = profile:rows(true)
    assert.equal("2x4x8x8, 6x2x3x3 -> 2x6x6x6 with moments", row_of(rows, "forward", "convolution").detail)
    assert.matches("with normalisation, activation", row_of(rows, "forward", "max pooling").detail)
    assert.matches("GFLOP/s.*\n[^\n]* more\n[^\n]*all kernels\n[^\n]*outside kernels$", profile:table { limit = 2 })
  end)

  it("is a trace of complete events that nest", function()
    local path = scratch.folder() .. "/trace.json"
    profile:save(path)
    local events, ends = json.decode(sys.read(path)).traceEvents, {}
    assert.equal(#profile.events + 1, #events)
    for _, event in ipairs { table.unpack(events, 2) } do
      assert(event.ph == "X" and event.name and event.pid and event.tid and event.ts >= 0 and event.dur >= 0)
      while #ends > 0 and ends[#ends] <= event.ts + 1e-4 do ends[#ends] = nil end
      assert.equal(event.cat == "span" and 0 or 1, #ends)
      ends[#ends + 1] = event.ts + event.dur
      assert(ends[#ends] <= ends[1] + 1e-4)
    end
  end)
end)

describe("the profiler", function()
  it("counts the calls inside a hand-written backward once", function()
    local Square = torch.class("profiled.Square", "nn.Module", {})
    function Square.updateOutput(_, x) return x * x end
    function Square.updateGradInput(_, x, g) return g * x:t() + x:t() * g end
    local square, x = Square(), torch.ones(20, 20)
    local profile, total = profiler.run(function() square:backward(x, square:forward(x)) end), 0
    for _, event in ipairs(profile.events) do
      if event.name == "a hand-written backward" then total = event.finish - event.start end
    end
    local rows = profile:rows()
    assert(row_of(rows, "backward", "a hand-written backward").seconds + row_of(rows, "backward", "mm").seconds
      <= total / 1e9)
  end)

  it("passes on results and errors, and stops either way", function()
    assert.error_matches(function() profiler.run(error, "out of luck") end, "out of luck")
    assert.error_matches(function() profiler.run(profiler.start) end, "running already")
    assert.error_matches(profiler.stop, "not running")
    local profile, larger = profiler.run(math.max, 3, 4)
    assert.same({ {}, 4 }, { profile.events, larger })
    assert.is_nil(profiler.span "idle")
  end)

  it("writes a trace for each rank", function()
    local folder = scratch.folder() .. "/new"
    local status, output = ranks.run(2, { "-e", ([[
      local profile = require "train.profile"
      profile.begin()
      torch.ones(3):sum()
      profile.finish(%q, require "train.log"(nil, dist.world:rank() > 0))]]):format(folder .. "/step.json") })
    assert.equal(0, status)
    assert.matches("other +1 [^\n]*reduce: 3 %-> 1", output)
    assert.same({ "step.json", "step.rank1.json" }, sys.list(folder))
  end)
end)
