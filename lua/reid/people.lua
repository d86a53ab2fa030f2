-- A user's own people, as <person>/[<camera>/]images. Some are held out, and their images are both query and gallery.
local data = require "data"
local mistake = require "nnlua.mistake"
local paths = require "data.paths"
local round = require "data.round"
local torch = require "torch"
local train = require "train"

local people = { NAME = "people" }

local LEAST = 2 -- people to train on, and to score

---@alias reid.Members table<string, train.Photo[]>

---@param folder string
---@param photo train.Photo
---@return string? # the folder that it is in, inside its person's
local function camera_of(folder, photo) return photo.path:match("^([^/]+)/", #folder + #photo.group + 3) end

---Numbers the cameras. A match counts only across cameras, so an image that has none is given one of its own.
---@param folder string
---@param list train.Photo[]
---@param by_folder boolean
---@return table<train.Photo, integer>
local function number_cameras(folder, list, by_folder)
  local numbers, cameras, count = {}, {}, 0
  for _, photo in ipairs(list) do
    local key = by_folder and camera_of(folder, photo) or photo
    if not numbers[key] then numbers[key], count = count + 1, count + 1 end
    cameras[photo] = numbers[key]
  end
  return cameras
end

---Those who could be found again: in another image, by another camera.
---@param names string[]
---@param members reid.Members
---@param cameras table<train.Photo, integer>
---@return string[]
local function findable(names, members, cameras)
  local found = {}
  for _, name in ipairs(names) do
    local is_seen_twice = false
    for _, photo in ipairs(members[name]) do
      is_seen_twice = is_seen_twice or cameras[photo] ~= cameras[members[name][1]]
    end
    found[#found + 1] = is_seen_twice and name or nil
  end
  return found
end

---@param names string[]
---@param others string[]
---@return string[]
local function without(names, others)
  local is_other, rest = {}, {}
  for _, name in ipairs(others) do is_other[name] = true end
  for _, name in ipairs(names) do rest[#rest + 1] = not is_other[name] and name or nil end
  return rest
end

---@param names string[]
---@param members reid.Members
---@param cameras table<train.Photo, integer>
---@param labelled boolean?
---@return data.List
---@return train.Photo[]
local function list_of(names, members, cameras, labelled)
  local columns, photos = { path = {}, id = {}, camera = {} }, {}
  for id, name in ipairs(names) do
    for _, photo in ipairs(members[name]) do
      local row = #photos + 1
      photos[row], columns.path[row], columns.id[row], columns.camera[row] = photo, photo.file, id, cameras[photo]
    end
  end
  columns.label = labelled and columns.id or nil
  return data.List(columns), photos
end

---@param run train.Run
---@param folder string
---@param names string[]
local function check_count(run, folder, names)
  local least = run.options.training and 2 * LEAST or LEAST
  if #names >= least then return end
  mistake.raise("%s is not a known dataset; as a folder for each person it needs images of %d or more, and has %d",
    folder, least, #names)
end

---Everyone that the weights were not trained on, which are those that their run held out.
---@param run train.Run
---@param folder string
---@param names string[]
---@return string[]
local function unseen(run, folder, names)
  if run.options.config.DATASETS.HOLD_OUT == 1 then return names end
  local rest = without(names, run.options.weights.about.classes or {})
  if #rest == #names then return names end
  local text = ("%d of the %d people in %s are not scored, as the weights were trained on them; DATASETS.HOLD_OUT 1"
    .. " scores all"):format(#names - #rest, #names, folder)
  if #rest < LEAST then mistake.raise("%s", text) end
  run.log:notice("%s", text)
  return rest
end

---@param cfg table
---@param candidates string[] which are shuffled
---@param count integer of all the people
---@return string[]
local function draw(cfg, candidates, count)
  local taken = math.min(#candidates, count - LEAST, math.max(LEAST, round(cfg.DATASETS.HOLD_OUT * count)))
  torch.Generator(cfg.seed):shuffle(candidates)
  local held = table.move(candidates, 1, taken, 1, {})
  table.sort(held)
  return held
end

---Everyone that a resumed run was not trained on. Once an image has come or gone, a new draw could give others.
---@param resumed train.Checkpoint
---@param folder string
---@param names string[]
---@return string[]
local function held_before(resumed, folder, names)
  local trained = resumed.about.classes or {}
  local missing = without(trained, names)[1]
  if missing then
    mistake.raise("%s has no images of %s, whom %s was trained on; to fine-tune it, give --weights", folder, missing,
      resumed.path)
  end
  return without(names, trained)
end

---@param run train.Run
---@return train.Photo[]
---@return string folder
local function list_photos(run)
  local folder = paths.bare(run.options.config.DATASETS.ROOT_DIR)
  local list = train.photos.list(run, folder)
  check_count(run, folder, (train.photos.groups(list)))
  return list, folder
end

---All the images that `people.load` would divide.
---@param run train.Run
---@return data.List # of paths
function people.whole(run)
  return data.gatherList({ "path" }, function(add)
    for _, photo in ipairs((list_photos(run))) do add(photo.path) end
  end)
end

---@param run train.Run
---@return reid.Dataset
function people.load(run)
  local cfg, log, is_training = run.options.config, run.log, run.options.training
  local list, folder = list_photos(run)
  local side = math.max(cfg.INPUT.SIZE_TRAIN[1], cfg.INPUT.SIZE_TRAIN[2], table.unpack(cfg.INPUT.SIZE_TEST))
  list = train.photos.check(run, list, { name = people.NAME, side = side, exif = cfg.exif })
  local names, members = train.photos.groups(list)
  check_count(run, folder, names)

  local open, cameras = is_training and names or unseen(run, folder, names), number_cameras(folder, list, true)
  if #findable(open, members, cameras) < LEAST then
    cameras = number_cameras(folder, list, false)
    if #findable(open, members, cameras) < LEAST then
      mistake.raise("scoring takes %d people with two or more images each, and %s has fewer", LEAST, folder)
    end
    log:notice("Hardly anyone is seen by two cameras, so the folders inside each person's are not taken for cameras")
  end
  local resumed = run.options.checkpoint
  local scored = resumed and held_before(resumed, folder, names)
    or is_training and draw(cfg, findable(names, members, cameras), #names) or open
  if resumed and not findable(scored, members, cameras)[1] then
    mistake.raise("%s has too few images left of the people that %s held out to score", folder, resumed.path)
  end
  local classes = is_training and without(names, scored) or {}
  local trained, held_list, held = list_of(classes, members, cameras, true), list_of(scored, members, cameras)
  if is_training then
    log:info("%d images of %d people to train on in %s", #trained, #classes, folder)
    train.photos.recordHeldOut(run, held, "person")
  end
  log:info("%d images of %d people%s to score: each is a query among the others", #held, #scored,
    resumed and ", held out as before," or is_training and (", held out by seed %d,"):format(cfg.seed) or "")
  return {
    name = people.NAME, folder = folder, classes = classes, train = trained, query = held_list, gallery = held_list,
  }
end

return people
