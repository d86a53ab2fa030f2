-- The re-identification recipe, unchanged, under mpiexec.
local checkpoint = require "train.checkpoint"
local demo = require "reid.demo"
local numbers = require "tests.support.numbers"
local program = require "tests.support.program"
local ranks = require "tests.support.ranks"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"

local RECIPE = "recipes/reid_center.lua"

describe("the recipe on several ranks", function()
  local data = scratch.folder() .. "/data"
  setup(function() demo.write(data, { identities = 9, images = 5 }) end)

  local function launch(count, ...)
    local arguments = { RECIPE, ... }
    if count == 1 then return program.run(arguments) end
    return ranks.run(count, arguments)
  end

  local function succeed(count, ...)
    local status, log, errors = launch(count, ...)
    assert(status == 0, errors)
    return log
  end

  local function tiny(out, ...)
    return "--data", data, "--out", out, "--epochs", 2, "--workers", 1, "MODEL.NAME", "tiny",
      "INPUT.SIZE_TRAIN", "[32,16]", "INPUT.SIZE_TEST", "[32,16]", "INPUT.PADDING", 1, "TEST.IMS_PER_BATCH", 4,
      "DATALOADER.NUM_INSTANCE", 2, "SOLVER.OPTIMIZER_NAME", "SGD", ...
  end

  -- Returns the run's folder and its log.
  local function train(count, ...)
    local out = scratch.folder() .. "/run"
    return out, succeed(count, tiny(out, ...))
  end

  local function losses(folder)
    local list = {}
    for i, line in ipairs(runs.metrics(folder, "loss")) do list[i] = line.loss end
    return torch.DoubleTensor(list)
  end

  it("trains alike on 1, 2 and 4 with --sync-bn, and writes and says everything once", function()
    local one = train(1, "--batch-size", 8, "--sync-bn")
    for _, count in ipairs { 2, 4 } do
      local out, log = train(count, "--batch-size", 8 // count, "--sync-bn")
      numbers.assertClose(losses(one), losses(out), 1e-4)
      assert.equal(log, scratch.read(out .. "/log.txt"))
      assert.matches(("%d ranks on 1 host"):format(count), log)
      assert.same(sys.list(one), sys.list(out))
    end
  end)

  it("weights a short last batch by its samples, though some ranks have none", function()
    local plain = { "--global-batch", 14, "--sync-bn", "DATALOADER.SAMPLER", "softmax" }
    numbers.assertClose(losses((train(1, table.unpack(plain)))), losses((train(4, table.unpack(plain)))), 1e-4)
  end)

  it("takes the same steps on every rank when a short last batch cannot be shared", function()
    local out = train(3, "--batch-size", 7, "DATALOADER.SAMPLER", "softmax")
    assert.equal(2 * 3, losses(out):size(1)) -- 21, 21 and 3 images in each epoch
  end)

  it("makes the same update from two ranks as from two accumulated batches", function()
    local accumulated, log = train(1, "--batch-size", 4, "--accumulate", 2)
    assert.matches("8 samples in an update: 1 rank x 2 batches of 4", log)
    numbers.assertClose(losses(accumulated), losses((train(2, "--batch-size", 4))), 1e-4)
    assert.matches("12 samples in an update: 1 rank x 2 batches of up to 8",
      select(2, train(1, "--batch-size", 8, "--global-batch", 12, "DATALOADER.NUM_INSTANCE", 4, "--max-steps", 0,
        "MODEL.METRIC_LOSS_TYPE", "center")))
  end)

  it("scores and predicts the same on any count, with the statistics that it saved", function()
    local out = train(2, "--batch-size", 4)
    local trained, features = runs.metrics(out, "mAP")[1], {}
    for _, count in ipairs { 1, 3, 4 } do
      local scored = scratch.folder()
      succeed(count, "--weights", out .. "/model.safetensors", "--data", data, "--out", scored, "--evaluate",
        "--predict", data .. "/query", "TEST.IMS_PER_BATCH", 4)
      assert.same({ trained.mAP, trained.rank1 }, { runs.metrics(scored)[1].mAP, runs.metrics(scored)[1].rank1 })
      features[count] = torch.load(scored .. "/features.safetensors").features
      assert.is_true(features[1]:equal(features[count]))
    end
  end)

  it("resumes on the same count bit for bit, and on another with the same global batch and place", function()
    local whole = train(2, "--batch-size", 4, "--accumulate", 2)
    local paused = train(2, "--batch-size", 4, "--accumulate", 2, "--max-steps", 1)
    local first = checkpoint.find(paused)
    succeed(2, "--resume", paused)
    assert.equal(scratch.read(whole .. "/model.safetensors"), scratch.read(paused .. "/model.safetensors"))
    assert.same(runs.metrics(whole), runs.metrics(paused))

    for count, division in pairs { [1] = "1 rank x 4 batches of 4", [4] = "4 ranks x 1 batch of 4" } do
      local out = scratch.folder() .. "/run"
      local log = succeed(count, "--resume", first, "--out", out, "--batch-size", 4)
      assert.matches("16 samples in an update: " .. division, log)
      numbers.assertClose(losses(whole), losses(out), 1e-4)
    end
    local status, _, errors = launch(5, "--resume", first, "--out", scratch.folder())
    assert.not_equal(0, status)
    assert.matches("a global batch of 16 is too small for 5 ranks", errors)
  end)

  it("refuses ranks whose options differ", function()
    local code = ("arg = { '--synthetic', '--lr', tostring(dist.world:rank() + 1) } dofile %q"):format(RECIPE)
    local status, _, errors = ranks.run(2, { "-e", code })
    assert.not_equal(0, status)
    assert.matches("the options.*SOLVER.BASE_LR", errors)
  end)

  it("answers the original's way of starting processes with the mpiexec line", function()
    for line, arguments in pairs {
      ["mpiexec %-n 8 %S*nnlua %S*center.lua %-%-lr 0.1\n"] = { RECIPE, "-g", 8, "--lr", 0.1, "--local_rank=3" },
      ["mpiexec %-n N %S*nnlua recipes/reid_center.lua\n"] = { RECIPE, "-r", 1 },
      ["RANK_SIZE=4 .* mpiexec %-n 4 "] = { RECIPE, env = { RANK_SIZE = 4 } },
    } do
      local status, _, errors = program.run(arguments)
      assert.equal(1, status)
      assert.matches(line, errors)
    end
  end)
end)
