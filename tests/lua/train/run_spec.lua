local lfs = require "lfs"
local program = require "tests.support.program"
local runs = require "tests.support.runs"
local safetensors = require "torch.safetensors"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"
local train = require "train"

local TOY = "tests/lua/train/toy.lua"
local succeed, fail = runs.of(TOY)

local function checkpoints(folder)
  local names = {}
  for _, name in ipairs(sys.list(folder)) do names[#names + 1] = name:match("^checkpoint%-0*(%d.*)%.safetensors$") end
  return names
end

describe("a run", function()
  local whole, out = scratch.folder(), nil
  setup(function() succeed { "--out", whole } end)
  before_each(function() out = scratch.folder() .. "/it's a run" end)

  local function assert_whole(folder) runs.assertSame(whole, folder) end

  it("records each step, and keeps the best weights apart from the latest", function()
    local steps = runs.metrics(whole, "seconds")
    assert.equal(12, #steps)
    for step, line in ipairs(steps) do assert.same({ step, (step + 3) // 4 }, { line.step, line.epoch }) end
    local function bias(name) return torch.load(whole .. "/" .. name .. ".safetensors") end
    assert.equal(bias("checkpoint-00000008-epoch-2").model.bias[1], bias("best").bias[1])
    assert.equal(bias("checkpoint-00000012-epoch-3").model.bias[1], bias("model").bias[1])
    assert.matches("Epoch 1/3, step 1/4, [%d.]+ samples/s, %d+:%d%d:%d%d left", scratch.read(whole .. "/log.txt"))
  end)

  it("pauses at any step without evaluating, and resumes to the same end", function()
    for _, step in ipairs { 0, 3, 4, 12 } do
      local folder = out .. step
      succeed { "--out", folder, "--max-steps", step }
      assert.equal(step, #runs.metrics(folder, "loss"))
      assert.equal(math.max(0, step - 1) // 4, #runs.metrics(folder, "score"))
      succeed { "--resume", folder }
      assert_whole(folder)
    end
  end)

  it("prints a command that resumes it", function()
    local command = succeed({ "--out", out, "--max-steps", 2 }):match("To resume: +([^\n]*)")
    assert.equal(0, (program.execute { "sh", "-c", command }))
    assert_whole(out)
  end)

  it("has no gap or repeat after being killed past a checkpoint", function()
    for _, step in ipairs { 5, 8 } do
      local folder = out .. step
      local status = program.run { TOY, "--out", folder, "--checkpoint-every", 3, "fail_at", step, "fail_in", "crash" }
      assert.equal(128 + 9, status)
      local partial = scratch.write(folder .. "/model.safetensors.123.partial")
      succeed { "--resume", folder, "fail_at", 0 }
      assert_whole(folder)
      assert.is_false(sys.isFile(partial))
    end
  end)

  it("takes its settings from the checkpoint unless they are given again", function()
    succeed { "--out", out, "--epochs", 1, "width", 3 }
    assert.matches("All 1 epochs are done", succeed { "--resume", out })
    assert.equal(5, #runs.metrics(out))
    succeed { "--resume", out, "--epochs", 2 }
    assert.equal(8, #runs.metrics(out, "loss"))
    assert.matches("width is 3 .* cannot become 4", fail { "--resume", out, "width", 4 })
  end)

  it("ends the epoch that a larger batch leaves no updates in", function()
    succeed { "--out", out, "--max-steps", 3 }
    assert.matches("global batch changes from 1 to 2", succeed { "--resume", out, "--accumulate", 2 })
    local epochs = {}
    for i, line in ipairs(runs.metrics(out)) do epochs[i] = ("%d%s"):format(line.epoch, line.score and "s" or "") end
    assert.equal("1 1 1 1s 2 2 2s 3 3 3s", table.concat(epochs, " "))
  end)

  it("continues an older checkpoint in a new folder, with its history", function()
    local older, cwd = whole .. "/checkpoint-00000004-epoch-1.safetensors", scratch.folder()
    assert.matches("already holds a run", fail { "--resume", older, "--out", whole })
    succeed { "--resume", older, cwd = cwd }
    assert_whole(cwd .. "/runs/" .. sys.list(cwd .. "/runs")[1])
  end)

  it("has best weights even in a folder that it moved to after its best score", function()
    succeed { "--resume", whole, "--out", out, "--epochs", 4 }
    assert.is_true(sys.isFile(out .. "/best.safetensors"))
  end)

  it("resumes when --resume is added to the command that began it", function()
    succeed { "--out", out, "--weights", whole, "--max-steps", 1 }
    assert.matches("Resuming after step 1", succeed { "--out", out, "--weights", whole, "--resume", out })
  end)

  it("rotates checkpoints, and counts the ends of epochs apart", function()
    succeed { "--out", out, "--checkpoint-every", 1, "--max-steps", 10 }
    assert.same({ "4-epoch-1", "7", "8-epoch-2", "9", "10" }, checkpoints(out))
    succeed { "--resume", out, "--epochs", 11, "--checkpoint-every", "1h" }
    assert.same({ 13, "7" }, { #checkpoints(out), checkpoints(out)[1] })
  end)

  it("has the model recompute only on request", function()
    local code = "function nn.Module.recompute() print 'recomputing' end arg = { '--out', %q, %s } dofile %q"
    for flag, wanted in pairs { ["'--recompute'"] = true, [""] = false } do
      local status, log = program.run { "-e", code:format(out .. #flag, flag, TOY) }
      assert.same({ 0, wanted }, { status, log:find "recomputing" ~= nil })
    end
  end)

  it("saves by the clock", function()
    succeed { "--out", out, "--checkpoint-every", "0.000001s", "--max-steps", 2 }
    assert.same({ "1", "2" }, checkpoints(out))
  end)

  it("stops at a loss, gradient or weight that is not finite, and keeps the last good checkpoint", function()
    for what, reason in pairs { loss = "the loss is NaN", gradient = "the gradient of bias", weight = "bias is not" } do
      local message = fail { "--out", out .. what, "--checkpoint-every", 1, "fail_at", 3, "fail_in", what }
      assert.matches("step 3 because " .. reason .. ".*checkpoint%-00000002", message)
      assert.same({ "1", "2" }, checkpoints(out .. what))
    end
  end)

  it("never overwrites another run or a user's file", function()
    assert.matches("already holds a run", fail { "--out", whole })
    local config = scratch.write(out .. "/config.yml", "epochs: 1\n")
    assert.matches("config.yml would be overwritten", fail { "--out", out, "--config_file", config })
    assert.equal("epochs: 1\n", scratch.read(config))

    local parent = scratch.folder()
    for _ = 1, 3 do succeed { "--max-steps", 0, "parent", parent } end
    assert.equal(3, #sys.list(parent))
  end)

  it("does not train over another run when its recipe lacks the task that was asked for", function()
    assert.equal(0, (program.execute { "cp", "-r", whole, out }))
    local tasks = { { "--check-data" }, { "--evaluate" }, { "--predict", "." }, { "--export", out .. ".pth" } }
    for _, task in ipairs(tasks) do
      local said = fail { "--out", out, "--weights", whole, table.unpack(task) }
      assert.matches(task[1] .. " needs a recipe that does it", said, 1, true)
    end
    assert_whole(out)
  end)

  it("does not share its folder with a live run", function()
    local _ <close> = sys.lock(scratch.mkdir(out) .. "/.lock")
    assert.matches("another run is using", fail { "--out", out })
  end)

  it("leaves nothing behind when it cannot start", function()
    assert.matches("nowhere do not exist", fail { "--out", out, "--pretrained", "nowhere" })
    assert.is_nil((lfs.attributes(out)))
  end)

  it("says why a file cannot be resumed", function()
    assert.matches("not a checkpoint.*%-%-weights", fail { "--resume", whole .. "/model.safetensors" })
    local foreign = scratch.write(scratch.folder() .. "/model.pth", "PK\3\4")
    local load = require("train.checkpoint").load
    assert.error_matches(function() load(foreign, "toy") end, "not a checkpoint.*%-%-weights")
    assert.matches("no checkpoint in", fail { "--resume", scratch.mkdir(out) })
    local path = out .. "/file"
    for field, value in pairs { version = 2, recipe = "other", classes = { "new" } } do
      local state, about = safetensors.read(whole .. "/checkpoint-00000004-epoch-1.safetensors")
      about[field] = value
      safetensors.write(path, state, about)
      assert.matches(field, fail { "--resume", path, "--out", out })
    end
  end)
end)

describe("a meter", function()
  it("weighs values by their counts", function()
    local meter = train.Meter()
    meter:add(1, 3)
    meter:add(5)
    assert.equal(2, meter.mean)
  end)

  it("can be a running mean that starts at its first value", function()
    local meter = train.Meter(0.98)
    meter:add(100)
    meter:reset()
    meter:add(10)
    meter:add(20)
    assert.near(10.2, meter.mean, 1e-12)
  end)
end)
