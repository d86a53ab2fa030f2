-- A small generated dataset in COCO's format: stick figures with large heads, facing the viewer, in random poses.
local image = require "image"
local json = require "sys.json"
local skeletons = require "pose.skeleton"
local sys = require "sys"
local torch = require "torch"

local demo = {}

local SIDE, NOISE, THICKNESS, HEAD = 128, 20, 5, 13
local SPLITS = { "train", "val" }

---Each joint on a figure's left: its parent, its distance in pixels, and the least and greatest angle in degrees, from
---straight down towards that side. The right is its mirror image.
---@type [string, string, number, number, number][]
local BONES = {
  { "eye", "nose", 9, 130, 140 }, { "ear", "eye", 9, 45, 55 }, { "shoulder", "neck", 11, 85, 95 },
  { "elbow", "shoulder", 16, 5, 60 }, { "wrist", "elbow", 15, 0, 150 },
  { "hip", "neck", 29, 13, 17 }, { "knee", "hip", 19, -5, 35 }, { "ankle", "knee", 18, -10, 25 },
}

---@param random torch.Generator
---@param x number of the neck
---@return table<string, number[]> joints by name
local function pose(random, x)
  local size, lean = random:uniform(0.9, 1.15), random:uniform(-10, 10)
  local joints = { neck = { x, random:uniform(36, 50) } }
  local function reach(from, length, degrees)
    local angle = math.rad(degrees + lean)
    return { from[1] + size * length * math.sin(angle), from[2] + size * length * math.cos(angle) }
  end
  joints.nose = reach(joints.neck, 16, random:uniform(170, 190))
  for sign, side in ipairs { "left_", "right_" } do
    for _, bone in ipairs(BONES) do
      local name, parent, length, least, most = bone[1], bone[2], bone[3], bone[4], bone[5]
      local angle = (sign == 1 and 1 or -1) * random:uniform(least, most)
      joints[side .. name] = reach(joints[side .. parent] or joints[parent], length, angle)
    end
  end
  return joints
end

---A bright colour of its own for each joint, and for the limb that ends there.
---@param joint integer
---@return integer[]
local function colour_of(joint) return { joint % 3 * 127, joint // 3 % 3 * 127, (joint // 9 + joint + 2) % 3 * 127 } end

---@param pixels torch.Tensor
---@param skeleton pose.Skeleton
---@param joints table<string, number[]>
local function draw(pixels, skeleton, joints)
  image.drawDisc(pixels, joints.nose[1], joints.nose[2], HEAD, { color = { 230, 190, 160 } })
  for _, limb in ipairs(skeleton.limbs) do
    local from, to = joints[skeleton.joints[limb.from]], joints[skeleton.joints[limb.to]]
    local style = { color = colour_of(limb.to), width = THICKNESS }
    if limb.drawn then image.drawLine(pixels, from[1], from[2], to[1], to[2], style) end
  end
end

---A figure's annotation. Its region is the box around it.
---@param skeleton pose.Skeleton
---@param joints table<string, number[]>
---@return table
local function annotate(skeleton, joints)
  local keypoints, count, left, top, right, bottom = {}, 0, SIDE, SIDE, 0, 0
  for _, name in ipairs(skeleton.keypoints) do
    local x, y = math.floor(joints[name][1] + 0.5), math.floor(joints[name][2] + 0.5)
    local inside = math.min(x, y) >= 0 and math.max(x, y) < SIDE
    table.move(inside and { x, y, 2 } or { 0, 0, 0 }, 1, 3, #keypoints + 1, keypoints)
    if inside then
      count, left, top = count + 1, math.min(left, x), math.min(top, y)
      right, bottom = math.max(right, x), math.max(bottom, y)
    end
  end
  return {
    category_id = skeleton.category, iscrowd = 0, keypoints = keypoints, num_keypoints = count,
    bbox = { left, top, right - left, bottom - top }, area = (right - left) * (bottom - top),
    segmentation = { { left, top, right, top, right, bottom, left, bottom } },
  }
end

---Writes scenes of one or two figures. The same options give the same files.
---@param dir string
---@param options {train: integer?, val: integer?}? scenes in each split
function demo.write(dir, options)
  local skeleton, counts = skeletons.coco(), options or { train = 100, val = 30 }
  sys.makeFolder(dir .. "/annotations")
  for stream, split in ipairs(SPLITS) do
    local folder, images, annotations = ("%s/%s2017"):format(dir, split), {}, {}
    sys.makeFolder(folder)
    for number = 1, counts[split] do
      local random, id = torch.Generator(stream, number), 100000 * stream + number
      local pixels = torch.Tensor(3, SIDE, SIDE):uniform(random, -NOISE, NOISE)
      pixels = pixels:add(torch.Tensor(3, 1, 1):uniform(random, 50, 90)):byte()
      for _, middle in ipairs(number % 4 == 0 and { 0.5 } or { 0.25, 0.75 }) do
        local joints = pose(random, SIDE * (middle + random:uniform(-0.06, 0.06)))
        local annotation = annotate(skeleton, joints)
        annotation.id, annotation.image_id = #annotations + 1, id
        annotations[annotation.id] = annotation
        draw(pixels, skeleton, joints)
      end
      images[number] = { id = id, file_name = ("%012d.jpg"):format(id), width = SIDE, height = SIDE }
      image.save(folder .. "/" .. images[number].file_name, pixels, { quality = 90 })
    end
    local categories = { { id = skeleton.category, name = "person", keypoints = skeleton.keypoints } }
    sys.replace(("%s/annotations/person_keypoints_%s2017.json"):format(dir, split),
      json.encode { images = images, annotations = annotations, categories = categories })
  end
end

return demo
