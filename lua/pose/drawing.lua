-- Skeletons drawn over their picture.
local image = require "image"
local torch = require "torch"

local drawing = {}

local LINE_WIDTH, DISC_RADIUS = 2, 3

---The `place`th of `count` colours around the wheel.
local function colour(place, count)
  local red = torch.tensor({ 255, 0, 0 }, "byte"):view(3, 1, 1)
  return image.shiftHSV(red, 180 * (place - 1) // count, 0, 0):view(3):totable()
end

---@param pixels torch.Tensor RGB bytes
---@param skeleton pose.Skeleton
---@param people pose.FoundPerson[]
---@return torch.Tensor # a copy, with limbs as lines and joints as discs
function drawing.people(pixels, skeleton, people)
  local canvas = torch.empty("byte", pixels:size()):copy(pixels)
  for l, limb in ipairs(skeleton.limbs) do
    local style = { color = colour(l, #skeleton.limbs), width = LINE_WIDTH }
    for _, person in ipairs(limb.drawn and people or {}) do
      local a, b = person.joints[limb.from], person.joints[limb.to]
      if a[3] > 0 and b[3] > 0 then image.drawLine(canvas, a[1], a[2], b[1], b[2], style) end
    end
  end
  for j = 1, #skeleton.joints do
    local style = { color = colour(j, #skeleton.joints) }
    for _, person in ipairs(people) do
      local x, y, visibility = table.unpack(person.joints[j])
      if visibility > 0 then image.drawDisc(canvas, x, y, DISC_RADIUS, style) end
    end
  end
  return canvas
end

return drawing
