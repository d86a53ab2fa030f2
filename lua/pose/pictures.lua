-- What the report and the preview show of pose estimation: the people found in some images, and the target maps.
local dataset = require "pose.dataset"
local drawing = require "pose.drawing"
local image = require "image"
local input = require "pose.input"
local report = require "report"
local torch = require "torch"

local pictures = {}

local IMAGES, SIDE, DIMMED = 6, 320, 0.55
local HEAT, LIMBS, IGNORED = { 1, 0.8, 0 }, { 0.1, 0.8, 1 }, { 0.8, 0.1, 0.1 }

---The joints of one of COCO's results.
---@param skeleton pose.Skeleton
---@param keypoints number[]
---@return number[][]
local function joints_of(skeleton, keypoints)
  local joints, neck = {}, skeleton.neck
  for k, joint in ipairs(skeleton.jointOf) do joints[joint] = table.move(keypoints, 3 * k - 2, 3 * k, 1, {}) end
  if neck then
    local left, right = joints[neck.left], joints[neck.right]
    joints[neck.joint] = { (left[1] + right[1]) / 2, (left[2] + right[2]) / 2, math.min(left[3], right[3]) }
  end
  return joints
end

---Draws at the size that is shown, so that lines keep their width, and on a dimmed image.
---@param pixels torch.Tensor
---@param skeleton pose.Skeleton
---@param people number[][][] the joints of each
---@return torch.Tensor
local function drawn(pixels, skeleton, people)
  local canvas, moved = image.scale(pixels, SIDE):float():mul(DIMMED):byte(), {}
  local across, down = canvas:size(3) / pixels:size(3), canvas:size(2) / pixels:size(2)
  for i, joints in ipairs(people) do
    moved[i] = { joints = {} }
    for j, joint in ipairs(joints) do
      moved[i].joints[j] = { (joint[1] + 0.5) * across - 0.5, (joint[2] + 0.5) * down - 0.5, joint[3] }
    end
  end
  return drawing.people(canvas, skeleton, moved)
end

---@param set pose.Set
---@param skeleton pose.Skeleton the network's
---@param results table[] COCO's, for the set
---@return report.Figure[]
function pictures.results(set, skeleton, results)
  local peopled, tiles = {}, {}
  for number = 1, #set.samples do peopled[#peopled + 1] = set.samples[number].people ~= "" and number or nil end
  for i, place in ipairs(report.spread(IMAGES, #peopled)) do
    local sample, found = set.samples[peopled[place]], {}
    for _, result in ipairs(results) do
      found[#found + 1] = result.image_id == sample.id and joints_of(skeleton, result.keypoints) or nil
    end
    local pixels, labelled = dataset.image(sample), dataset.people(sample, set.skeleton):totable()
    tiles[i] = {
      drawn(pixels, set.skeleton, labelled),
      drawn(pixels, skeleton, found),
      caption = ("image %d"):format(sample.id),
      detail = ("%d labelled, %d found"):format(#labelled, #found),
      source = sample.path,
    }
  end
  local note = "The people that are labelled, and beside them those that the network found."
  return { report.gallery { title = "Skeletons", note = note, tiles = tiles, side = SIDE } }
end

---@param x torch.Tensor RGB from 0 to 1
---@param colour number[]
---@param strength torch.Tensor 1 x h x w, from 0 to 1
---@return torch.Tensor
local function tinted(x, colour, strength)
  local share = image.scale(strength:float(), x:size(3), x:size(2)):clamp(0, 1)
  return x + torch.cmul(torch.Tensor(colour):view(3, 1, 1) - x, share)
end

---@param cfg table
---@return train.Preview
function pictures.preview(cfg)
  local settings = input.settings(cfg)
  local function tile(x, fields, heatmaps, weights)
    local pixels = image.denormalize(x, settings.mean, settings.std)
    if settings.bgr then pixels = pixels:index(1, torch.tensor({ 3, 2, 1 }, "long")) end
    local limbs = fields:reshape(fields:size(1) // 2, 2, fields:size(2), fields:size(3)):norm(2, 2):max(1)[1]
    local joints = heatmaps:narrow(1, 1, heatmaps:size(1) - 1):max(1)
    local ground = tinted(pixels * 0.4, IGNORED, (1 - weights) * 0.6)
    return { pixels, tinted(tinted(ground, LIMBS, limbs * 0.7), HEAT, joints) }
  end
  local note = "Each augmented image, and its targets: joints in yellow, limbs in blue, and what is ignored in red."
  return { note = note, side = 240, tile = tile }
end

return pictures
