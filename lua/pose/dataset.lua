-- A COCO keypoint set as a data.List, which all workers share, and what a worker makes of one of its rows.
local annotations = require "pose.annotations"
local data = require "data"
local image = require "image"
local masks = require "pose.masks"
local mistake = require "nnlua.mistake"
local paths = require "data.paths"
local refuse = require "data.refuse"
local sys = require "sys"
local torch = require "torch"

local dataset = {}

---@class pose.Sample
---@field id integer
---@field path string
---@field width integer
---@field height integer
---@field people string for `annotations.unpack`
---@field layers string for `masks.paint`
---@field mask string a file to read in place of that, or ""
---@field exif integer 0 if the stored pixels go before those that an EXIF orientation has turned

---@class pose.Set
---@field samples data.List of pose.Sample, by ascending id
---@field skeleton pose.Skeleton
---@field people integer
---@field annotations string the file
---@field training boolean
---@field notices string[] what a user should be told about it

---@class pose.Source
---@field annotations string a file
---@field images string? a folder; without it, the images are not looked for
---@field masks string? a folder of ignore masks, in place of those that the annotations give
---@field training boolean? keeps only the valid people, and the images that have any
---@field minKeypoints integer? that a valid person has, 5 by default
---@field minArea number? that a valid person exceeds, 1024 by default
---@field exif boolean? false prefers the stored pixels, where they too have the annotated size

local COLUMNS = { "id", "path", "width", "height", "people", "layers", "mask", "exif" }

---@param folder string
---@param split string
---@return pose.Source?
local function source_in(folder, split)
  for _, year in ipairs { "2017", "2014", "" } do
    local file = ("%s/annotations/person_keypoints_%s%s.json"):format(folder, split, year)
    if sys.isFile(file) then
      local beside, nested = ("%s/%s%s"):format(folder, split, year), ("%s/images/%s%s"):format(folder, split, year)
      return { annotations = file, images = not sys.isFolder(beside) and sys.isFolder(nested) and nested or beside }
    end
  end
end

