local demo = require "pose.demo"
local foreign = require "train.foreign"
local json = require "sys.json"
local numbers = require "tests.support.numbers"
local openpose = require "models.openpose"
local recipe = require "tests.support.recipe"
local runs = require "tests.support.runs"
local safetensors = require "torch.safetensors"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"
local vgg = require "models.vgg"
local write_mindspore = require "torch.mindspore_writer"

local WIDTH = 1 / 16
local succeed, fail, on_two_ranks = recipe.commands "openpose"
local has, same_file = recipe.has, recipe.sameFile

local function settings_in(path) return select(2, safetensors.read(path)).settings end

describe("the pose recipe", function()
  local top = scratch.folder()
  local data, whole, out = top .. "/data", top .. "/whole", nil
  local weights, log = whole .. "/model.safetensors", nil
  local val_images, val_truth = data .. "/val2017", data .. "/annotations/person_keypoints_val2017.json"

  -- Two epochs of three updates, each of two images.
  local function tiny(...)
    return {
      "--data", data, "--out", out, "--epochs", 2, "--workers", 0, "--stages", 2, "--width", WIDTH, "--init", "he",
      "--insize", 48, "--devices", 1, "--global-batch", 2, "--lr_steps", 4, "--log_interval", 2, ...,
    }
  end

  -- Weights that find people in anything: their fields point every way at once, and their heatmaps are noise.
  local function eager_weights()
    torch.manualSeed(1)
    local model = openpose { stages = 1, width = WIDTH, init = "he" }
    model.stage_1.conv5_CPM_L1.bias:fill(1)
    model.stage_1.conv5_CPM_L2.weight:mul(100)
    write_mindspore(top .. "/eager.ckpt", foreign.forMindSpore(model:state()))
    return top .. "/eager.ckpt"
  end

  setup(function()
    demo.write(data, { train = 7, val = 3 })
    out = whole
    log = succeed(tiny("--ckpt_interval", 2, "--keep_checkpoint_max", 2))
  end)
  before_each(function() out = scratch.folder() .. "/run" end)

  it("follows its schedule, logs and keeps checkpoints as the original does, and scores at the end", function()
    local steps = runs.metrics(whole, "loss")
    assert.equal(6, #steps)
    for t, line in ipairs(steps) do assert.near(t <= 4 and 1e-4 or 1e-5, line.lr, 1e-15) end
    local mean = tonumber(log:match "\nepoch: 2, steps: %[1%], mean loss is: (%S+)\n")
    assert.near((steps[3].loss + steps[4].loss) / 2, mean, 1e-6) -- across the end of an epoch
    has(log, "train images: 7\n")
    has(log, "steps_per_epoch:  3\n")
    local kept = {}
    for _, name in ipairs(sys.list(whole)) do kept[#kept + 1] = name:match("^checkpoint%-0*(%d+)") end
    assert.same({ "4", "6" }, kept)
    assert.equal(3, runs.metrics(whole, "ap")[1].images)
  end)

  recipe.sharedCases("openpose", {
    words = tiny,
    whole = whole,
    resume = function(folder) return { "--load_pretrain", "True", "--pretrained_model_path", folder } end,
    resumed = function(_, said) has(said, log:match "epoch: 2, steps: %[1%].-\n") end,
  })

  it("takes the steps of one process on two ranks", function()
    on_two_ranks(tiny("--epochs", 1))
    for step = 1, 3 do
      numbers.assertClose(runs.metrics(whole, "loss")[step].loss, runs.metrics(out, "loss")[step].loss, 1e-5)
    end
    assert.equal(3, runs.metrics(out, "ap")[1].images)
  end)

  it("resumes the original's checkpoints, whose moments hold the loss scale", function()
    local saved, theirs = safetensors.read(whole .. "/checkpoint-00000004-epoch-2.safetensors"), top .. "/0-2_1.ckpt"
    local state, names = foreign.forMindSpore(saved.model), {}
    for _, part in ipairs { "^stage", "^base%.conv", "^base%.vgg" } do -- the order of the optimizer's groups
      for _, parameter in ipairs(openpose { stages = 2, width = WIDTH }:namedParameters()) do
        names[#names + 1] = parameter.name:find(part) and parameter.name or nil
      end
    end
    for slot, name in ipairs(names) do
      state["moment1.network." .. name] = saved.optimizer.slots[slot].exp_avg * 16384
      state["moment2.network." .. name] = saved.optimizer.slots[slot].exp_avg_sq * 16384 ^ 2
    end
    write_mindspore(theirs, state)
    has(succeed(tiny("--resume", theirs, "freeze_steps", 0)), "Resuming after step 4")
    assert.is_true(same_file(weights, out .. "/model.safetensors"))
  end)

  it("starts from VGG in each program's file, with that file's input, and keeps it frozen", function()
    local function start_from(file, ...)
      out = scratch.folder()
      succeed(tiny("--pretrained", file, "--max-steps", 1, ...))
      local model, about = safetensors.read(out .. "/model.safetensors")
      return model, { about.settings.normalize, about.settings.vgg_with_bn }
    end
    local function scale(channels) return channels // 16 end
    local timm, mindspore = {}, {}
    for name, tensor in pairs(vgg.features({ 2, 2, 4, 4 }, true, scale):state()) do
      timm["features." .. name] = tensor
    end
    for name, tensor in pairs(vgg.features({ 2, 2, 4, 4 }, false, scale):state()) do
      mindspore["network.backbone.layers." .. name] = name:find "weight" and tensor or nil
    end
    torch.save(top .. "/timm.safetensors", timm)
    write_mindspore(top .. "/vgg.ckpt", mindspore)

    local model, implied = start_from(top .. "/timm.safetensors")
    assert.same({ "imagenet", true }, implied)
    assert.is_true(model["base.vgg_base.layers.30.weight"]:equal(timm["features.30.weight"]))
    model, implied = start_from(top .. "/vgg.ckpt", "--normalize", "original")
    assert.same({ "original", false }, implied)
    assert.is_true(model["base.vgg_base.layers.21.weight"]:equal(mindspore["network.backbone.layers.21.weight"]))
    out = scratch.folder()
    has(fail(tiny("--vgg_path", "tests/oracle/weights/mindspore.ckpt")), "nothing in")
  end)

  it("evaluates the original's weights by its flags, to results that score the same and that it predicts", function()
    local eager = eager_weights()
    local function evaluate(folder)
      return { "--model_path", eager, "--imgpath_val", val_images, "--ann", val_truth, "--out", out,
        "--output_img_path", folder, "--inference_img_size", 64, "--multi-scale", "inference_scales", "[1,2]" }
    end
    succeed(evaluate(top .. "/drawn"))
    assert.same({ "200001.png", "200002.png", "200003.png", "eval_result.json" }, sys.list(top .. "/drawn"))
    local path = top .. "/drawn/eval_result.json"
    assert.not_matches("with config", succeed { "--score", path, "--ann", val_truth, "--out", out })
    local lines, results = runs.metrics(out, "ap"), json.decode(scratch.read(path))
    assert.same(lines[1], lines[2])
    assert.is_true(#results > 3)

    on_two_ranks { "--predict", val_images, table.unpack(evaluate(top .. "/seen")) }
    for _, result in ipairs(results) do result.file_name = ("%s/%012d.jpg"):format(val_images, result.image_id) end
    assert.same(results, json.decode(scratch.read(top .. "/seen/results.json")))
    assert.is_true(same_file(top .. "/drawn/200003.png", top .. "/seen/000000200003.pose.png"))
  end)

  it("exports by the original's flags, and under its names", function()
    succeed { "--ckpt_file", weights, "--file_format", "ONNX", "--file_name", top .. "/net" }
    has(scratch.read(top .. "/net.onnx"), "heatmaps1")
    succeed { "--weights", whole, "--export", top .. "/net.ckpt" }
    local name = "stage_2.conv7_L2.bias"
    assert.is_true(torch.load(top .. "/net.ckpt")["network." .. name]:equal(torch.load(weights)[name]))
  end)

  it("fine-tunes to another skeleton, which travels with the weights", function()
    local own = scratch.write(top .. "/own.json", json.encode {
      images = { { id = 5, file_name = "000000200001.jpg", width = 128, height = 128 } },
      annotations = {
        { id = 1, image_id = 5, category_id = 3, keypoints = { 60, 20, 2, 90, 90, 2, 30, 90, 2 } },
        { id = 2, image_id = 5, category_id = 4 },
      },
      categories = { { id = 3, keypoints = { "head", "left_paw", "right_paw" }, skeleton = { { 2, 1 }, { 1, 3 } } } },
    })
    local said = succeed {
      "--weights", weights, "--jsonpath_train", own, "--imgpath_train", val_images, "--out", out, "--epochs", 1,
      "--batch-size", 1, "--insize", 48, "--min_keypoints", 3, "--min_area", 0,
    }
    has(said, "its heads are replaced")
    has(said, "only category 3 is used")
    has(said, "mirroring swaps left_paw with right_paw\n")
    local tuned = out .. "/model.safetensors"
    assert.same({ 8, 4 + 4 + 8, 7, 7 }, torch.load(tuned)["stage_2.conv1_L1.weight"]:size())
    assert.same({ "head", "left_paw", "right_paw" }, json.decode(settings_in(tuned).skeleton).keypoints)
    succeed { "--weights", tuned, "--evaluate", "--ann", own, "--imgpath_val", val_images, "--out", out }
    has(fail { "--weights", tuned, "--evaluate", "--data", data }, "are not the network's (head, left_paw, right_paw)")
  end)

  it("names missing data before it builds anything", function()
    has(fail { "--insize", 48, "--out", out }, "--jsonpath_train FILE and --imgpath_train DIR")
    has(fail(tiny("--imgpath_train", val_images)), "100001")
    has(fail(tiny("--global-batch", 8)), "7 training images are too few")
    assert.is_false(sys.isFolder(out))
  end)

  it("runs on random tensors", function()
    succeed { "--synthetic", "--width", WIDTH, "--insize", 20, "--out", out, "--max-steps", 1 }
    assert.near(12 / 6, runs.metrics(out, "loss")[1].loss, 0.3) -- twelve means of w t^2, all uniform
  end)
end)
