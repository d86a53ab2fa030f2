-- A user's own photos in bare class folders: holding some out to validate on, and evening out the classes.
local mistake = require "nnlua.mistake"
local round = require "data.round"
local samples = require "classify.samples"
local sys = require "sys"
local torch = require "torch"
local train = require "train"
local transforms = require "classify.transforms"

local own = {}

local ZOOM = 2 -- a copy has detail to spare for a crop of a quarter of its area
local LISTED = 20 -- classes, in the log

---@param list train.Photo[]
---@param classes string[]
---@return classify.Samples
local function as_samples(list, classes)
  local label_of = samples.labelsByName(classes)
  return samples.gather(function(add)
    for _, photo in ipairs(list) do add("", photo.file or photo.path, label_of[photo.group]) end
  end)
end

---@param run train.Run
---@param list train.Photo[]
---@param name string
---@return train.Photo[]
local function check(run, list, name)
  local cfg = run.options.config
  return train.photos.check(run, list, { name = name, side = ZOOM * transforms.shorterSide(cfg), exif = cfg.exif })
end

---A set without its damaged images, if `check_images` asks for that.
---@param run train.Run
---@param set classify.Samples
---@param classes string[]
---@param name string
---@return classify.Samples
function own.checked(run, set, classes, name)
  if not run.options.config.check_images then return set end
  local list = {}
  for i = 1, #set.rows do list[i] = { path = samples.path(set, set.rows[i]), group = classes[set.rows[i].label] } end
  local good = check(run, list, name)
  if #good == 0 then mistake.raise("none of the images in the %s set can be read", name) end
  return as_samples(good, classes)
end

---@param list train.Photo[]
---@param folder string
local function check_classes(list, folder)
  local names = train.photos.groups(list)
  if #names < 2 then
    mistake.raise("%s has images of %s; it needs a folder of images for each of two or more classes", folder,
      names[1] and "only the class " .. names[1] or "no class")
  end
  if #names == #list then mistake.raise("%s has one image of each class, and so none to validate on", folder) end
end

---@param run train.Run
---@param folder string of class folders
---@param named string[]? the classes, if --classes names them
---@return train.Photo[]
local function list_photos(run, folder, named)
  local list, label_of = train.photos.list(run, folder), samples.labelsByName(named or {})
  check_classes(list, folder)
  for _, name in ipairs(named and train.photos.groups(list) or {}) do
    if not label_of[name] then
      run.bad_files.report(("%s/%s is not one of the classes that --classes names"):format(folder, name))
    end
  end
  return list
end

---All the images that `own.split` would divide.
---@param run train.Run
---@param folder string
---@param named string[]?
---@return classify.Samples
function own.whole(run, folder, named)
  local list = list_photos(run, folder, named)
  return as_samples(list, (train.photos.groups(list)))
end

---Each class gives its share, but at least one image and never its last. Its draw does not depend on other classes.
---@param members train.Photo[] of one class, which are shuffled
---@param cfg table
---@return integer count of the first, which are held out
local function draw(members, cfg)
  torch.Generator(cfg.seed, sys.crc32(members[1].group)):shuffle(members)
  return math.min(#members - 1, math.max(1, round(cfg.val_share * #members)))
end

---@param run train.Run
---@param folder string of class folders
---@param named string[]? the classes, if --classes names them
---@return classify.Samples training
---@return string[] classes
---@return classify.Samples validation
function own.split(run, folder, named)
  local cfg, log, list = run.options.config, run.log, list_photos(run, folder, named)
  if cfg.check_images then
    list = check(run, list, "train")
    check_classes(list, folder)
  end

  local names, members = train.photos.groups(list)
  local kept, held, lines = {}, {}, {}
  for place, name in ipairs(names) do
    local count = draw(members[name], cfg)
    for i, photo in ipairs(members[name]) do table.insert(i <= count and held or kept, photo) end
    if count == 0 then log:notice("%s/%s has one image, so that class is trained but not validated", folder, name) end
    lines[#lines + 1] = place <= LISTED and ("%8d %9d  %s"):format(#members[name] - count, count, name) or nil
  end
  if #names > LISTED then lines[#lines + 1] = ("%20sand %d more"):format("", #names - LISTED) end
  log:info("%d images of %d classes to train on in %s, and %d held out by seed %d to validate on", #kept, #names,
    folder, #held, cfg.seed)
  log:print("   train  validate  class\n" .. table.concat(lines, "\n"))
  train.photos.recordHeldOut(run, held, "class")
  return as_samples(kept, named or names), named or names, as_samples(held, named or names)
end

---Repeats the images of a class with 1/n as many as the largest sqrt(n) times. Evening them out fully would have the
---network learn a small class's few images by heart.
---@param set classify.Samples
---@param log train.Log
---@return classify.Samples
function own.balanced(set, log)
  local counts, largest = {}, 0
  for _, label in ipairs(set.rows:column("label"):totable()) do
    counts[label] = (counts[label] or 0) + 1
    largest = math.max(largest, counts[label])
  end
  local repeated = samples.gather(function(add)
    for i = 1, #set.rows do
      local row = set.rows[i]
      local prefix, times = set.prefixes[row.prefix].path, round(math.sqrt(largest / counts[row.label]))
      for _ = 1, times do add(prefix, row.name, row.label) end
    end
  end)
  if #repeated.rows > #set.rows then
    log:info("The classes are uneven, so an epoch repeats the smaller ones: %d images in all", #repeated.rows)
  end
  return repeated
end

return own
