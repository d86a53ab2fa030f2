local benchmark = require "edges.benchmark"
local demo = require "edges.demo"
local image = require "image"
local labels = require "edges.labels"
local matfile = require "matfile"
local numbers = require "tests.support.numbers"
local rcf = require "models.rcf"
local recipe = require "tests.support.recipe"
local runs = require "tests.support.runs"
local safetensors = require "torch.safetensors"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"

local succeed, fail, on_two_ranks = recipe.commands "rcf_edges"
local has, same_file = recipe.has, recipe.sameFile

describe("the edge detection recipe", function()
  local top = scratch.folder()
  local data, whole, out = top .. "/data", top .. "/whole", nil
  local weights, photo, log = whole .. "/model.safetensors", data .. "/images/test/3001.jpg", nil

  -- Two epochs of three updates, each of two images.
  local function tiny(...)
    return {
      "--data", data, "--out", out, "--epochs", 2, "--workers", 0, "--backbone", "tiny", "--input-size", "native",
      "--normalize", "imagenet", "--global-batch", 2, "--thresholds", 9, "init", "calm", "epoch_size", 6,
      "log_period", 2, ...,
    }
  end

  -- A user's folders, made from the test split.
  local function folders(level)
    local folder = scratch.folder()
    for _, name in ipairs { "3001", "3002" } do
      scratch.write(("%s/images/%s.jpg"):format(folder, name), scratch.read(photo:gsub("3001", name)))
      local grey = labels.grey(("%s/groundTruth/test/%s.mat"):format(data, name))
      image.save(("%s/%s.png"):format(scratch.mkdir(folder .. "/labels"), name), grey:ne(0):mul(level))
    end
    return folder
  end

  setup(function()
    demo.write(data, { train = 3, val = 1, test = 2, size = { 40, 56 } })
    out = whole
    log = succeed(tiny("save_period", 4))
  end)
  before_each(function() out = scratch.folder() .. "/run" end)

  it("follows the polynomial schedule, logs as the original does, and scores at the end", function()
    local steps = runs.metrics(whole, "loss")
    assert.equal(6, #steps)
    for t, line in ipairs(steps) do assert.near(0.008 * (1 - (t - 1) / 6) ^ 0.9, line.lr, 1e-12) end
    local mean = tonumber(log:match "\n%[4/6%] epoch:1 loss:%S+ avg_loss:(%S+) FPS:%S+\n")
    assert.near((steps[3].loss + steps[4].loss) / 2, mean, 1e-6) -- across the end of an epoch
    has(log, "Training on 4 images (trainval), in 96 variants each")
    has(log, "saving checkpoint ... only-final-lr-0.008-iter-4\n")
    local scores = runs.metrics(whole, "ods")
    has(log, ("ODS=%.3f, OIS=%.3f"):format(scores[1].ods, scores[1].ois))
    assert.same({ 1, scores[1].threshold }, { #scores, select(2, safetensors.read(weights)).settings.threshold })
    assert.is_true(same_file(weights, whole .. "/best.safetensors"))
  end)

  recipe.sharedCases("rcf_edges", {
    words = tiny,
    whole = whole,
    resumed = function(_, said) has(said, log:match "%[4/6%].-FPS") end,
  })

  it("takes the steps of one process on two ranks", function()
    local function options(...) return tiny("--crop", 33, "--batch-size", 2, "--sync-bn", "--deep-supervision", ...) end
    succeed(options("--share-dsn4"))
    local alone = out
    out = scratch.folder() .. "/run"
    on_two_ranks(options("--share-dsn4"))
    local one, two = runs.metrics(alone, "loss"), runs.metrics(out, "loss")
    for step = 1, 6 do numbers.assertClose(one[step].loss, two[step].loss, 1e-3, "the loss") end
    assert.equal(2, runs.metrics(out, "ods")[1].images)
  end)

  it("evaluates to the original's files, which score the same again", function()
    succeed { "--weights", weights, "--evaluate", "--data", data, "--out", out, "--thresholds", 9 }
    local results = out .. "/results/test"
    assert.equal(14, #sys.list(results .. "/all"))
    local map = matfile.load(results .. "/mat/3001.mat", "result")
    assert.is_true((map * 255):byte():equal(image.load(results .. "/png/3001.png", 1, "byte")[1]))
    assert.is_true(same_file(whole .. "/results/test/eval_bdry.txt", results .. "/eval_bdry.txt"))
    has(succeed { "--score", results .. "/mat", "--data", data, "--out", out, "--thresholds", 9 }, "2 of the 2 images")
    local lines = runs.metrics(out, "ods")
    assert.same(lines[1], lines[2])
  end)

  it("scores the images that have a map, against a flat folder of truths", function()
    local truths, maps = folders(255) .. "/labels", scratch.folder()
    scratch.write(maps .. "/other.png")
    has(fail { "--score", maps, "--data", truths, "--out", out }, "as 3001.png would be")
    scratch.write(maps .. "/3002.png", scratch.read(truths .. "/3002.png"))
    has(succeed { "--score", maps, "--data", truths, "--out", out, "--no-nms", "--max-dist", 0 }, "1 of the 2 images")
    assert.near(1, runs.metrics(out, "ods")[1].ods, 1e-9)
  end)

  it("says when maps are thin already", function()
    local truths = folders(255) .. "/labels"
    has(succeed { "--score", truths, "--data", truths, "--out", out, "--thresholds", 1 }, "--no-nms scores them")
  end)

  it("predicts the mean over scales, thinned, and binary at the weights' threshold", function()
    local folder, file = scratch.folder(), scratch.read(photo)
    for _, name in ipairs { "a.jpg", "a.png", "in/b.jpg" } do scratch.write(folder .. "/" .. name, file) end
    succeed { "--weights", whole, "--predict", folder .. "/", "--multi-scale", "--out", out }
    assert.same({ "a.jpg.png", "a.png.png", "in" }, sys.list(out .. "/edges/soft"))

    local model, mean = rcf { backbone = "tiny", size = { 56, 40 } }:evaluate(), torch.Tensor(56, 40)
    model:loadState(torch.load(weights))
    local x = image.normalize(image.load(photo, 3, "byte"), { 0.485, 0.456, 0.406 }, { 0.229, 0.224, 0.225 })
    for _, size in ipairs { { 21, 29 }, { 40, 56 }, { 60, 84 } } do
      local scaled = image.scale(x, size[1], size[2], { antialias = false })
      mean:add(model:forward(scaled:unsqueeze(1))[6][1][1]:sigmoid() / 3)
    end
    local function written(kind) return image.load(("%s/edges/%s/in/b.png"):format(out, kind), 1, "byte")[1] end
    assert.is_true(written("soft"):equal((mean * 255):byte()))
    assert.is_true(written("thin"):equal(benchmark.suppress(mean)))
    local binary = benchmark.thin(written "thin", runs.metrics(whole, "ods")[1].threshold)
    assert.is_true(binary:any() and written("binary"):equal(binary:mul(255)))
  end)

  it("takes the original's .pth to share score_dsn4, but not its own", function()
    local theirs, state = top .. "/theirs.pth", { ["module.fc.bias"] = torch.zeros(1000) }
    for name, tensor in pairs(torch.load(weights)) do state["module." .. name] = tensor end
    require "torch.pytorch.write"(theirs, state)
    local function shares(file, ...)
      local said = succeed { "--weights", file, "--backbone", "tiny", "--export", out .. ".safetensors", ... }
      return { select(2, safetensors.read(out .. ".safetensors")).settings.share_dsn4, said:find "taken to" ~= nil }
    end
    assert.same({ true, true }, shares(theirs))
    assert.same({ false, false }, shares(theirs, "--no-share-dsn4"))
    succeed { "--weights", weights, "--export", top .. "/ours.pth" }
    assert.same({ false, false }, shares(top .. "/ours.pth"))
    succeed { "--weights", weights, "--export", top .. "/ours.onnx" }
    has(scratch.read(top .. "/ours.onnx"), "fused")
  end)

  it("trains on a pair list in squares, and can keep batch norm's statistics", function()
    local folder = folders(255)
    scratch.write(folder .. "/train_pair.lst", ("images/3001.jpg labels/3001.png\n"):rep(7))
    local said = succeed {
      "--data", folder, "--out", out, "--backbone", "tiny", "--input-size", 48, "--epochs", 1, "--npu", 0,
      "freeze_bn", "yes", "optimizer", "AdamW", "--lr", 1e-4, "head_lr_factor", 0,
    }
    has(said, "in 1 variant each; 7 samples in an epoch")
    has(said, "nothing will be scored")
    assert.equal(2, #runs.metrics(out, "loss"))
    torch.manualSeed(1)
    local before, after = rcf { backbone = "tiny" }:state(), torch.load(out .. "/model.safetensors")
    for name, kept in pairs { ["bn1.running_var"] = true, ["score_final.weight"] = true, ["conv1.weight"] = false } do
      assert.equal(kept, before[name]:equal(after[name]), name)
    end
  end)

  it("names bad data before it trains", function()
    local folder = folders(20)
    has(fail(tiny("--data", folder)), "reaches the grey level 64")
    local swapped = scratch.write(folder .. "/swapped.lst", "labels/3002.png images/3002.jpg")
    has(fail(tiny("--data", swapped)), "labels/3002.png is mostly black, and its label")
    image.save(folder .. "/labels/3002.png", torch.ByteTensor(8, 9))
    has(fail(tiny("--data", folder, "--workers", 2)), "3002.jpg is 56x40, but its label " .. folder)
    scratch.write(folder .. "/labels/3002.mat", scratch.read(data .. "/groundTruth/test/3002.mat"):sub(1, -20))
    has(fail(tiny("--data", folder)), "labels/3002.mat")
    assert.is_false(sys.isFolder(out))
  end)

  it("names settings that cannot work", function()
    has(fail(tiny("--batch-size", 3)), "--accumulate 3")
    has(fail(tiny("--input-size", 16)), "native, or a whole number from 33")
    has(fail(tiny("--input-size", 64, "--crop", 33)), "crop needs --input-size native")
    has(fail(tiny("--npu", 3)), "mpiexec")
  end)

  it("runs its demo, and on random tensors", function()
    local words = { "--out", out, "--max-steps", 1 }
    has(recipe.smallDemo("rcf_edges", "edges.demo", "{ train = 2, val = 1, test = 1 }", words), "this is a demo")
    out = scratch.folder()
    succeed { "--synthetic", "--backbone", "tiny", "--input-size", 64, "--out", out, "--max-steps", 1 }
    assert.is_true(runs.metrics(out, "loss")[1].loss > 0)
  end)
end)
