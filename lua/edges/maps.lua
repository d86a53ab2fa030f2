-- Other programs' edge maps, as --score takes them.
local benchmark = require "edges.benchmark"
local image = require "image"
local listing = require "edges.listing"
local matfile = require "matfile"
local mistake = require "nnlua.mistake"
local sys = require "sys"

local maps = {}

local FAINT = 0.25 -- of a map's peak: suppression leaves flat stretches below this
local THIN_SHARE = 0.6 -- of the strong pixels, that thinning keeps

---The paths of the maps in a folder, by name.
---@param folder string
---@return table<string, string>
function maps.find(folder)
  if not sys.isFolder(folder) then mistake.raise("there is no folder of maps %s", folder) end
  return listing.byStem(folder, { "png", "mat", table.unpack(image.endings) })
end

---A contour map has a cell between every two pixels. The benchmark reads those at the pixels' lower right corners.
---@param path string
---@return torch.Tensor
local function load_contours(path)
  local cells = matfile.load(path, "ucm2")
  local height, width = cells:size(1) // 2, cells:size(2) // 2
  if cells:size(1) % 2 == 0 or cells:size(2) % 2 == 0 or height * width == 0 then
    mistake.raise("ucm2 in %s is %dx%d, but its sides must be twice the image's and one more", path, cells:size(2),
      cells:size(1))
  end
  return cells:narrow(1, 2, 2 * height):narrow(2, 2, 2 * width):reshape(height, 2, width, 2):select(4, 2):select(2, 2)
end

---@param path string an image, or a MAT-file with the variable `result` or `ucm2`
---@return torch.Tensor # H x W
function maps.load(path)
  if not path:lower():find("%.mat$") then return image.load(path, 1, "byte")[1] end
  return matfile.has(path, "ucm2") and load_contours(path) or matfile.load(path, "result")
end

---Why a map would score lower than it deserves, if its look tells.
---@param map torch.Tensor one that the benchmark has accepted
---@param nms boolean whether it is being suppressed
---@return string?
function maps.doubt(map, nms)
  local white = map:dtype() == "byte" and 255 or 1
  local levels = map:to("double"):div(white)
  local peak = levels:max()
  if levels:mean() > 0.5 then return "are mostly white, but edges should be white on black" end
  if peak <= 1 / 255 then return "are all but black; the strongest edges should be near " .. white end
  local strong = levels:ge(FAINT * peak)
  if nms and benchmark.thin(strong):sum() > THIN_SHARE * strong:sum() then
    return "are thin already, and suppressing them again weakens them; --no-nms scores them as they are"
  end
end

return maps
