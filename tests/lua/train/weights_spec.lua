local nn = require "nn"
local program = require "tests.support.program"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"
local weights = require "train.weights"

describe("loading weights", function()
  local path = scratch.folder() .. "/weights.safetensors"

  local function load(tensors, options)
    local model, lines = nn.Linear(2, 1), {}
    local function add(_, format, ...) lines[#lines + 1] = format:format(...) end
    torch.save(path, tensors)
    local loaded, problem = pcall(weights.load, model, weights.read(path), { info = add, notice = add }, options)
    return loaded and table.concat(lines, "\n") or "refused: " .. tostring(problem), model:state()
  end

  it("strips module. only where it is there", function()
    local _, state = load { ["module.weight"] = torch.Tensor { { 1, 2 } }, bias = torch.Tensor { 3 } }
    assert.same({ { { 1, 2 } }, { 3 } }, { state.weight:totable(), state.bias:totable() })
  end)

  it("says what was and was not loaded", function()
    local said = load { weight = torch.ones(1, 2), extra = torch.ones(1) }
    assert.matches("Loaded 1 tensors .* not used: extra\n.* lacks bias", said)
  end)

  it("leaves what it is told to skip, whatever its shape", function()
    local said = load({ weight = torch.ones(1, 2), bias = torch.ones(5) }, { skip = "^b" })
    assert.matches("^Loaded 1 .* not used: bias$", said)
    said = load({ weight = torch.ones(5), bias = torch.ones(1) }, { skip = function(name) return name == "weight" end })
    assert.matches("^Loaded 1 .* not used: weight$", said)
  end)

  it("refuses a wrong shape, a file with nothing that fits, and a gap where none may be", function()
    assert.matches("^refused.*weight has the shape %[3%].* needs %[1, 2%]", (load { weight = torch.ones(3) }))
    assert.matches("^refused: nothing .* holds other", (load { other = torch.ones(1) }))
    assert.matches("^refused: nothing .* no named tensors", (load(torch.ones(1))))
    assert.matches("^refused.* lacks weight", (load({ bias = torch.ones(1) }, { complete = true })))
  end)
end)

describe("another program's weights", function()
  local path = scratch.folder() .. "/weights.safetensors"
  local one = torch.ones(1)

  local function read(contents)
    torch.save(path, contents)
    return weights.read(path)
  end

  it("come with the rest of a PyTorch checkpoint", function()
    local file = weights.read("tests/oracle/weights/checkpoint.pth.tar")
    assert.same({ "pytorch", {}, 3, 61.5 }, { file.format, file.about, file.extras.epoch, file.extras.best_prec1 })
    assert.same({ "0.conv.weight", "0.bn.weight", "0.bn.bias" }, { table.unpack(file.names, 1, 3) })
    assert.same({ 8 }, file.state["2.bias"]:totable())
    assert.is_nil(file.extras.state_dict)
    assert.same({ 50 }, file.extras.optimizer.state[4].momentum_buffer:totable())
  end)

  it("take PyTorch's names from MindSpore, whose optimizer is set apart", function()
    local file = weights.read("tests/oracle/weights/mindspore.ckpt")
    assert.same({ "conv.weight", "bn.weight", "bn.bias", "bn.running_mean", "bn.running_var" }, file.names)
    assert.same({ "mindspore", 4 }, { file.format, file.state["bn.running_var"][1] })
    assert.same({ 7, 0.25 }, { file.extras.epoch_num, file.extras.learning_rate })
    assert.same({ 9 }, file.extras["moments.network.bn.beta"]:totable())
  end)

  it("are found wherever a checkpoint keeps them", function()
    assert.same({ "a" }, read { net = { a = one }, model_ema = { b = one }, centers = one }.names)
    assert.same({ "a" }, read { model = { state_dict = { a = one:long() } } }.names)
    assert.same({ "a" }, read { generator = { a = one }, model = "resnet", random = one:byte() }.names)
    local _, problem = pcall(read, { G = { a = one }, D = { b = one } })
    assert.matches('several models %("D", "G"%)', tostring(problem))
  end)

  it("lose the prefixes of wrappers and DenseNet's old dots, unless two names would collide", function()
    for given, wanted in pairs {
      ["_orig_mod.module.fc.weight"] = "fc.weight",
      ["features.module.0.weight"] = "features.0.weight",
      ["submodule.gamma"] = "submodule.gamma",
      ["block.denselayer12.norm.1.running_var"] = "block.denselayer12.norm1.running_var",
    } do
      assert.same({ wanted }, read { [given] = one }.names)
    end
    assert.same({ "a", "module.a" }, read { a = one, ["module.a"] = one }.names)
  end)

  it("fit a model that has a child named module, or that a wrapper put a prefix on", function()
    local said
    local log = { info = function(_, format, ...) said = format:format(...) end }
    local model = nn.Sequential():add("module", nn.Linear(1, 1))
    weights.load(model, read { ["module.weight"] = torch.ones(1, 1), ["module.bias"] = one * 2 }, log)
    assert.same({ 2 }, model:state()["module.bias"]:totable())

    local file = read { state_dict = { ["net.fc.weight"] = torch.ones(1, 1), ["net.fc.bias"] = one * 3 } }
    model = nn.Sequential():add("fc", nn.Linear(1, 1))
    assert.same({ 3 }, weights.find(file, "fc.bias"):totable())
    weights.load(model, file, log, { complete = true })
    assert.same({ 3 }, model:state()["fc.bias"]:totable())
    assert.matches("Loaded 2 .* without their prefix net$", said)
  end)
end)

describe("--pretrained hf:", function()
  local succeed, fail = runs.of("tests/lua/train/toy.lua")
  local top, served, cached
  before_each(function()
    top = scratch.folder()
    served = scratch.mkdir(top .. "/hub/owner/name/resolve/main") .. "/model.safetensors"
    cached = top .. "/cache/hub/owner/name"
  end)

  local function arguments(name, out)
    local env = { HF_ENDPOINT = "file://" .. top .. "/hub/", NNLUA_CACHE = top .. "/cache" }
    return { "--pretrained", name, "--max-steps", 0, "--out", top .. "/" .. out, env = env }
  end

  it("downloads once, from HF_ENDPOINT", function()
    torch.save(served, { weight = torch.Tensor { { 1, 2 } }, bias = torch.Tensor { 3 } })
    assert.matches("Downloading", succeed(arguments("hf:owner/name", "first")))
    os.remove(served)
    assert.not_matches("Downloading", succeed(arguments("hf:owner/name", "second")))
    assert.same({ { 1, 2 } }, torch.load(top .. "/second/model.safetensors").weight:totable())
  end)

  it("serves --weights too", function()
    torch.save(served, { weight = torch.Tensor { { 1, 2 } }, bias = torch.Tensor { 3 } })
    local code = "print(train.weights.read('hf:owner/name').state.bias[1])"
    local status, output, errors = program.run { "-e", code, env = arguments("", "").env }
    assert.same({ 0, "3.0\n" }, { status, output })
    assert.matches("^Downloading hf:owner/name", errors)
  end)

  it("says how to name others when it fails, and caches nothing", function()
    assert.matches("cannot download .*owner/name.*%-%-pretrained FILE.*none", fail(arguments("hf:owner/name", "run")))
    scratch.write(served, "<html>Sign in</html>")
    assert.matches("not a whole safetensors file", fail(arguments("hf:owner/name", "run")))
    assert.same({}, sys.list(cached))
  end)

  it("refuses a name that could leave the cache", function()
    assert.matches("hf:OWNER/NAME", fail(arguments("hf:../name", "run")))
  end)
end)
