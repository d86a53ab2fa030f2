-- The pretrained VGG-19 that a pose network starts from, in any program's file.
local mistake = require "nnlua.mistake"
local sys = require "sys"
local weights = require "train.weights"

local vgg = {}

---@param cfg table
---@return string
local function usual_source(cfg) return ("hf:timm/vgg19%s.tv_in1k"):format(cfg.vgg_with_bn and "_bn" or "") end

---@param cfg table
---@return string
function vgg.source(cfg) return cfg.vgg_path == "default" and usual_source(cfg) or cfg.vgg_path end

---Reads VGG-19, and names its layers by their number alone: torchvision and timm put them under `features`, and
---MindSpore under `layers` or under nothing.
---@param run train.Run
---@return train.Weights
---@return table<string, any> settings that it was trained with
function vgg.read(run)
  local cfg = run.options.config
  local source = vgg.source(cfg)
  if not (source:find("^hf:") or sys.isFile(source) or sys.isFolder(source)) then
    mistake.raise("the pretrained weights %s do not exist; --pretrained alone downloads %s", source, usual_source(cfg))
  end
  local file, layers, is_openpose = weights.read(source, nil, run.log), {}, false
  for name, tensor in pairs(file.state) do
    local own = name:match("%f[%w]features%.(%d.*)") or name:match("%f[%w]layers%.(%d.*)")
    layers[own or name], is_openpose = tensor, is_openpose or name:find("vgg_base%.") ~= nil
  end
  file.state = layers
  local normalize = is_openpose and ((file.about.settings or {}).normalize or "original") or "imagenet"
  return file, { vgg_with_bn = layers["1.running_mean"] ~= nil, normalize = normalize }
end

---Loads the layers that the network shares with VGG.
---@param layers nn.Module
---@param file train.Weights from `vgg.read`
---@param log train.Log
function vgg.load(layers, file, log)
  local state = layers:state()
  for name, own in pairs(state) do -- MindSpore's VGG may have no biases
    if not file.state[name] and name:find("bias$") and file.state[name:gsub("bias$", "weight")] then
      file.state[name] = own
    end
  end
  weights.load(layers, file, log, { complete = true, skip = function(name) return not state[name] end })
end

return vgg
