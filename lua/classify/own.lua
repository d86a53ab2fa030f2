-- A user's own photos in bare class folders: holding some out to validate on, and evening out the classes.
local key_of = require "train.key_of"
local mistake = require "nnlua.mistake"
local nested = require "nn.nested"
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

---@param folder string
---@param photo train.Photo
---@return integer # which does not change when the folder is moved
local function key_in(folder, photo) return key_of(photo.path:sub(#folder + 2)) end

---What a resumed run held out, unless the data has none of it. Once a photo has come or gone, or under another seed, a
---new draw would hold out some that have been trained on.
---@param run train.Run
---@param folder string
---@param list train.Photo[]
---@return table<integer, true>? by key
local function held_before(run, folder, list)
  local resumed, is_held = run.options.checkpoint, {}
  local keys = resumed and resumed.state.run.held_out
  if not keys then return nil end
  for _, key in ipairs(keys:totable()) do is_held[key] = true end
  for _, photo in ipairs(list) do
    if is_held[key_in(folder, photo)] then return is_held end
  end
  run.log:notice("None of the images that the run held out is in %s, so others are drawn", folder)
end

---Each class gives its share, but at least one image and never its last. Its draw does not depend on other classes.
---@param cfg table
---@param folder string
---@param members table<string, train.Photo[]> shuffled
---@return table<integer, true> by key
local function draw(cfg, folder, members)
  local is_held = {}
  for _, photos in pairs(members) do
    local count = math.min(#photos - 1, math.max(1, round(cfg.val_share * #photos)))
    for i = 1, count do is_held[key_in(folder, photos[i])] = true end
  end
  return is_held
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
  for name, photos in pairs(members) do torch.Generator(cfg.seed, sys.crc32(name)):shuffle(photos) end
  local before = held_before(run, folder, list)
  local is_held = before or draw(cfg, folder, members)
  run.held_out = torch.tensor(nested.keys(is_held), "long")

  local kept, held, lines = {}, {}, {}
  for place, name in ipairs(names) do
    local earlier = #held
    for _, photo in ipairs(members[name]) do table.insert(is_held[key_in(folder, photo)] and held or kept, photo) end
    local count = #held - earlier
    if count == 0 then
      log:notice("%s/%s has %s, so that class is trained but not validated", folder, name,
        #members[name] == 1 and "one image" or "no image that was held out")
    end
    lines[#lines + 1] = place <= LISTED and ("%8d %9d  %s"):format(#members[name] - count, count, name) or nil
  end
  if #names > LISTED then lines[#lines + 1] = ("%20sand %d more"):format("", #names - LISTED) end
  log:info("%d images of %d classes to train on in %s, and %d held out %s to validate on", #kept, #names,
    folder, #held, before and "as before" or "by seed " .. cfg.seed)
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
