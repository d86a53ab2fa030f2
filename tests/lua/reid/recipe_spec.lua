local checkpoint = require "train.checkpoint"
local demo = require "reid.demo"
local json = require "sys.json"
local lfs = require "lfs"
local recipe = require "tests.support.recipe"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"
local train = require "train"

local succeed, fail = recipe.commands "reid_center"
local has, same_file = recipe.has, recipe.sameFile

local function centers_in(folder) return torch.load(checkpoint.find(folder)).criterion["center.centers"] end

describe("the re-identification recipe", function()
  local top = scratch.folder()
  local data, whole, out = top .. "/data", top .. "/whole", nil
  local weights, log = whole .. "/model.safetensors", nil

  -- Two epochs of four steps.
  local function tiny(...)
    return {
      "--data", data, "--out", out, "--epochs", 2, "--batch-size", 8, "--workers", 0, "MODEL.NAME", "tiny",
      "INPUT.SIZE_TRAIN", "[32,16]", "INPUT.SIZE_TEST", "[32,16]", "INPUT.PADDING", 1, "SOLVER.LOG_PERIOD", 2, ...,
    }
  end

  setup(function()
    demo.write(data, { identities = 8, images = 4 })
    out = whole
    log = succeed(tiny())
  end)
  before_each(function() out = scratch.folder() .. "/run" end)

  it("logs as the original does, and evaluates and saves after the last epoch", function()
    for _, line in ipairs {
      "Epoch%[1%] Iteration%[2/%d%] Loss: %d+%.%d%d%d, Acc: %d%.%d%d%d, Base Lr: 3.8%de%-05",
      "Epoch 2 done. Time per batch: [%d.]+%[s%] Speed: [%d.]+%[samples/s%]",
      "Validation Results %- Epoch: 2",
      "mAP: %d+%.%d%%",
      "CMC curve, Rank%-5  :%d+%.%d%%",
    } do
      assert.matches("\n%d+%-%d%d%-%d%d %d%d:%d%d:%d%d,%d%d%d reid_baseline.train INFO: " .. line .. "\n", log)
    end
    assert.equal(log, scratch.read(whole .. "/log.txt"))
    assert.equal(1, #runs.metrics(whole, "mAP"))
    assert.is_true(same_file(weights, whole .. "/best.safetensors"))
    assert.is_true(lfs.attributes(checkpoint.find(whole), "size") < 300000)
  end)

  recipe.sharedCases("reid_center", {
    words = tiny,
    whole = whole,
    resume = function(folder) return { "MODEL.PRETRAIN_CHOICE", "self", "MODEL.PRETRAIN_PATH", folder } end,
    resumed = function(folder) assert.is_true(centers_in(whole):equal(centers_in(folder))) end,
  })

  it("takes a new rate on resuming", function()
    succeed(tiny("--max-steps", 1))
    succeed { "--resume", out, "--max-steps", 2, "--lr", 3.5e-3 }
    local steps = runs.metrics(out, "lr")
    assert.near(10, steps[2].lr / steps[1].lr, 1e-9)
  end)

  it("repeats a run from its config.yml", function()
    succeed { "--config_file", whole .. "/config.yml", "--out", out }
    assert.is_true(same_file(weights, out .. "/model.safetensors"))
  end)

  it("moves the centers by the same step whatever their loss weighs", function()
    local function centers(steps, weight)
      out = scratch.folder()
      succeed(tiny("--max-steps", steps, "SOLVER.CENTER_LOSS_WEIGHT", weight))
      return centers_in(out)
    end
    local start, light, heavy = centers(0, 1), centers(1, 0.0005), centers(1, 1)
    assert.is_true((heavy - start):norm() > 1)
    assert.near(0, (heavy - light):norm(), 1e-4)
  end)

  it("trains without centers, with each sampler", function()
    for _, sampler in ipairs { "softmax", "triplet" } do
      out = scratch.folder()
      succeed(tiny("MODEL.IF_WITH_CENTER", "no", "DATALOADER.SAMPLER", sampler, "MODEL.NECK", "no", "--batch-size", 31))
      assert.equal(1, #runs.metrics(out, "mAP"))
    end
  end)

  it("evaluates weights with no other settings, and re-ranks on request", function()
    succeed { "--evaluate", "--weights", weights, "--data", data, "--out", out, "TEST.IMS_PER_BATCH", 5 }
    succeed { "--evaluate", "--resume", whole, "--out", out, "TEST.RE_RANKING", "yes" }
    local trained, scores = runs.metrics(whole, "mAP")[1], runs.metrics(out)
    assert.near(trained.mAP, scores[1].mAP, 1e-3)
    assert.not_near(trained.mAP, scores[2].mAP, 1e-3)
  end)

  it("writes the features of a folder's images, or of one, with their paths", function()
    local folder, source = scratch.folder(), data .. "/query/"
    local odd = scratch.write(folder .. '/inner/a "b".JPG', scratch.read(source .. sys.list(source)[1]))
    local plain = scratch.write(folder .. "/z.jpg", scratch.read(source .. sys.list(source)[2]))
    scratch.write(folder .. "/notes.txt")
    scratch.write(folder .. "/._z.jpg")
    lfs.link(folder, folder .. "/loop", true)
    succeed { "--weights", weights, "--predict", folder, "--out", out }
    succeed { "--weights", weights, "--predict", plain, "--out", out }

    assert.same({ plain, odd }, json.decode(scratch.read(out .. "/features.json")).paths)
    local both = torch.load(out .. "/features.safetensors").features
    local one = torch.load(out .. "/features-2.safetensors").features
    assert.near(1, both[1]:norm(), 1e-5)
    assert.near(0, (both[1] - one[1]):norm(), 1e-5)
    assert.not_near(0, (both[2] - one[1]):norm(), 1e-3)
  end)

  it("resumes the original's files, whose optimizer has a group for each parameter that it trains", function()
    local stem = scratch.folder() .. "/tiny_%s_1.pth"
    succeed { "--weights", weights, "--export", stem:format "model" }
    local file, saved = train.weights.read(stem:format "model"), { state = {}, param_groups = {} }
    local names = train.adopt.parameterNames(file, "^bottleneck%.bias")
    for id, name in ipairs(names) do
      local moment = file.state[name] * 2
      saved.param_groups[id], saved.state[id] = { params = { id } }, { step = 7, exp_avg = moment, exp_avg_sq = moment }
    end
    torch.save(stem:format "optimizer", saved)
    local words = tiny("MODEL.PRETRAIN_CHOICE", "self", "MODEL.PRETRAIN_PATH", stem:format "model", "--max-steps", 0)
    assert.matches("without .*tiny_center_param_1.pth", fail(words))
    torch.save(stem:format "center_param", { centers = centers_in(whole) })
    succeed(words)

    local state = torch.load(checkpoint.find(out))
    assert.same({ 2, 2, 7 }, { state.run.epoch, state.loader.epoch, state.optimizer.slots[1].step })
    assert.is_true(state.optimizer.slots[1].exp_avg:equal(state.model["base.conv1.weight"] * 2))
    assert.is_true(state.model["classifier.weight"]:equal(file.state["classifier.weight"]))
    assert.is_true(centers_in(whole):equal(centers_in(out)))
  end)

  it("exports a checkpoint's model", function()
    succeed { "--resume", whole, "--export", out .. "/exported.safetensors" }
    assert.is_true(same_file(weights, out .. "/exported.safetensors"))
  end)

  it("fine-tunes, with a new classifier only for other identities or the original's TEST.WEIGHT", function()
    local other, old = top .. "/other", torch.load(weights)
    demo.write(other, { identities = 3, images = 4 })
    local function start(...)
      out = scratch.folder()
      local said = succeed { "--out", out, "--batch-size", 8, "--max-steps", 0, ... }
      local new = torch.load(out .. "/model.safetensors")
      assert.is_true(old["base.conv1.weight"]:equal(new["base.conv1.weight"]))
      local head = new["classifier.weight"]
      return { said:find("classifier is replaced") ~= nil, head:size(1), head:equal(old["classifier.weight"]) }
    end
    assert.same({ true, 3, false }, start("--data", other, "--weights", weights))
    assert.same({ false, 8, true }, start("--data", data, "--weights", weights))
    assert.same({ true, 8, false }, start("--data", data, "MODEL.PRETRAIN_CHOICE", "self", "TEST.WEIGHT", weights))
  end)

  it("starts from ImageNet weights unless told otherwise", function()
    local words = tiny("MODEL.NAME", "resnet18")
    words.env = { HF_ENDPOINT = "file://" .. top, NNLUA_CACHE = top .. "/cache" }
    assert.matches("timm/resnet18.tv_in1k.*%-%-pretrained none", fail(words))
  end)

  it("loads a backbone that the flag names, over the config file's", function()
    local backbone, config = top .. "/backbone.safetensors", top .. "/config.yml"
    local stem = torch.load(weights)["base.conv1.weight"]
    torch.save(backbone, { ["conv1.weight"] = stem, ["fc.bias"] = torch.ones(3) })
    scratch.write(config, "MODEL:\n  PRETRAIN_PATH: 'weights/absent.pth'\n")
    assert.matches("weights/absent.pth do not exist.*%-%-pretrained", fail(tiny("--config_file", config)))
    succeed(tiny("--config_file", config, "--pretrained", backbone, "--max-steps", 0))
    assert.is_true(stem:equal(torch.load(out .. "/model.safetensors")["base.conv1.weight"]))
  end)

  it("times itself on random tensors with Market-1501's identities", function()
    succeed { "--synthetic", "--out", out, "--max-steps", 2, "MODEL.NAME", "tiny", "INPUT.SIZE_TRAIN", "[32,16]" }
    assert.equal(2, #runs.metrics(out, "seconds"))
    assert.equal(751, torch.load(out .. "/model.safetensors")["classifier.weight"]:size(1))
  end)

  it("names a wrong key, path, shape or image in one line", function()
    assert.matches("SOLVER.BASE_RL.*SOLVER.BASE_LR", fail(tiny("SOLVER.BASE_RL", 1)))
    assert.matches("nowhere.*%-%-data", fail(tiny("--data", "nowhere")))
    assert.matches("%-%-data", fail { "--weights", weights, "--evaluate", cwd = scratch.folder() })
    assert.matches("16 identities", fail(tiny("--global-batch", 64)))
    assert.matches("base%.[%w.]+ has the shape", fail(tiny("--weights", weights, "MODEL.NAME", "resnet18")))

    local damaged = scratch.folder()
    demo.write(damaged, { identities = 2, images = 4 })
    local image = damaged .. "/bounding_box_train/" .. sys.list(damaged .. "/bounding_box_train")[1]
    scratch.write(image, scratch.read(image):sub(1, 900))
    has(fail(tiny("--data", damaged, "--workers", 2)), image)
  end)

  it("runs a demo whose score rises", function()
    local words = { "--out", out, "--epochs", 6, "SOLVER.EVAL_PERIOD", 3 }
    has(recipe.smallDemo("reid_center", "reid.demo", "{ identities = 24 }", words), "this is a demo")
    local scores = runs.metrics(out, "mAP")
    assert.is_true(scores[2].mAP > scores[1].mAP + 5)
  end)

  it("lists its flags and keys", function()
    assert.matches("%-%-max%-steps.*%-%-local_rank.*SOLVER.BASE_LR +0.00035", succeed { "--help" })
  end)
end)
