-- A run's images and its training batches: real, generated for the demo, or random for timing.
local architecture = require "classify.architecture"
local data = require "data"
local dataset = require "classify.dataset"
local dist = require "dist"
local finetune = require "classify.finetune"
local labels = require "classify.labels"
local mistake = require "nnlua.mistake"
local own = require "classify.own"
local samples = require "classify.samples"
local sys = require "sys"
local torch = require "torch"
local transforms = require "classify.transforms"

local input = {}

local IMAGENET = { classes = 1000, images = 1281167 }
local ONE_PIXEL_BELOW = 64 -- the usual networks reduce a smaller input to one pixel

---@param folder string
---@return boolean
local function has_class_folders(folder)
  local names = dataset.classFolders(folder)
  return #names > 1 or #names == 1 and names[1] ~= "images" -- Tiny ImageNet's flat folder
end

---@param run train.Run
---@param root string
---@param folder string
---@param classes string[]|integer their names, or only how many outputs the model has
---@return classify.Samples
---@return string[] classes
local function list_validation(run, root, folder, classes)
  local file = run.options.config.val_labels
  local set, names
  if not sys.isFolder(folder) then mistake.raise("there is no folder %s of images to validate on", folder) end
  if file == "" and has_class_folders(folder) then
    names = type(classes) == "table" and classes or dataset.classFolders(folder)
    set = dataset.fromFolders(folder, names, run.log)
  else
    local problem = "%s has no class folders; sort its images into those, or give their labels with --val-labels FILE"
    file = file ~= "" and file or dataset.labelFile(root) or mistake.raise(problem, folder)
    set, names = dataset.fromLabels(folder, file, classes, run.log)
  end
  run.log:info("%d images to validate on in %s%s", #set.rows, folder, file ~= "" and ", labelled by " .. file or "")
  dist.world:agree("the validation images", { count = #set.rows })
  return own.checked(run, set, names, "val"), names
end

---The names of a trained model's classes, from --classes or from its weights.
---@param run train.Run
---@param outputs integer
---@return classify.Classes?
function input.knownClasses(run, outputs)
  local file = run.options.config.classes
  if not run.options.given.classes or file == "" then return run.options.weights.about.classes end
  local classes = labels.readClasses(file)
  if #classes > outputs then mistake.raise("%s names %d classes, and the model has %d", file, #classes, outputs) end
  if #classes < outputs then
    run.log:notice("%s names only the first %d of %d outputs; it needs one name on each line", file, #classes, outputs)
  end
  return classes
end

---The images for --evaluate: the dataset's val, or else the folder itself. Weights that name no classes are taken to
---number them as training would have, by the folders in train if those can be seen.
---@param run train.Run
---@param known classify.Classes?
---@param outputs integer
---@return classify.Samples
---@return classify.Classes
function input.validation(run, known, outputs)
  local given = run.options.config.data:gsub("(.)/+$", "%1")
  local root = dataset.find(given)
  local listed, trained = pcall(dataset.classFolders, (root or given) .. "/train")
  local expected = known or listed and trained[1] and trained or outputs
  local set, classes = list_validation(run, root or given, root and root .. "/val" or given, expected)
  if #classes > outputs then mistake.raise("the data has %d classes, and the model only %d", #classes, outputs) end
  if not known and #classes < outputs then
    run.log:notice("The weights name no classes, so the data's %d are taken to be the first of their %d outputs; if"
      .. " they are not, list the names of all with --classes FILE", #classes, outputs)
  end
  return set, classes
end

---A rank's batch needs two images for batch norm, unless the user asks for one.
---@param run train.Run
---@return train.Batching
local function divide(run) return run:divide { unit = 1, least = math.min(2, run.options.config.batch_size) } end

---@param run train.Run
---@param set classify.Samples
---@return data.Source
local function shuffled(run, set)
  local cfg, batching = run.options.config, divide(run)
  local has_one_pixel = cfg.input_size < ONE_PIXEL_BELOW or architecture.describe(cfg).aux_weights[1] ~= nil
  local lone = has_one_pixel and #set.rows % batching.size == 1
  if lone then run.log:notice("Each epoch leaves out its last batch: one image is too few for batch norm") end
  return data.Loader {
    samples = set.rows,
    sampler = batching:sampler(data.ShuffleSampler { batchSize = batching.size, dropLast = lone }),
    transform = samples.transform(set, transforms.training(cfg)),
    name = function(row) return samples.path(set, row) end,
    workers = cfg.workers,
    seed = cfg.seed,
  }
end

---Epochs as long as ImageNet's, of one random batch that is made once, so that it takes no time.
---@param run train.Run
---@return data.Source loader
---@return string[] classes
local function synthetic(run)
  local cfg, batching = run.options.config, divide(run)
  local shares = batching:shares()
  local classes = dataset.numbered(cfg.num_classes > 0 and cfg.num_classes or IMAGENET.classes)
  local size = shares[#shares].held -- the largest
  local images, targets = torch.randn(size, 3, cfg.input_size, cfg.input_size), torch.LongTensor(size):random(#classes)
  local function batch(share) return images:narrow(1, 1, share.held), targets:narrow(1, 1, share.held) end
  local length = math.ceil(IMAGENET.images / batching.size)
  return data.SyntheticLoader { batch = batch, length = length, shares = shares }, classes
end

---@param run train.Run
---@return classify.Samples training
---@return string[] classes
---@return classify.Samples validation
local function list_training(run)
  local cfg = run.options.config
  local root, named = dataset.find(cfg.data), cfg.classes ~= "" and labels.readClasses(cfg.classes) or nil
  if named then named.titles = nil end
  if not root then return own.split(run, (cfg.data:gsub("(.)/+$", "%1")), named) end
  local folder = root .. "/train"
  if not sys.isFolder(folder) then mistake.raise("there is no folder %s; --data must hold train and val", folder) end
  if not sys.isFolder(root .. "/val") and cfg.val_labels == "" then return own.split(run, folder, named) end

  local classes = named or dataset.classFolders(folder)
  if #classes == 0 then mistake.raise("%s has no class folders; it needs one for the images of each class", folder) end
  local set = dataset.fromFolders(folder, classes, run.log)
  run.log:info("%d images of %d classes to train on in %s", #set.rows, #classes, folder)
  local validation = list_validation(run, root, root .. "/val", classes)
  return own.checked(run, set, classes, "train"), classes, validation
end

---The training batches, the one list of classes, and the validation images.
---@param run train.Run
---@return data.Source loader
---@return string[] classes
---@return classify.Samples? validation none under --synthetic
function input.training(run)
  local cfg = run.options.config
  if cfg.synthetic then return synthetic(run) end
  if run.options.demo then cfg.data = run:demoFolder(require("classify.demo").write) end
  local set, classes, validation = list_training(run)
  local loader = shuffled(run, cfg.balance and own.balanced(set, run.log) or set)
  finetune.settle(run, loader)
  return loader, classes, validation
end

return input
