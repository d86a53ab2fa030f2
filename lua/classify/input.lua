-- A run's data: its classes, the images that it scores, and its training batches, real or random.
local architecture = require "classify.architecture"
local dataset = require "classify.dataset"
local dist = require "dist"
local finetune = require "classify.finetune"
local image = require "image"
local labels = require "classify.labels"
local mistake = require "nnlua.mistake"
local own = require "classify.own"
local paths = require "data.paths"
local samples = require "classify.samples"
local sys = require "sys"
local torch = require "torch"
local train = require "train"
local transforms = require "classify.transforms"

local input = {}

local IMAGENET = { classes = 1000, images = 1281167 }
local ONE_PIXEL_BELOW = 64 -- the usual networks reduce a smaller input to one pixel

---@param cfg table
---@return integer
local function usual_outputs(cfg) return cfg.num_classes > 0 and cfg.num_classes or IMAGENET.classes end

---@param folder string
---@return boolean
local function has_class_folders(folder)
  local names = train.photos.folders(folder)
  return #names > 1 or #names == 1 and names[1] ~= "images" -- Tiny ImageNet's flat folder
end

---@param run train.Run
---@param root string
---@param folder string
---@param classes string[]|integer their names, or only how many outputs the model has
---@return classify.Samples
---@return string[] classes
local function list_validation(run, root, folder, classes)
  local file, report = run.options.config.val_labels, run.bad_files.report
  local set, names
  if not sys.isFolder(folder) then mistake.raise("there is no folder %s of images to validate on", folder) end
  if file == "" and has_class_folders(folder) then
    names = type(classes) == "table" and classes or train.photos.folders(folder)
    set = dataset.fromFolders(folder, names, run.log, report)
  else
    local problem = "%s has no class folders; sort its images into those, or give their labels with --val-labels FILE"
    file = file ~= "" and file or dataset.labelFile(root) or mistake.raise(problem, folder)
    set, names = dataset.fromLabels(folder, file, classes, run.log, report)
  end
  run.log:info("%d images to validate on in %s%s", #set.rows, folder, file ~= "" and ", labelled by " .. file or "")
  dist.world:agree("the validation images", { count = #set.rows })
  return set, names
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

---The dataset's val, or else the folder itself. Weights that name no classes are taken to number them as training
---would have, by the folders in train if those can be seen.
---@param run train.Run
---@param known classify.Classes?
---@param outputs integer
---@return classify.Samples
---@return classify.Classes
local function list_scored(run, known, outputs)
  local given = paths.bare(run.options.config.data)
  local root = dataset.find(given)
  local listed, trained = mistake.catch(train.photos.folders, (root or given) .. "/train")
  local expected = known or listed and trained[1] and trained or outputs
  return list_validation(run, root or given, root and root .. "/val" or given, expected)
end

---The images for --evaluate.
---@param run train.Run
---@param known classify.Classes?
---@param outputs integer
---@return classify.Samples
---@return classify.Classes
function input.scored(run, known, outputs)
  local set, classes = list_scored(run, known, outputs)
  if #classes > outputs then mistake.raise("the data has %d classes, and the model only %d", #classes, outputs) end
  if not known and #classes < outputs then
    run.log:notice("The weights name no classes, so the data's %d are taken to be the first of their %d outputs; if"
      .. " they are not, list the names of all with --classes FILE", #classes, outputs)
  end
  return own.checked(run, set, classes, "val"), classes
end

---@class classify.Layout
---@field folder string of the class folders to train on
---@field root string? which holds val; without it, some of the training images are held out
---@field classes string[]? always, with a root

---The classes that --classes names. A title above them would shift every label, and only its missing folder shows it.
---@param run train.Run
---@param folder string of the class folders to train on
---@return string[]?
local function named_classes(run, folder)
  local file = run.options.config.classes
  if file == "" then return nil end
  local names = labels.readClasses(file)
  names.titles = nil
  if not sys.isFolder(folder .. "/" .. names[1]) then
    run.log:notice("The first class in %s, %s, has no folder in %s; if it is a title, start it with #", file, names[1],
      folder)
  end
  return names
end

---@param run train.Run
---@return classify.Layout
local function find_training(run)
  local cfg = run.options.config
  if run.options.demo then cfg.data = run:demoFolder(require("classify.demo").write) end
  local root = dataset.find(cfg.data)
  local folder = root and root .. "/train" or paths.bare(cfg.data)
  if not sys.isFolder(folder) then mistake.raise("there is no folder %s; --data must hold train and val", folder) end
  local named, has_val = named_classes(run, folder), root and (sys.isFolder(root .. "/val") or cfg.val_labels ~= "")
  if not has_val then return { folder = folder, classes = named } end
  local classes = named or train.photos.folders(folder)
  if #classes == 0 then mistake.raise("%s has no class folders; it needs one for the images of each class", folder) end
  return { folder = folder, root = root, classes = classes }
end

---@param run train.Run
---@param layout classify.Layout
---@return classify.Samples
local function list_training(run, layout)
  local classes = layout.classes --[[@as string[] ]]
  local set = dataset.fromFolders(layout.folder, classes, run.log, run.bad_files.report)
  run.log:info("%d images of %d classes to train on in %s", #set.rows, #classes, layout.folder)
  return set
end

---@param run train.Run
---@return classify.Samples training
---@return string[] classes
---@return classify.Samples validation
local function list_both(run)
  local layout = find_training(run)
  if not layout.root then return own.split(run, layout.folder, layout.classes) end
  local set = list_training(run, layout)
  local scored, classes = list_validation(run, layout.root, layout.root .. "/val", layout.classes)
  scored = own.checked(run, scored, classes, "val")
  return own.checked(run, set, classes, "train"), classes, scored
end

---A rank's batch needs two images for batch norm, unless the user asks for one.
---@param run train.Run
---@return train.Batching
local function divide(run) return run:divide { unit = 1, least = math.min(2, run.options.config.batch_size) } end

---@param run train.Run
---@param set classify.Samples
---@return data.Source
local function real(run, set)
  local cfg = run.options.config
  local has_one_pixel = cfg.input_size < ONE_PIXEL_BELOW or architecture.describe(cfg).aux_weights[1] ~= nil
  divide(run)
  local loader = train.batches.loader(run, {
    samples = set.rows,
    files = samples.files(set),
    sampler = train.batches.shuffled(run, #set.rows, has_one_pixel),
    transform = samples.transform(set, transforms.training(cfg)),
  })
  finetune.settle(run, loader)
  return loader
end

---Epochs as long as ImageNet's.
---@param run train.Run
---@return data.Source loader
---@return nil scored
---@return string[] classes
local function synthetic(run)
  local cfg = run.options.config
  local classes = dataset.numbered(usual_outputs(cfg))
  return train.batches.random(run, math.ceil(IMAGENET.images / divide(run).size), function(size)
    return torch.randn(size, 3, cfg.input_size, cfg.input_size), torch.LongTensor(size):random(#classes)
  end), nil, classes
end

---@param run train.Run
---@return data.Source loader of images and labels
---@return classify.Samples? scored none under --synthetic
---@return string[] classes the one list, for both
function input.training(run)
  if run.options.config.synthetic then return synthetic(run) end
  local set, classes, scored = list_both(run)
  return real(run, run.options.config.balance and own.balanced(set, run.log) or set), scored, classes
end

---Does --check-data.
---@param run train.Run
function input.check(run)
  local options, bad_files = run.options, run.bad_files
  local function check(load, list, ...)
    local set = bad_files:attempt(list, run, ...)
    if not set then return end
    local transform = samples.transform(set, load)
    train.batches.check(run, { samples = set.rows, files = samples.files(set), transform = transform })
  end
  local prepare = transforms.evaluation(options.config)
  if not options.training then
    local named = options.given.classes and options.config.classes ~= "" and labels.readClasses(options.config.classes)
    return check(prepare, list_scored, named or options.weights.about.classes, usual_outputs(options.config))
  end
  local layout = find_training(run)
  if not layout.root then return check(prepare, own.whole, layout.folder, layout.classes) end
  check(function(path) return image.load(path, 3, "byte") end, list_training, layout)
  check(prepare, list_validation, layout.root, layout.root .. "/val", layout.classes)
end

return input
