local data = require "data"
local dataset = require "pose.dataset"
local image = require "image"
local json = require "sys.json"
local refusal = require "tests.support.refusal"
local scratch = require "tests.support.scratch"
local skeleton = require "pose.skeleton"
local torch = require "torch"

local function assert_mistake(message, ...) assert.matches(message, refusal(...), 1, true) end

describe("skeletons", function()
  it("give COCO's keypoints OpenPose's joints and limbs", function()
    local coco, ends = skeleton.fromCategory { keypoints = skeleton.coco().keypoints }, {}
    for i, limb in ipairs(coco.limbs) do ends[i] = (limb.from - 1) .. (limb.drawn and "-" or "~") .. limb.to - 1 end
    assert.equal("1-8 8-9 9-10 1-11 11-12 12-13 1-2 2-3 3-4 2~16 1-5 5-6 6-7 5~17 1-0 0-14 0-15 14-16 15-17",
      table.concat(ends, " "))
    assert.same({ 1, 16, 15, 18, 17, 6, 3, 7, 4, 8, 5, 12, 9, 13, 10, 14, 11 }, coco.jointOf)
    assert.same({ 1, 2, 6, 7, 8, 3, 4, 5, 12, 13, 14, 9, 10, 11, 16, 15, 18, 17 }, coco.mirror)
  end)

  it("pair left and right by name", function()
    local names = { "tail", "LeftEye", "RightEye", "LPaw", "RPaw", "ear_r", "ear_l", "hind_l_leg", "hind_r_leg", "lip" }
    assert.same({ 1, 3, 2, 5, 4, 7, 6, 9, 8, 10 }, skeleton.fromCategory { keypoints = names }.mirror)
  end)

  it("spread their limbs from one joint, tie loose parts to it, and close loops last", function()
    local links, ends = { { 4, 5 }, { 1, 2 }, { 1, 3 }, { 2, 3 }, { 4, 3 }, { 5, 4 }, { "g", "f" } }, {}
    local names = { "a", "b", "c", "d", "e", "f", "g" }
    for i, limb in ipairs(skeleton.fromCategory { keypoints = names, skeleton = links }.limbs) do
      ends[i] = names[limb.from] .. (limb.drawn and "-" or "~") .. names[limb.to]
    end
    assert.equal("c-a c-b c-d d-e c~f f-g a-b", table.concat(ends, " "))
  end)
end)

