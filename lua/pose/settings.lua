-- The pose recipe's settings, as `train.options` takes them.
local checkpoint = require "train.checkpoint"
local dist = require "dist"
local files = require "torch.files"
local keys = require "pose.keys"
local map_settings = require "pose.map_settings"
local mistake = require "nnlua.mistake"
local original = require "pose.original"
local solver = require "pose.solver"
local sys = require "sys"

local DEMO = {
  stages = 1, width = 0.25, vgg_with_bn = true, init = "he", vgg_path = "none",
  insize = 128, augment = false, workers = 1,
  devices = 1, max_epoch_train = 4, batch_size = 4, group_params = false, lr = 4e-3, lr_type = "cosine",
  warmup_epoch = 0.5, log_interval = 25, eval_period = 1,
}

---@param given table<string, any>
---@param name string
---@return string? path unless it is empty
local function named(given, name) return given[name] ~= "" and given[name] or nil end

---The original has a script for each task and one config file for all, so the paths that are filled in choose the task.
---@param flags table<string, any>
---@param given table<string, any>
local function choose_task(flags, given)
  local trains = flags.resume or given.synthetic or named(given, "jsonpath_train") or named(given, "imgpath_train")
  if flags.evaluate or flags.predict or flags.export or flags.score then return end
  if flags.ckpt_file or not (trains or named(given, "data") or flags.model_path) and named(given, "ckpt_file") then
    if given.file_format ~= "ONNX" then
      mistake.raise("file_format %s cannot be written; give --file_format ONNX, or --export FILE",
        given.file_format or "MINDIR")
    end
    flags.export = (given.file_name or "openpose") .. ".onnx"
  elseif flags.model_path or not (trains or named(given, "data")) and named(given, "model_path") then
    flags.evaluate = true
  end
end

---Gives the original's ways of naming weights their meaning.
---@param flags table<string, any>
---@param given table<string, any>
local function choose_weights(flags, given)
  if flags.resume or flags.weights or flags.score then return end
  if flags.evaluate or flags.predict or flags.export then
    local for_export = named(given, "ckpt_file")
    given.weights = flags.export and for_export or named(given, "model_path") or for_export or given.weights
  elseif given.load_pretrain then
    local path = named(given, "pretrained_model_path") or mistake.raise("load_pretrain needs pretrained_model_path")
    local resumable = sys.isFolder(path) or checkpoint.isName(path) or files.identify(path) == "mindspore"
    if resumable then flags.resume = path else given.weights = path end
  end
end

---@param flags table<string, any>
---@param given table<string, any>
---@param typed table<string, any>
local function translate(flags, given, typed)
  if given.enable_modelarts then mistake.raise("enable_modelarts: staging for ModelArts is not supported") end
  if (typed.file_format or "ONNX") ~= "ONNX" then
    mistake.raise("file_format %s cannot be written; ONNX can", typed.file_format)
  end
  if flags.no_augment then given.augment = false end
  if (given.amp or "off") == "off" then -- then --loss_scale is the original's flag
    given.loss_scale = typed.loss_scale or tonumber(flags.loss_scale or "") or given.loss_scale
  end
  for _, name in ipairs(solver.BY_DEVICES) do -- what was asked for holds on any number of devices
    local many = name .. "_NP"
    if typed[name] ~= nil and typed[many] == nil or given[many] == nil then given[many] = given[name] end
  end
  if named(given, "jsonpath_train") and not flags.resume then given.data = given.data or "" end -- so there is no demo
  choose_task(flags, given)
  choose_weights(flags, given)
end

---@param options train.Options
local function check(options)
  local cfg, given = options.config, options.given
  local is_resized = given.insize and not (given.inference_img_size or options.checkpoint)
  if is_resized or options.training and not cfg.augment then cfg.inference_img_size = cfg.insize end
  map_settings.from(cfg)
  if options.training and cfg.devices == 0 then cfg.devices = dist.world:size() end
end

---@type train.Recipe
return {
  name = "openpose",
  scores = { "ap", "ap50", "ap75", "ar" },
  summary = "Trains OpenPose to find people's joints, and scores keypoints as COCO does.\n"
    .. "With no data, config file or weights, it runs a demo.",
  keys = keys.keys,
  flags = keys.flags,
  spellings = { config_file = "--config_path" },
  aliases = { epochs = "max_epoch_train", pretrained = "vgg_path", parent = "save_model_path" },
  dialect = { unread = { face_line_indices = true, fingers_indices = true }, appendices = true },
  demo = DEMO,
  translate = translate,
  foreign = original.settings,
  adopts = "mindspore",
  backbone = function(cfg) return require("pose.network").backboneSource(cfg) end,
  check = check,
}
