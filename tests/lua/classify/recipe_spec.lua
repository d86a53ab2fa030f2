local checkpoint = require "train.checkpoint"
local demo = require "classify.demo"
local json = require "sys.json"
local lfs = require "lfs"
local program = require "tests.support.program"
local recipe = require "tests.support.recipe"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"

local ORIGINAL = program.home .. "/tests/oracle/classify_original"
local succeed, fail, on_two_ranks = recipe.commands "classify"
local has, same_file = recipe.has, recipe.sameFile

describe("the classification recipe", function()
  local top = scratch.folder()
  local data, whole, out, log = top .. "/data", top .. "/whole", nil, nil
  local weights = whole .. "/model.safetensors"

  -- Two epochs of three steps, the last of 5 images; and 7 images to validate on.
  local function tiny(...)
    return { "--data", data, "--out", out, "-a", "tiny", "--epochs", 2, "-b8", "-j", 0, "--input-size", 16, ... }
  end

  local function with_options(...)
    return tiny("--schedule", "cosine", "--warmup-epochs", 1, "--mixup", 1, "--label-smoothing", 0.1, "--ema", 0.5,
      "--nesterov", "-p", 2, ...)
  end

  setup(function()
    demo.write(data, { train = 3, val = 1 })
    out = whole
    log = succeed(with_options())
  end)
  before_each(function() out = scratch.folder() .. "/run" end)

  it("logs as the original does", function()
    local function pair(digits) return ("%%d+%%.%s %%(%%d+%%.%s%%)"):format(("%d"):rep(digits), ("%d"):rep(digits)) end
    local ending = "\tLoss " .. pair(4) .. "\tPrec@1 " .. pair(3) .. "\tPrec@5 " .. pair(3)
    for _, line in ipairs {
      "Initializing process rank 0 with gpuid 0\n=> creating model 'tiny'",
      "Epoch: %[1%]%[2/3%]\tFPS = %d+%.%d%d\tTime " .. pair(3) .. "\tData " .. pair(3) .. ending .. "\nFPS = [%d.]+\t",
      "Test: %[0/1%]\tTime " .. pair(3) .. ending .. "\n %* Prec@1 %d+%.%d%d%d Prec@5 %d+%.%d%d%d",
    } do
      assert.matches("\n" .. line .. "\n", log)
    end
    local steps = runs.metrics(whole, "loss")
    local mean = (8 * steps[4].loss + 8 * steps[5].loss + 5 * steps[6].loss) / 21
    assert.near(mean, tonumber(log:match("%[1%]%[2/3%].-Loss %S+ %((.-)%)")), 1e-4)
    for step, rate in ipairs { 0.001, 0.034, 0.067, 0.1, 0.075, 0.025 } do assert.near(rate, steps[step].lr, 1e-9) end
  end)

  recipe.sharedCases("classify", {
    words = with_options,
    whole = whole,
    resumed = function(folder, said)
      assert.matches("=> loaded checkpoint '.*' %(epoch 1%)", said)
      for _, name in ipairs { "/best.safetensors", "/ema.safetensors" } do
        assert.is_true(same_file(whole .. name, folder .. name), name)
      end
    end,
  })

  it("starts an average that is new on resuming from the checkpoint's weights", function()
    succeed(tiny("--max-steps", 1))
    succeed { "--resume", out, "--ema", "--max-steps", 1 }
    assert.is_true(same_file(out .. "/model.safetensors", out .. "/ema.safetensors"))
  end)

  it("scores each class, and gives the saved average the score that training gave it", function()
    local printed = succeed { "--weights", whole .. "/ema.safetensors", "-e", "--data", top, "--out", out }
    local scores, trained = runs.metrics(out)[1], runs.metrics(whole, "top1")[2]
    assert.same({ trained.ema_top1, trained.ema_top5, 7 }, { scores.top1, scores.top5, #scores.per_class })
    assert.not_near(trained.val_loss, scores.val_loss, 1e-6)
    local rings = scores.per_class[6]
    has(printed, ("%8.3f %8.3f        1  rings\n"):format(rings.top1, rings.top5))
  end)

  it("predicts the classes that it scores, in order on two ranks too", function()
    succeed { "--weights", weights, "--predict", data, "--out", out, "--batch-size", 5 }
    local printed = on_two_ranks { "--weights", weights, "--predict", data, "--out", out, "--batch-size", 5 }
    assert.is_true(same_file(out .. "/predictions.jsonl", out .. "/predictions-2.jsonl"))
    assert.matches("/val_rings_001.jpg\n" .. (" +%d+%.%d%d%%  %l+\n"):rep(5) .. "/", printed)
    local among_five = 0
    for line in io.lines(out .. "/predictions.jsonl") do
      local prediction = json.decode(line)
      for _, guess in ipairs(prediction.top) do
        if prediction.path:find("/val/" .. guess.class) then among_five = among_five + 1 end
      end
    end
    assert.near(runs.metrics(whole, "top5")[2].top5, 100 * among_five / 7, 1e-9)
  end)

  it("trains and validates on two ranks as on one", function()
    on_two_ranks(tiny("-b", 4, "--sync-bn", "--ema", 0.5, "--ngpu", 2))
    succeed(tiny("--ema", 0.5, "--out", out .. "1"))
    local two, one = runs.metrics(out), runs.metrics(out .. "1")
    assert.same({ 8, 8 }, { #one, #two })
    for i, line in ipairs(one) do
      for name, value in pairs(line) do assert.near(value, two[i][name], 1e-3) end
    end
  end)

  it("trains only a new head from model_best.pth.tar under the bare --pretrained, but keeps it to evaluate", function()
    local cwd = scratch.folder()
    local words = tiny("--pretrained", "--max-steps", 1, "--seed", 2)
    words.cwd = cwd
    assert.matches("model_best.pth.tar, which is not in the working folder", fail(words))
    scratch.write(cwd .. "/model_best.pth.tar", scratch.read(weights))
    assert.matches("=> using pre%-trained model 'tiny'.*head is replaced", succeed(words))
    local old, new = torch.load(weights), torch.load(out .. "/model.safetensors")
    assert.is_true(old["features.0.0.weight"]:equal(new["features.0.0.weight"]))
    assert.is_false(old["features.0.1.running_mean"]:equal(new["features.0.1.running_mean"]))
    assert.is_true(old["fc.weight"]:dist(new["fc.weight"]) > 1)
    succeed { "--pretrained", "-e", "--data", data, "--out", out .. "e", cwd = cwd }
    assert.near(runs.metrics(whole, "top1")[2].val_loss, runs.metrics(out .. "e")[1].val_loss, 1e-6)
  end)

  it("keeps a head that fits under --weights, and freezes by pattern", function()
    succeed(tiny("--weights", weights, "--freeze", "^fc%.w", "--freeze", "features.0", "--opt", "adamw",
      "--max-steps", 1))
    local old, new, same = torch.load(weights), torch.load(out .. "/model.safetensors"), {}
    for i, name in ipairs { "fc.weight", "features.0.0.weight", "fc.bias", "features.1.0.weight" } do
      same[i] = old[name]:equal(new[name])
    end
    assert.same({ true, true, false, false }, same)
    assert.equal(1e-3, runs.metrics(out)[1].lr)
  end)

  it("goes on from the original's checkpoint as PyTorch does", function()
    local expected = json.decode(scratch.read(ORIGINAL .. ".json"))
    for path, colour in pairs(expected.images) do
      for _, split in ipairs { "/train/", "/val/" } do
        scratch.mkdir(sys.parent(out .. split .. path))
        require("image").save(out .. split .. path, torch.ByteTensor(colour):view(3, 1, 1):expand(3, 9, 9))
      end
    end
    local printed = succeed {
      "--data", out, "--out", out, "--resume", ORIGINAL .. ".pth.tar", "--width", 0.25, "--input-size", 16, "--lr", 1,
      "--epochs", 33, "-j0",
    }
    assert.matches("%(epoch 30%).*Epoch: %[30%]%[0/1%]", printed)
    local steps = runs.metrics(out, "loss")
    assert.equal(3, #steps)
    for i, loss in ipairs(expected.losses) do assert.near(loss, steps[i].loss, 1e-4) end
    assert.is_false(sys.isFile(out .. "/best.safetensors")) -- the checkpoint's best is 100
  end)

  it("gives another optimizer its own default rate after the original's checkpoint", function()
    local words = { "--resume", ORIGINAL .. ".pth.tar", "--optimizer", "AdamW" }
    assert.equal(1e-3, require "train.options"(require "classify.settings", words).config.lr)
  end)

  it("asks which model a nameless file is of, and says when it or --classes does not fit", function()
    local state, file = torch.load(weights), out .. ".safetensors"
    state["features.9.weight"] = torch.ones(1)
    torch.save(file, state)
    local words = { "--weights", file, "--predict", data .. "/val/dots", "--input-size", 16 }
    has(fail(words), "does not say which model it is of; name that with --arch")
    table.move({ "-a", "tiny", "--classes", scratch.write(out .. ".json", '["a", "b"]') }, 1, 4, #words + 1, words)
    assert.matches("holds more than the model does.*names only the first 1 of 7 outputs", succeed(words))
  end)

  it("runs a user's model file again only while it is the one that made the weights", function()
    local text = [[
      local nn = require "nn"
      return function(options)
        return nn.Sequential():add(nn.GlobalAveragePooling()):add("head", nn.Linear(3, options.classes))
      end]]
    local file, trained = scratch.write(out .. ".lua", text), out .. "/model.safetensors"
    succeed(tiny("-a", file, "--start-epoch", 1, "--optimizer", "RMSprop", "--num-classes", 9))
    assert.same({ 3, 2 }, { #runs.metrics(out, "loss"), runs.metrics(out)[1].epoch })
    succeed { "--weights", trained, "--export", out .. "/m.onnx" }
    assert.matches('"shorter_side": ?18', scratch.read(out .. "/m.onnx"))
    assert(os.rename(scratch.write(out .. "2.lua", text), file))
    assert.matches("name it with %-%-arch FILE", fail { "--weights", trained, "--predict", data })
  end)

  it("profiles a sixth step even when epochs are shorter, and saves nothing", function()
    local words = tiny("--run-prof", "--epochs", 1)
    words.cwd = scratch.folder()
    assert.not_matches("Test: ", succeed(words))
    assert.matches('"ph": ?"X"', scratch.read(words.cwd .. "/output.prof"))
    assert.same({}, checkpoint.list(out))
  end)

  it("times random batches, and runs a demo that learns", function()
    succeed { "--synthetic", "-a", "tiny", "-b", 2, "--max-steps", 1, "--out", out }
    assert.same({ 1000, 64 }, torch.load(out .. "/model.safetensors")["fc.weight"]:size())
    assert.matches("this is a demo", succeed { "--epochs", 2, "--out", out .. "d" })
    assert.is_true(runs.metrics(out .. "d", "top1")[2].top1 > 40) -- chance is 14
  end)

  it("names a mistake in one line, and leaves no folder", function()
    for problem, words in pairs {
      ["no checkpoint found at 'gone.pth.tar'"] = tiny("--resume", "gone.pth.tar"),
      ["no architecture is named 'mobilenet_v9'"] = tiny("-a", "mobilenet_v9"),
      ["--freeze layer9 matches no parameter"] = tiny("--freeze", "layer9"),
      ["--freeze . leaves nothing to train"] = tiny("--freeze", "."),
      ["the data has 7 classes, and the model only 3"] = tiny("--num-classes", 3),
      ["too small for alexnet"] = tiny("-a", "alexnet"),
      ["mpiexec -n 8"] = tiny("--ngpu", 8, "--rank", 0),
      ["--val-labels FILE"] = { "--weights", weights, "-e", "--data", data .. "/val/dots", "--out", out },
    } do
      has(fail(words), problem)
      assert.is_nil(lfs.attributes(out))
    end
  end)
end)
