local lambda = require "tests.support.lambda"
local nn = require "nn"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local torch = require "torch"

describe("--detect-anomaly", function()
  local RECIPE = [[
local options = train.options({ name = "t", summary = "", keys = { { "batch_size", 2 } }, aliases = {} }, arg)
local run, model, Loss = train.Run(options), nn.Linear(1, 1), torch.class("nn.Loss", "nn.Criterion")
function Loss:updateOutput(output, target)
  local ratio = torch.log(output * 0 + target)
  return (ratio * 2):mean()
end
local loader = data.Loader {
  samples = { { path = "a.png", y = 1 }, { path = "b.png", y = 2 },
    { path = "c.png", y = 3 }, { path = "d.png", y = -4 } },
  sampler = run:divide():sampler(data.SequentialSampler { batchSize = 2 }),
  transform = function(sample) return torch.ones(1), torch.Tensor { sample.y } end,
}
run:start { model = model, loader = loader }
for _ in run:epochs(1) do
  for batches in run:updates() do
    for x, y in batches do run:measure { loss = nn.Loss():forward(model:forward(x), y) } end
    run:reduce()
    run:record {}
  end
end]]

  it("traces a NaN in a Lua loss to its line, and saves the batch with its files", function()
    for _, command in ipairs { { "t.lua", "--detect-anomaly" }, { "--detect-anomaly", "t.lua" } } do
      command.cwd, command[3] = scratch.folder(), "--out=run"
      scratch.write(command.cwd .. "/t.lua", RECIPE)
      local status, _, errors = program.run(command)
      assert.equal(1, status)
      assert.equal([[
nnlua: t.lua:4: log gave NaN in the forward pass with 1 step done
  line: local ratio = torch.log(output * 0 + target)
  module: nn.Loss
  operand 1: size 2x1, from -4 to 3
  result: size 2x1, 1 NaN, the rest from 1.09861 to 1.09861; the first is at [2][1]
  sample 2: d.png
  saved: run/anomaly.safetensors holds batch, files, input, state, target
]], errors)
      local saved = torch.load(command.cwd .. "/run/anomaly.safetensors")
      assert.same({ { "c.png", "d.png" }, { { 3 }, { -4 } } }, { saved.files, saved.batch[2]:totable() })
    end
  end)
end)

describe("nn.detectAnomaly", function()
  before_each(function() nn.detectAnomaly { path = false } end)
  after_each(function() nn.detectAnomaly(false) end)

  local function step(module, x) return module:backward(x, torch.fullLike(module:forward(x), 1)) end
  local function report(module, x) return tostring(select(2, assert.is_false(pcall(step, module, x)))) end
  local function line_of(fn) return "anomaly_spec.lua:" .. debug.getinfo(fn, "S").linedefined .. ": " end

  it("names a gradient's op, line and module", function()
    local function root(x) return torch.sqrt(x) end
    local text = report(nn.Sequential():add(nn.Identity()):add("root", lambda(root)), torch.Tensor { 4, 0 })
    assert.matches(line_of(root) .. "the gradient of sqrt gave infinity in the backward pass\n", text, nil, true)
    assert.matches("\n  module: root, an ", text, nil, true)
  end)

  it("blames the overflow that led to a NaN, and not a value that was discarded", function()
    local function grow(x) return torch.exp(x) end
    local text = report(lambda(function(x)
      local safe = torch.where(x:lt(0), torch.log(-x:detach()), x)
      return grow(safe) * 0
    end), torch.Tensor { 1000 })
    assert.matches(line_of(grow) .. "exp gave infinity in the forward pass", text, nil, true)
  end)

  it("finds a line that a tail call has taken off the stack, and no stale one", function()
    local function same(x) return x end
    local function product(x) return x:dot(same(x)) end
    local function loss(x) return product(x) + 1 end
    assert.matches(line_of(product) .. "cmul gave infinity", report(lambda(loss), torch.Tensor { 1e30 }), nil, true)
    local model = nn.Sequential():add(lambda(same)):add(nn.Log())
    assert.matches(line_of(step) .. "log gave NaN", report(model, torch.Tensor { -1 }), nil, true)
  end)

  it("sees inside what would be fused", function()
    local model = nn.Sequential():add(nn.SpatialConvolution(1, 2, 1, 1)):add("bn", nn.SpatialBatchNormalization(2))
    model:add(nn.ReLU()):evaluate().bn.running_var[2] = -1
    local text = report(model, torch.ones(1, 1, 2, 2))
    assert.matches("gave NaN in the forward pass\n.*module: bn, an nn.SpatialBatchNormalization", text)
  end)

  it("says when an input or a weight was at fault", function()
    local model = nn.Sequential():add("fc", nn.Linear(2, 2))
    assert.matches("not finite beforehand: the input$", report(model, torch.Tensor { { 1, 0 / 0 } }))
    nn.detectAnomaly { path = scratch.folder() .. "/absent/file" }
    model.fc.bias[1] = math.huge
    assert.matches("not finite beforehand: fc.bias\n  not saved: ", report(model, torch.ones(1, 2)))
  end)

  it("follows ops that are not recorded, and hand-written modules", function()
    local function constant() return torch.zeros(2):cdiv(torch.zeros(2)) end
    assert.matches(line_of(constant), report(lambda(function(x) return x + constant() end), torch.ones(2)), nil, true)
    local Hand = torch.class("Hand", "nn.Module", {})
    function Hand.updateOutput(_, x) return x[1] == 2 and torch.Tensor { 0 / 0 } or x end
    function Hand.updateGradInput(_, x) return x[1] == 3 and torch.Tensor { 1 / 0 } or torch.log(-x) end
    local function blames(fn, words, value)
      nn.detectAnomaly { path = false }
      assert.matches(line_of(fn) .. words, report(Hand(), torch.Tensor { value }), nil, true)
    end
    blames(Hand.updateGradInput, "log gave NaN in the backward pass", 1)
    blames(Hand.updateOutput, "a hand-written module gave NaN in the forward pass", 2)
    blames(Hand.updateGradInput, "the gradient of a hand-written module gave infinity", 3)
  end)

  it("lets masks pass, and with `overflow` infinite gradients", function()
    local masked = lambda(function(x) return torch.where(x:gt(0), x, -math.huge) end)
    assert.same({ 0, 1 }, step(masked, torch.Tensor { -1, 2 }):totable())
    nn.TripletCriterion():backward(torch.randn(4, 2), torch.LongTensor { 1, 1, 2, 2 })
    nn.detectAnomaly { path = false, overflow = true }
    assert.equal(math.huge, step(lambda(function(x) return torch.sqrt(x) end), torch.zeros(1))[1])
  end)

  it("changes a training step by rounding at most", function()
    local function train()
      torch.manualSeed(1)
      local model = require("models").classifier("resnet18", { classes = 3 })
      step(model, torch.randn(4, 3, 40, 40))
      return torch.cat({ model:gradients()["conv1.weight"]:view(-1), model:state()["layer4.1.bn2.running_var"] }, 1)
    end
    local watched = train()
    nn.detectAnomaly(false)
    assert.is_true(watched:dist(train()) < 1e-2 * watched:norm())
  end)
end)
