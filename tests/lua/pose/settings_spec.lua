local mistake_of = require "tests.support.refusal"
local read_options = require "train.options"
local scratch = require "tests.support.scratch"
local settings = require "pose.settings"
local solver = require "pose.solver"

-- The forms in the original's file: a byte order mark, both settings for devices, lists in lists, and an appendix.
local CONFIG = "\xEF\xBB\xBF" .. [=[
enable_modelarts: False
device_target: "Ascend"
optimizer: "Adam"
optimizer_NP: "Momentum"
max_epoch_train: 60
max_epoch_train_NP: 80
lr: 0.0001
model_path: ""
fingers_indices: [[[0, 1], [1, 2]], [[0, 5]]]
file_format: "MINDIR"
---
device_target: "help for the key"
output_pah: "and for one that does not exist"
]=]

local file = scratch.write(scratch.folder() .. "/config.yaml", CONFIG)

local function options(line)
  local words = {}
  for word in line:gmatch("%S+") do words[#words + 1] = word:gsub("^FILE$", function() return file end) end
  return read_options(settings, words)
end

local function plan(line) return solver.plan(options(line).config) end

local function refusal(line) return mistake_of(options, line) end

describe("the pose recipe's settings", function()
  it("come from the original's config file", function()
    local read = options "--config_path FILE --vgg_with_bn True --group_params False --insize 96"
    local cfg = read.config
    assert.same({ 1e-4, true, false, 96 }, { cfg.lr, cfg.vgg_with_bn, cfg.group_params, cfg.inference_img_size })
    assert.same({ "device_target Ascend is ignored: nnlua runs on the CPU" }, read.notices)
    assert.same({ true, false }, { read.training, read.demo })
  end)

  it("are those for many devices, unless a flag says otherwise", function()
    local many = plan "--config_path FILE --devices 8"
    assert.same({ "Momentum", 80, false }, { many.optimizer, many.max_epoch_train, many.group_params })
    assert.matches("Momentum at rate 6.5536, each tensor's norm clipped at 0.0012207$", solver.describe(many))
    local schedule = solver.schedule(many, 663)
    assert.same({ 1, 0.1, 0.1 ^ 2 }, { schedule(31249), schedule(31250), schedule(37500) })

    many = plan "--config_path FILE --devices 8 --optimizer Adam --epochs 3 --loss_scale 4 group_params yes"
    assert.same({ "Adam", 3, true, 2 }, { many.optimizer, many.max_epoch_train, many.group_params, many.loss_scale })
    assert.equal("Adam", plan("--synthetic --devices 2 --optimizer Momentum --optimizer_NP Adam").optimizer)
  end)

  it("bring the cosine to 0 at the last step", function()
    local schedule = solver.schedule(plan "--synthetic --lr_type cosine --epochs 9", 10)
    for done, factor in pairs { [0] = 1 / 3, [25] = 2 / 3, [50] = 1, [70] = 0.5, [90] = 0 } do
      assert.near(factor, schedule(done), 1e-12)
    end
  end)

  it("make a demo only without the original's flags and paths", function()
    assert.is_true(options("--stages 2 --epochs 1").demo)
    for _, line in ipairs { "--max_epoch_train 1", "jsonpath_train a.json", "--pretrained" } do
      assert.is_false(options(line).demo, line)
    end
  end)

  it("refuse what cannot be honoured, by name", function()
    for line, expected in pairs {
      ["--enable_modelarts True"] = "ModelArts",
      ["--file_format AIR"] = "file_format AIR cannot be written",
      ["--config_path FILE --ckpt_file a.ckpt"] = "file_format MINDIR cannot be written",
      ["--downscale 4"] = "downscale must be the network's stride, 8",
      ["--lr_steps 1e5"] = "lr_steps must be whole numbers",
      ["--load_pretrain True"] = "needs pretrained_model_path",
      ["--score a.json --evaluate"] = "--score takes results",
      ["--min_scale 3"] = "min_scale",
    } do
      assert.matches(expected, refusal(line), 1, true)
    end
  end)
end)
