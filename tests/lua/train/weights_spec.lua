local nn = require "nn"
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
  end)

  it("refuses a wrong shape, a file with nothing that fits, and a gap where none may be", function()
    assert.matches("^refused.*weight has the shape %[3%].* needs %[1, 2%]", (load { weight = torch.ones(3) }))
    assert.matches("^refused: nothing .* holds other", (load { other = torch.ones(1) }))
    assert.matches("^refused: nothing .* no named tensors", (load(torch.ones(1))))
    assert.matches("^refused.* lacks weight", (load({ bias = torch.ones(1) }, { complete = true })))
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
