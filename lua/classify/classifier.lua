-- A weights file as a classifier for a program to use. It needs no run, prints nothing and starts no MPI.
local Schema = require "train.schema"
local architecture = require "classify.architecture"
local image = require "image"
local keys = require "classify.keys"
local models = require "models"
local network = require "classify.network"
local transforms = require "classify.transforms"
local weights = require "train.weights"

local classifier = {}

local function ignore() end

---@alias classify.Guess {class: string, index: integer, probability: number} whose index counts from 0

---@param logits torch.Tensor of one image
---@param names string[]
---@param count integer
---@return classify.Guess[] # the likeliest first
function classifier.likeliest(logits, names, count)
  local top, chances, labels = {}, logits:softmax(1):topk(math.min(count, logits:size(1)), 1, true)
  for i, label in ipairs(labels:totable()) do
    top[i] = { class = names[label] or ("class %d"):format(label - 1), index = label - 1, probability = chances[i] }
  end
  return top
end

---@param file train.Weights
---@param given table<string, any>
---@return table
local function settings_of(file, given)
  local schema = Schema(keys.keys)
  local cfg = schema:defaults()
  for name, value in pairs(file.about.settings or { arch = architecture.guess(file) }) do
    if (schema.keys[name] or {}).carried then schema:merge(cfg, { [name] = value }, file.path) end
  end
  local options = { config = schema:merge(cfg, given), given = given, weights = file, notice = ignore }
  architecture.settle(options --[[@as train.Options]])
  return cfg
end

---@class classify.Classifier
---@field model nn.Module in evaluation mode
---@field classes string[] empty if the file names none
---@field settings table the recipe's keys
---@field input fun(content: string|torch.Tensor): torch.Tensor an image file's bytes to 3 x size x size
---@field predict fun(content: string|torch.Tensor, count: integer?): classify.Guess[] five by default

---@param path string
---@param given table<string, any>? keys, such as `arch` for a file that does not say
---@return classify.Classifier
function classifier.load(path, given)
  local silence = { info = ignore, notice = ignore } --[[@as train.Log]]
  local file = weights.read(path, "classify", silence)
  local cfg, classes = settings_of(file, given or {}), file.about.classes or {}
  local model = models.classifier(cfg.arch, architecture.options(cfg, network.outputs(cfg, file))):evaluate()
  weights.load(model, file, silence, { complete = true })
  local prepare, decoding = transforms.fromPixels(cfg), { exif = cfg.exif }
  local function input(content) return prepare(image.decompress(content, 3, "byte", decoding)) end
  local function predict(content, count)
    return classifier.likeliest(model:forward(input(content):unsqueeze(1))[1], classes, count or 5)
  end
  return { model = model, classes = classes, settings = cfg, input = input, predict = predict }
end

return classifier
