-- --preview: a sheet of the samples that training would begin with, as the network gets them.
local counted = require "sys.counted"
local dist = require "dist"
local image = require "image"
local page = require "report.page"
local report = require "report"
local sys = require "sys"

local SAMPLES = 32

---@class train.Preview
---@field tile fun(...: any): report.Tile of one sample, from what the loader's transform returned for it
---@field note string? how to read the tiles
---@field side integer? as for `report.gallery`

---@param loader data.Source
---@param preview train.Preview
---@return report.Tile[]
local function first_tiles(loader, preview)
  local tiles, next_batch = {}, loader:batches()
  while #tiles < SAMPLES do
    local batch = { next_batch() }
    if not batch[1] then break end
    local share = loader:share()
    for i = 1, math.min(SAMPLES - #tiles, share and share.own or batch[1]:size(1)) do
      local sample = {}
      for field, stacked in ipairs(batch) do sample[field] = stacked[i] end
      tiles[#tiles + 1] = preview.tile(table.unpack(sample))
    end
  end
  return tiles
end

---Writes preview.html and preview.png from the first rank's samples, and ends the run.
---@param run train.Run
---@param loader data.Source
---@param preview train.Preview
return function(run, loader, preview)
  local folder = run:open()
  dist.world:onFirst(function()
    local tiles = first_tiles(loader, preview)
    local title = counted(#tiles, "training sample")
    local gallery = report.gallery { title = title, note = preview.note, tiles = tiles, side = preview.side }
    local heading = run.options.recipe.name .. ": a preview"
    sys.replace(folder .. "/preview.html", page.whole(heading, { page.section(heading, nil, { gallery }) }))
    if gallery.sheet then image.save(folder .. "/preview.png", gallery.sheet) end
    run.log:info("Wrote %s to %s/preview.html, and without captions to %s/preview.png", title, folder, folder)
  end)
  loader:close()
  run:finish()
end