---A split's annotation file and image folder.
---@param folder string laid out as COCO is published, or the parent of such a folder
---@param split "train"|"val"
---@return pose.Source?
---@return string? reason
function dataset.find(folder, split)
  folder = paths.bare(folder)
  if not sys.isFolder(folder) then return nil, ("there is no folder %s"):format(folder) end
  local found = { source_in(folder, split) }
  if found[1] then return found[1] end
  for _, name in ipairs(data.folders(folder)) do found[#found + 1] = source_in(folder .. "/" .. name, split) end
  if #found == 1 then return found[1] end
  if #found > 1 then
    return nil, ("%s holds both %s and %s: name one set's folder"):format(folder, found[1].annotations,
      found[2].annotations)
  end
  return nil, ("there is no annotations/person_keypoints_%s2017.json in %s or a folder of it"):format(split, folder)
end

---@param set pose.Set
---@param report data.Report
local function check_presence(set, report)
  local missing = {}
  for row, sample in ipairs(set.samples) do missing[#missing + 1] = not sys.isFile(sample.path) and row or nil end
  for place, row in ipairs(missing) do
    local sample = set.samples[row]
    local share = place == 1 and missing[2] and (" (%d of the %d images are missing)"):format(#missing, #set.samples)
    report(("%s: image %d is missing: there is no file %s%s")
      :format(set.annotations, sample.id, paths.missing(sample.path), share or ""), sample.path)
  end
end

---Whether a file has the annotated size once its EXIF orientation is applied. If not, it must have that size as it is
---stored, which is how some labelling tools show a photograph.
---@param sample pose.Sample
---@param path string its image or its mask
---@return boolean
local function fits_upright(sample, path)
  for _, exif in ipairs { sample.exif ~= 0, sample.exif == 0 } do
    local width, height = image.size(path, { exif = exif })
    if width == sample.width and height == sample.height then return exif end
  end
  return mistake.raise("%s is %s, but image %d is annotated as %dx%d", path, ("%dx%d"):format(image.size(path)),
    sample.id, sample.width, sample.height)
end

---@param set pose.Set
---@param report data.Report
local function check_sizes(set, report)
  for _, sample in ipairs(set.samples) do
    for _, path in ipairs { sample.path, sample.mask ~= "" and sample.mask or nil } do
      local fits, problem = mistake.catch(fits_upright, sample, path)
      if not fits then report(tostring(problem), path) end
    end
  end
end

---@param source pose.Source
---@param report data.Report
---@return pose.Set
local function read(source, report)
  local images, skeleton, others = annotations.read(source.annotations, report)
  sys.releaseMemory() -- or the list's spare room would be pages that reading has touched
  local min_keypoints, min_area = math.min(source.minKeypoints or 5, #skeleton.keypoints), source.minArea or 1024
  local function is_valid(person)
    return not person.crowd and person.labelled >= min_keypoints and person.area > min_area and person.points ~= ""
  end

  local total, unmasked, notices, exif = 0, 0, {}, source.exif == false and 0 or 1
  local function add_image(add, picture)
    local kept, layers, mask = picture.people, "", ""
    if source.training then
      local people, valid = annotations.unpack(table.concat(picture.people)), {}
      kept = {}
      for i, person in ipairs(people) do
        valid[i] = is_valid(person)
        kept[#kept + 1] = valid[i] and picture.people[i] or nil
      end
      if #kept == 0 then return end
      if #kept < #people then layers = masks.plan(people, picture.regions, valid) end
    end
    if source.masks then
      local file = ("%s/%012d.png"):format(source.masks, picture.id)
      if sys.isFile(file) then mask = file elseif layers ~= "" then unmasked = unmasked + 1 end
      layers = ""
    end
    if source.images and not picture.name then
      return report(("%s: image %d has no `file_name`"):format(source.annotations, picture.id))
    end
    local path = source.images and paths.listed(source.images, picture.name) or picture.name or ""
    total = total + #kept
    add(picture.id, path, picture.width, picture.height, table.concat(kept), layers, mask, exif)
  end
  local samples = data.gatherList(COLUMNS, function(add)
    for _, picture in ipairs(images) do add_image(add, picture) end
  end)

  if #samples == 0 then
    mistake.raise("%s has nobody to train on: a person needs %d labelled keypoints (min_keypoints) and an area above %g"
      .. " (min_area)", source.annotations, min_keypoints, min_area)
  end
  if others > 0 then
    notices[#notices + 1] = ("%s: only category %d is used, which leaves out %d annotations")
      :format(source.annotations, skeleton.category, others)
  end
  if unmasked > 0 then
    notices[#notices + 1] = ("%s has no mask for %d images with crowds or unlabelled people, who are not ignored")
      :format(source.masks, unmasked)
  end
  return {
    samples = samples, skeleton = skeleton, people = total, annotations = source.annotations,
    training = source.training or false, notices = notices,
  }
end

---Whatever is missing or malformed is reported by its id. A bad image stays in the set, so that the order of an epoch
---depends on the annotations alone.
---@param source pose.Source
---@param report data.Report? by default, the first problem is a mistake
---@return pose.Set
function dataset.load(source, report)
  for _, kind in ipairs { "images", "masks" } do
    local folder = source[kind]
    if folder and not sys.isFolder(folder) then mistake.raise("there is no folder of %s at %s", kind, folder) end
  end
  local set = read(source, report or refuse)
  if source.images then
    check_presence(set, report or refuse)
    check_sizes(set, report or refuse)
  end
  sys.releaseMemory()
  return set
end

---@param set pose.Set
---@return train.FilesOf
function dataset.files(set)
  return function(number) return { set.samples[number].path, set.samples[number].mask } end
end

---@param sample pose.Sample
---@param path string
---@param depth integer
---@param part integer[]? x1, y1, x2, y2
---@return torch.Tensor
local function load_fitting(sample, path, depth, part)
  local function crop(width, height) return table.unpack(part or { 0, 0, width, height }) end
  return image.load(path, depth, "byte", { exif = fits_upright(sample, path), crop = crop })
end

---The image, of which `crop` decodes only the part that it is asked for.
---@param sample pose.Sample
---@return {width: integer, height: integer, crop: fun(...: integer): torch.Tensor}
function dataset.picture(sample)
  local function crop(...) return load_fitting(sample, sample.path, 3, { ... }) end
  return { width = sample.width, height = sample.height, crop = crop }
end

---@param sample pose.Sample
---@return torch.Tensor pixels 3×H×W bytes, RGB
function dataset.image(sample) return load_fitting(sample, sample.path, 3) end

---@param sample pose.Sample
---@param skeleton pose.Skeleton
---@return torch.Tensor joints people×joints×3: x, y and 1, or zeros for a joint that is not labelled
function dataset.people(sample, skeleton)
  local people, neck = {}, skeleton.neck
  for i, person in ipairs(annotations.unpack(sample.people)) do
    local joints = {}
    for keypoint, x, y in annotations.points(person.points) do joints[skeleton.jointOf[keypoint]] = { x, y, 1 } end
    if neck and joints[neck.left] and joints[neck.right] then
      local left, right = joints[neck.left], joints[neck.right]
      joints[neck.joint] = { (left[1] + right[1]) / 2, (left[2] + right[2]) / 2, 1 }
    end
    for joint = 1, #skeleton.joints do joints[joint] = joints[joint] or { 0, 0, 0 } end
    people[i] = joints
  end
  return #people > 0 and torch.FloatTensor(people) or torch.FloatTensor(0, #skeleton.joints, 3)
end

---@param sample pose.Sample
---@return torch.Tensor? mask H×W bytes, 1 where the loss ignores the image; nil if it has nothing to ignore
function dataset.ignored(sample)
  if sample.mask ~= "" then return load_fitting(sample, sample.mask, 1)[1]:gt(0) end
  return sample.layers ~= "" and masks.paint(sample.layers, sample.height, sample.width) or nil
end

return dataset
