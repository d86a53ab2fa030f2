-- COCO's regions, and the mask of the pixels that training ignores. Both are kept as strings of strokes, which are
-- polygons and runs to paint, and become pixels only when a sample is loaded.
local torch = require "torch"
local vision = require "vision.core"

local masks = {}

local STROKE = "c1s4" -- its kind and its shape
local PAINT = { P = vision.paintPolygon, R = vision.paintRuns }
local LAYER = "Bs4" -- 1 to set or 0 to clear, and a region

---@param segmentation table
---@return string? region
---@return any size
local function pack_runs(segmentation)
  local size = type(segmentation.size) == "table" and segmentation.size or {}
  local height, width = math.tointeger(size[1]), math.tointeger(size[2])
  if not (height and width) then return nil, "`size` is not a height and a width" end
  local runs, pixels = vision.packRuns(segmentation.counts)
  if not runs then return nil, "`counts` " .. pixels end
  if pixels ~= height * width then
    return nil, ("`counts` covers %d pixels, but `size` is %d by %d"):format(pixels, height, width)
  end
  return STROKE:pack("R", runs), { height = height, width = width }
end

---An annotation's `segmentation` as a region, which is "" if it has no polygons.
---@param segmentation any
---@return string? region nil if it is malformed
---@return any size the height and width that runs are meant for, or the reason for a failure
function masks.pack(segmentation)
  if type(segmentation) ~= "table" then return nil, "it is neither a list of polygons nor run lengths" end
  if type(next(segmentation)) == "string" then return pack_runs(segmentation) end
  local strokes = {}
  for i, coordinates in ipairs(segmentation) do
    local polygon, reason = vision.packPolygon(coordinates)
    if not polygon then return nil, ("polygon %d %s"):format(i, reason) end
    strokes[i] = polygon == "" and "" or STROKE:pack("P", polygon)
  end
  return #strokes == 1 and strokes[1] or table.concat(strokes)
end

---@param mask torch.Tensor
---@param region string
---@param value boolean
local function paint(mask, region, value)
  local at = 1
  while at <= #region do
    local kind, shape
    kind, shape, at = STROKE:unpack(region, at)
    PAINT[kind](mask, shape, value)
  end
end

---The pixels of a `segmentation` in any of its three forms.
---@param segmentation table
---@param height integer
---@param width integer
---@return torch.Tensor mask H×W bytes, 1 inside and 0 outside
function masks.decode(segmentation, height, width)
  local region, size = masks.pack(segmentation)
  if not region then error("bad segmentation: " .. size, 2) end
  if size and (size.height ~= height or size.width ~= width) then
    error(("bad segmentation: `size` is %d by %d, not %d by %d"):format(size.height, size.width, height, width), 2)
  end
  local mask = torch.ByteTensor(height, width):zero()
  paint(mask, region, true)
  return mask
end

---@param person pose.Person
---@return string
local function box_of(person)
  local left, top, right, bottom = person.x, person.y, person.x + person.width, person.y + person.height
  return masks.pack { { left, top, right, top, right, bottom, left, bottom } } or ""
end

---What to paint for an image's ignore mask: people who are not valid, and what no earlier annotation covers of a crowd.
---A box stands in for a missing region, but being coarse, it hides no valid person.
---@param people pose.Person[] in the file's order
---@param regions string[]
---@param valid boolean[]
---@return string layers
function masks.plan(people, regions, valid)
  local layers = {}
  local function add(value, i)
    layers[#layers + 1] = LAYER:pack(value, regions[i] ~= "" and regions[i] or box_of(people[i]))
  end
  for i = 1, #people do
    if regions[i] == "" and not valid[i] then add(1, i) end
  end
  for i = #people, 1, -1 do -- so that the earliest is painted last
    if people[i].crowd and regions[i] ~= "" then add(1, i) end
    if #layers > 0 and valid[i] then add(0, i) end
  end
  for i = 1, #people do
    if regions[i] ~= "" and not people[i].crowd and not valid[i] then add(1, i) end
  end
  return table.concat(layers)
end

---@param layers string from `masks.plan`
---@param height integer
---@param width integer
---@return torch.Tensor mask H×W bytes, 1 where ignored
function masks.paint(layers, height, width)
  local mask, at = torch.ByteTensor(height, width):zero(), 1
  while at <= #layers do
    local value, region
    value, region, at = LAYER:unpack(layers, at)
    paint(mask, region, value == 1)
  end
  return mask
end

return masks