describe("a keypoint set", function()
  local parent = scratch.folder()
  local root, file = parent .. "/mine", parent .. "/mine/annotations/person_keypoints_train2017.json"
  for _, name in ipairs { "a", "b" } do
    image.save(("%s/%s.png"):format(scratch.mkdir(root .. "/train2017"), name), torch.ByteTensor(3, 60, 80):fill(9))
  end

  -- A user's own: no segmentation, area or iscrowd.
  local function own()
    return {
      images = {
        { id = 9, file_name = "a.png", width = 80, height = 60 },
        { id = 4, file_name = "b.png", width = 80, height = 60 },
      },
      annotations = {
        { id = 21, image_id = 9, category_id = 3, keypoints = { 0, 0, 2, 50, 50, 1, 20.5, 7, 2 } },
        { id = 22, image_id = 9, category_id = 3, keypoints = { 45, 45, 2, 0, 0, 0, 0, 0, 0 },
          bbox = { 40, 40, 20, 20 } },
      },
      categories = {
        { id = 1 }, { id = 3, keypoints = { "head", "l_fin", "r_fin" }, skeleton = { { 1, 2 }, { 1, 3 } } },
      },
    }
  end

  local function load(content, options)
    scratch.write(file, json.encode(content))
    local source = assert(dataset.find(parent, "train"))
    source.training = true
    for key, value in pairs(options or {}) do source[key] = value end
    return dataset.load(source)
  end

  it("is found in its folder or the parent", function()
    load(own())
    assert.same({ annotations = file, images = root .. "/train2017" }, dataset.find(root .. "/", "train"))
    assert.matches("no annotations/person_keypoints_val2017.json", select(2, dataset.find(root, "val")), 1, true)
  end)

  it("gives workers the valid people, and ignores the others' boxes but for what the valid cover", function()
    local set = load(own())
    local body = set.skeleton
    local loader <close> = data.Loader {
      samples = set.samples, sampler = data.SequentialSampler { batchSize = 2 }, workers = 1,
      transform = function(row) return dataset.image(row), dataset.people(row, body), dataset.ignored(row) end,
    }
    local pixels, people, ignored = loader:batches()()
    assert.same({ 1, 3, 60, 80 }, pixels:size())
    assert.same({ { { 0, 0, 1 }, { 50, 50, 1 }, { 20.5, 7, 1 } } }, people[1]:totable())
    assert.equal(20 * 20 - 10 * 10, ignored:sum())
  end)

  it("keeps every image and person for scoring", function()
    local set = load(own(), { training = false })
    assert.same({ { 4, 9 }, 2 }, { set.samples:column("id"):totable(), set.people })
    assert.same({ 0, 3, 3 }, dataset.people(set.samples[1], set.skeleton):size())
  end)

  it("keeps the order of thousands of people, and checks the last", function()
    local content, count = own(), 2100
    for id = 1, count do
      content.annotations[id] = { id = id, image_id = 9, category_id = 3, keypoints = { id, 0, 2, 0, 0, 0, 0, 0, 0 } }
    end
    local set = load(content, { training = false })
    local places = dataset.people(set.samples[2], set.skeleton):select(2, 1):select(2, 1)
    assert.same(torch.range(1, count):totable(), places:totable())
    content.annotations[count].image_id = 5
    assert_mistake("annotation 2100: there is no image 5", load, content)
  end)

  it("puts a neck between two labelled shoulders", function()
    local content = own()
    content.categories[2].keypoints = skeleton.coco().keypoints
    for i, person in ipairs(content.annotations) do
      for j = 1, 51 do person.keypoints[j] = j end
      person.keypoints[18] = 2 - i
    end
    local set = load(content, { training = false })
    assert.same({ { 17.5, 18.5, 1 }, { 0, 0, 0 } }, dataset.people(set.samples[2], set.skeleton):select(2, 2):totable())
  end)

  it("reads masks from a folder, and tells when that lacks some", function()
    local folder = scratch.mkdir(parent .. "/masks")
    local set = load(own(), { masks = folder })
    assert.is_nil(dataset.ignored(set.samples[1]))
    assert.matches("has no mask for 1 images", set.notices[1])
    local mask = torch.ByteTensor(1, 60, 80):zero()
    mask[1][3]:fill(255)
    image.save(folder .. "/000000000009.png", mask)
    set = load(own(), { masks = folder })
    assert.same({ 80, {} }, { dataset.ignored(set.samples[1]):sum(), set.notices })
    image.save(folder .. "/000000000009.png", mask:narrow(2, 1, 30))
    assert_mistake("9.png is 80x30, but image 9 is annotated as 80x60", load, own(), { masks = folder })
  end)

  it("decodes a part of an image", function()
    assert.same({ 3, 20, 30 }, dataset.picture(load(own()).samples[1]).crop(10, 5, 40, 25):size())
  end)

  it("takes a photograph upright or as it is stored, whichever has the annotated size", function()
    local exif = "Exif\0\0MM\0*" .. (">I4I2 I2I2I4I2I2 I4"):pack(8, 1, 0x112, 3, 1, 6, 0, 0)
    local path, content = root .. "/train2017/turned.jpg", own()
    image.save(path, torch.ByteTensor(3, 60, 80):fill(9))
    local stored, entry = scratch.read(path), content.images[1]
    entry.file_name = "turned.jpg"
    for _, padding in ipairs { 0, 60000 } do -- a header that is longer than is read at first
      scratch.write(path, "\xFF\xD8\xFF\xE1" .. (">I2"):pack(2 + #exif + padding) .. exif .. ("\0"):rep(padding)
        .. stored:sub(3))
      for _ = 1, 2 do
        entry.width, entry.height = entry.height, entry.width
        assert.same({ 3, entry.height, entry.width }, dataset.image(load(content).samples[1]):size())
      end
    end
  end)

  it("reports each fault by its id", function()
    for message, change in pairs {
      ["image 9 is missing: there is no file " .. root .. "/train2017/c.png"] = { "images", 1, "file_name", "c.png" },
      ["image 4: `width` is not a number of pixels"] = { "images", 2, "width", 0 },
      ["a.png is 80x60, but image 9 is annotated as 90x60"] = { "images", 1, "width", 90 },
      ["two images have the id 9"] = { "images", 2, "id", 9 },
      ["annotation 22: there is no image 5"] = { "annotations", 2, "image_id", 5 },
      ["annotation 22: it has 1 keypoints, but its category has 3"] = { "annotations", 2, "keypoints", { 1, 1, 2 } },
      ["annotation 22: keypoint 1 is not three numbers"] = { "annotations", 2, "keypoints", { "1", 1, 2 } },
      ["annotation 22: keypoint 1 has no place in an image"] = { "annotations", 2, "keypoints", { 1e300, 1, 2 } },
      ["annotation 22: `bbox`"] = { "annotations", 2, "bbox", { 1, 1, -2, 2 } },
      ["annotation 22: `area`"] = { "annotations", 2, "area", "big" },
      ["annotation 22: `iscrowd`"] = { "annotations", 2, "iscrowd", 2 },
      ["annotation 22: bad `segmentation`: polygon 1"] = { "annotations", 2, "segmentation", { 1, 2 } },
      ["annotation 21: its `segmentation` is 1 high and 2 wide, but image 9 is 60 and 80"] =
        { "annotations", 1, "segmentation", { size = { 1, 2 }, counts = { 2 } } },
      ["has nobody to train on"] = { "annotations", 1, "area", 1024 },
      ["category 3: limb 2 names the joint 0"] = { "categories", 2, "skeleton", { { 1, 2 }, { 0, 1 } } },
      ["category 3: `sigmas` must list 3 numbers"] = { "categories", 2, "sigmas", { 1 } },
      ["none of its `categories` lists `keypoints`"] = { "categories", 2, "keypoints", {} },
    } do
      local content = own()
      content[change[1]][change[2]][change[3]] = change[4]
      assert_mistake(message, load, content)
    end
  end)
end)
