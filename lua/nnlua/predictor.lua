-- Trained weights in service: one image at a time, with no run folder, log or other ranks.
local Log = require "train.log"
local image = require "image"
local mistake = require "nnlua.mistake"
local parcel = require "data.parcel"
local read_options = require "train.options"
local torch = require "torch"
local weights = require "train.weights"

local predictor = {}

---The folder of each recipe's modules. Its `answer` opens the network in a weights file, and gives it with a
---`train.Answer` and, for a classifier, the names of its outputs.
local TASKS = { classify = "classify", reid_center = "reid", rcf_edges = "edges", openpose = "pose" }

---@alias train.Answer fun(pixels: torch.Tensor): torch.Tensor what --predict would find in 3xHxW bytes of RGB

---@class nnlua.Predictor
---@field recipe string
---@field model nn.Module in evaluation mode
---@field classes string[]? the name of each of a classifier's outputs
---@field private answer train.Answer
---@field private options train.Options
local Predictor = {}
Predictor.__index = Predictor

---Each class's probability, a person's feature, a map of edges, or a row of keypoints and a score for each person.
---@param source string|torch.Tensor an image's path, or 3xHxW bytes of RGB
---@return torch.Tensor
function Predictor:predict(source)
  if type(source) == "string" then source = image.load(source, 3, "byte", { exif = self.options.config.exif }) end
  if not torch.isTensor(source) then mistake.raise("expected a path or pixels, got %s", type(source)) end
  if source:dtype() ~= "byte" or source:dim() ~= 3 or source:size(1) ~= 3 or source:nElement() == 0 then
    mistake.raise("pixels must be 3xHxW bytes, not %s of size %s", source:dtype(), table.concat(source:size(), "x"))
  end
  return self.answer(source):float():contiguous()
end

---The same from the content of an image file.
---@param content string|torch.Tensor
---@return torch.Tensor
function Predictor:predictContent(content)
  return self:predict(image.decompress(content, 3, "byte", { exif = self.options.config.exif }))
end

---What `predictor.unpack` needs to make the same predictor in another Lua state, without the file.
---@return string packed
---@return torch.Tensor[] shared
function Predictor:pack()
  local file, state = assert(self.options.weights), self.model:state()
  for name, tensor in pairs(state) do state[name] = tensor:detach() end
  local copy = { path = file.path, format = "safetensors", about = file.about, state = state, extras = {} }
  local options = { config = self.options.config, flags = {}, given = {}, weights = copy }
  return parcel.pack { { name = "the recipe", value = self.recipe }, { name = "the settings", value = options } }
end

---@param recipe string
---@param options train.Options
---@return nnlua.Predictor
local function open(recipe, options)
  local run = { options = options, log = Log(nil, true) } -- all that building a network reads of a run
  local model, answer, classes = require(TASKS[recipe] .. ".answer")(run)
  model:evaluate():autocast(options.config.amp)
  local fields = { recipe = recipe, model = model, classes = classes, answer = answer, options = options }
  return setmetatable(fields, Predictor)
end

---The result holds the shared weights themselves, not copies.
---@param packed string
---@param shared torch.Tensor[]
---@return nnlua.Predictor
function predictor.unpack(packed, shared)
  local recipe, options = table.unpack((parcel.unpack(packed, shared)))
  local common = {}
  for name, tensor in pairs(options.weights.state) do common[name] = tensor end -- loading empties it
  local opened = open(recipe, options)
  for name, tensor in pairs(opened.model:state()) do tensor:set(common[name]) end
  return opened
end

---@param path string of the weights
---@param flags string[]
---@return string[] words for the recipe
---@return string? recipe if the flags name one
local function command_line(path, flags)
  if type(flags) ~= "table" then mistake.raise("the flags must be a list of words, not a %s value", type(flags)) end
  local words, recipe = { "--weights", path, "--predict", "." }, nil
  for i, flag in ipairs(flags) do
    local word = tostring(flag)
    local named = flags[i - 1] == "--recipe" and word or word:match("^%-%-recipe=(.*)")
    if word == "--help" or word == "-h" or word == "--download" then
      mistake.raise("%s is for the command line, not for loading weights", word)
    elseif named then
      recipe = named
    elseif word ~= "--recipe" then
      words[#words + 1] = word
    elseif i == #flags then
      mistake.raise("--recipe needs a value: NAME")
    end
  end
  return words, recipe
end

---Our own files name their recipe. Another program's is a classifier's, unless the flags have --recipe NAME.
---@param source string what --weights takes
---@param flags string[]? the recipe's flags and settings
---@return nnlua.Predictor
function predictor.load(source, flags)
  if type(source) ~= "string" then mistake.raise("the weights must be a path, not a %s value", type(source)) end
  local path = weights.locate(source, Log(nil, true))
  local words, recipe = command_line(path, flags or {})
  recipe = recipe or weights.recipeOf(path) or "classify"
  if not TASKS[recipe] then
    mistake.raise("cannot predict with %s: its recipe '%s' is not one of %s", path, recipe,
      table.concat(torch.keys(TASKS), ", "))
  end
  return open(recipe, read_options(require(TASKS[recipe] .. ".settings"), words, true))
end

return predictor
