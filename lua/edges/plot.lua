-- The benchmark's precision-recall curve, over curves of equal F, as an SVG that needs no other file.
local equal_f = require "edges.equal_f"
local html = require "report.html"

local LEFT, TOP, SIDE = 64, 64, 440 -- the square of the axes
local WIDTH, HEIGHT = LEFT + SIDE + 56, TOP + SIDE + 56
local INK, FAINT, GRID, LEVEL, CURVE = "#1f2328", "#59636e", "#e8eaed", "#8fbf9f", "#1f5fbf"
local LABEL_LENGTH = 50

local function x_of(recall) return LEFT + SIDE * recall end
local function y_of(precision) return TOP + SIDE * (1 - precision) end

local function text(x, y, content, attributes)
  return ('<text x="%.1f" y="%.1f" %s>%s</text>'):format(x, y, attributes, content)
end

---@param points report.Point[]
---@param colour string
---@param thickness number
---@return string
local function line(points, colour, thickness)
  local places = {}
  for i, point in ipairs(points) do places[i] = ("%.1f,%.1f"):format(x_of(point.x), y_of(point.y)) end
  return ('<polyline points="%s" fill="none" stroke="%s" stroke-width="%g" stroke-linejoin="round"/>'):format(
    table.concat(places, " "), colour, thickness)
end

local function axes()
  local parts = {}
  for tenth = 0, 10 do
    local value = tenth / 10
    local number = ("%g"):format(value)
    parts[#parts + 1] = line({ { x = value, y = 0 }, { x = value, y = 1 } }, GRID, 1)
      .. line({ { x = 0, y = value }, { x = 1, y = value } }, GRID, 1)
      .. text(x_of(value), y_of(0) + 18, number, 'text-anchor="middle"')
      .. text(LEFT - 8, y_of(value) + 4, number, 'text-anchor="end"')
  end
  return table.concat(parts, "\n")
    .. ('\n<rect x="%d" y="%d" width="%d" height="%d" fill="none" stroke="%s"/>'):format(LEFT, TOP, SIDE, SIDE, FAINT)
    .. text(x_of(0.5), y_of(0) + 42, "Recall", 'text-anchor="middle" font-size="14"')
    .. text(-y_of(0.5), LEFT - 40, "Precision", 'text-anchor="middle" font-size="14" transform="rotate(-90)"')
end

local function levels_of_f()
  local parts = {}
  for tenth, points in ipairs(equal_f) do
    local label = text(x_of(1) + 6, y_of(points[#points].y) + 4, "F=" .. tenth / 10, 'font-size="11" fill="#3d7a51"')
    parts[tenth] = line(points, LEVEL, 1) .. label
  end
  return table.concat(parts, "\n")
end

---@param scores edges.Scores
---@param label string? the title
---@return string svg
return function(scores, label)
  local points = {}
  for _, point in ipairs(scores.curve) do
    -- An empty map has no precision.
    if point.recall > 0 then points[#points + 1] = { x = point.recall, y = point.precision } end
  end
  local title = html.format("%s", html.shorten(label or "Boundary precision and recall", LABEL_LENGTH)).source
  local figures = ("ODS %.3f at threshold %.2f · OIS %.3f · AP %.3f · R50 %.3f"):format(
    scores.ods, scores.threshold, scores.ois, scores.ap, scores.r50)
  local dot = '<circle cx="%.1f" cy="%.1f" r="5" fill="' .. CURVE .. '" stroke="white" stroke-width="1.5"/>'
  return table.concat({
    ('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %d %d" role="img"'):format(
      WIDTH, HEIGHT, WIDTH, HEIGHT) .. (' font-family="sans-serif" font-size="12" fill="%s">'):format(INK),
    ("<title>%s</title>"):format(title),
    ('<rect width="%d" height="%d" fill="white"/>'):format(WIDTH, HEIGHT),
    text(LEFT, TOP - 36, title, 'font-size="15" font-weight="bold"'),
    dot:format(LEFT + 5, TOP - 19) .. text(LEFT + 16, TOP - 15, figures, ('fill="%s"'):format(FAINT)),
    axes(),
    levels_of_f(),
    line(points, CURVE, 2.5),
    dot:format(x_of(scores.recall), y_of(scores.precision)),
    "</svg>\n",
  }, "\n")
end
