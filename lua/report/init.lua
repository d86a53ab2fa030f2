-- The figures of a run's report: galleries, charts and tables. `run:show` puts them on the page.
local chart = require "report.chart"
local html = require "report.html"
local pixels = require "report.pixels"

local report = { thumbnail = pixels.thumbnail }

local MOST_TILES, NAME_LENGTH, LEAST_WIDTH = 128, 48, 88

---@class report.Figure
---@field title string
---@field markup report.Markup
---@field sheet torch.Tensor? a gallery as one picture

---@class report.Tile images to show side by side: grey or RGB; bytes, or floats from 0 to 1
---@field [integer] torch.Tensor
---@field caption string?
---@field detail string? a fainter second line
---@field source string? shown when it is pointed at, such as its file
---@field mark "right"|"wrong"|nil

---@param given {title: string, note: string?}
---@param class string
---@param body report.Markup
---@return report.Figure
local function figure(given, class, body)
  local note = given.note and html.format("<p>%s</p>", given.note)
  local template = '<figure class="%s"><figcaption><h3>%s</h3>%s</figcaption>%s</figure>\n'
  return { title = given.title, markup = html.format(template, class, given.title, note, body) }
end

---@param tile report.Tile
---@return report.Markup
local function tile_markup(tile)
  local images, caption = {}, html.shorten(tile.caption or "", NAME_LENGTH)
  for i, picture in ipairs(tile) do
    images[i] = html.format('<img width="%d" height="%d" alt="%s" src="%s">', picture:size(3), picture:size(2), caption,
      html.dataURL("image/jpeg", pixels.jpeg(picture)))
  end
  return html.format('<li class="%s" title="%s"><div>%s</div>%s<small>%s</small></li>\n', tile.mark,
    tile.source and html.shorten(tile.source, 200), images, caption, html.shorten(tile.detail or "", 2 * NAME_LENGTH))
end

---@class report.Gallery
---@field title string
---@field note string?
---@field tiles report.Tile[] of which the first 128 are shown
---@field side integer? the longest that an image is kept; 160 by default
---@field columns integer? by default, as many as fit

---@param given report.Gallery
---@return report.Figure
function report.gallery(given)
  local tiles, items, side = {}, {}, given.side or 160
  for i = 1, math.min(#given.tiles, MOST_TILES) do
    tiles[i] = {}
    for key, value in pairs(given.tiles[i]) do
      tiles[i][key] = math.type(key) == "integer" and pixels.thumbnail(value, side) or value
    end
    items[i] = tile_markup(tiles[i])
  end
  local width = 0
  for _, picture in ipairs(tiles[1] or {}) do width = width + math.max(LEAST_WIDTH, picture:size(3) * 5 // 8) end
  local columns = given.columns and ("%d,minmax(0,1fr)"):format(given.columns)
    or ("auto-fill,minmax(min(100%%,%dpx),1fr)"):format(width)
  local list = html.format('<ul style="grid-template-columns:repeat(%s)">\n%s</ul>', columns, items)
  local made = figure(given, given.columns and "gallery ranks" or "gallery", list)
  made.sheet = tiles[1] and pixels.sheet(tiles, given.columns)
  return made
end

---@param given report.Chart
---@return report.Figure
function report.chart(given) return { title = given.title, markup = chart(given) } end

---@param given {title: string, note: string?, heads: string[]?, rows: (string|number)[][]}
---@return report.Figure
function report.table(given)
  local function row(cells, tag)
    local parts = {}
    for i, cell in ipairs(cells) do
      local text = type(cell) == "number" and html.number(cell) or html.shorten(cell --[[@as string]], 400)
      parts[i] = html.format("<%s>%s</%s>", tag, text, tag)
    end
    return html.format("<tr>%s</tr>\n", parts)
  end
  local rows = { given.heads and row(given.heads, "th") }
  for _, cells in ipairs(given.rows) do rows[#rows + 1] = row(cells, "td") end
  return figure(given, "list", html.format("<table>%s</table>", rows))
end

---@class report.Matrix counts, each shaded by its share of its row
---@field title string
---@field note string?
---@field rows string[] names
---@field columns string[] names; they begin with those of the rows
---@field counts integer[][]

---@param given report.Matrix
---@return report.Figure
function report.matrix(given)
  local heads, rows = {}, {}
  for i, name in ipairs(given.columns) do heads[i] = html.format("<th><span>%s</span></th>", html.shorten(name, 20)) end
  for row, name in ipairs(given.rows) do
    local cells, total = {}, 0
    for _, count in ipairs(given.counts[row]) do total = total + count end
    for column, count in ipairs(given.counts[row]) do
      local about = html.shorten(name, NAME_LENGTH) .. " → " .. html.shorten(given.columns[column], NAME_LENGTH)
      cells[column] = count == 0 and html.raw "<td></td>"
        or html.format('<td class="%s" style="--share:%.2f" title="%s: %d of %d">%d</td>',
          row == column and "right" or "wrong", math.sqrt(count / total), about, count, total, count)
    end
    rows[row] = html.format("<tr><th>%s</th>%s</tr>\n", html.shorten(name, 20), cells)
  end
  return figure(given, "matrix", html.format("<div><table><tr><td></td>%s</tr>\n%s</table></div>", heads, rows))
end

---At most `count` numbers, spread evenly from 1 to `total`: the samples to show at every evaluation.
---@param count integer
---@param total integer
---@return integer[]
function report.spread(count, total)
  local numbers, taken = {}, math.min(count, total)
  for i = 1, taken do numbers[i] = (i - 1) * total // taken + 1 end
  return numbers
end

return report
