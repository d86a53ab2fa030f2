-- A line chart in SVG. Places are percentages, so it fills any width while its lettering keeps its size.
local html = require "report.html"
local json = require "sys.json"

local LOGARITHMIC_FROM = 100 -- the ratio of the first value to the lowest
local MOST_DOTS, TINY = 40, 1e-200

---@class report.Point
---@field x number
---@field y number
---@field low number? the extremes of what `y` is the mean of
---@field high number?
---@field note string? said of it when it is pointed at

---@class report.Line
---@field name string
---@field points report.Point[] at least one
---@field value number? for the legend; by default the last point's

---@class report.Chart
---@field title string
---@field lines report.Line[]
---@field across string what x is
---@field x number[]? the least and the greatest; by default those of the points
---@field y number[]?
---@field guides report.Point[][]? faint lines behind the others
---@field mark report.Point? one to stand out
---@field square boolean?
---@field falls boolean? like a loss: y becomes logarithmic once the first line has fallen far

---@class report.Axis
---@field ticks number[]
---@field place fun(value: number): number from 0 to 100

---@param low number
---@param high number
---@param exact boolean whether it must end at these, and not at the next ticks
---@return report.Axis
local function linear_axis(low, high, exact)
  if high - low <= 1e-9 * math.abs(high) + TINY then
    local margin = math.abs(high) < 10 * TINY and 1 or math.abs(high) / 10
    low, high = low == 0 and 0 or low - margin, high + margin
  end
  local rough = (high - low) / 5
  local unit = 10 ^ math.floor(math.log(rough, 10))
  local gap = unit * (rough / unit > 5.001 and 10 or rough / unit > 2.001 and 5 or rough / unit > 1.001 and 2 or 1)
  if not exact then low, high = math.floor(low / gap + 1e-6) * gap, math.ceil(high / gap - 1e-6) * gap end
  local ticks = {}
  for tick = math.ceil(low / gap - 1e-6), math.floor(high / gap + 1e-6) do ticks[#ticks + 1] = tick * gap end
  return { ticks = ticks, place = function(value) return 100 * (value - low) / (high - low) end }
end

---@param low number above 0
---@param high number
---@return report.Axis
local function logarithmic_axis(low, high)
  local first, last, ticks = math.floor(math.log(low, 10)), math.ceil(math.log(high, 10)), {}
  for power = first, last, (last - first) // 6 + 1 do ticks[#ticks + 1] = 10.0 ^ power end
  local function place(value) return 100 * (math.log(math.max(value, low / 100), 10) - first) / (last - first) end
  return { ticks = ticks, place = place }
end

---@param lines report.Line[]
---@param field "x"|"y"
---@return number low
---@return number high
local function extent(lines, field)
  local low, high = math.huge, -math.huge
  for _, line in ipairs(lines) do
    for _, point in ipairs(line.points) do low, high = math.min(low, point[field]), math.max(high, point[field]) end
  end
  return low, high
end

---@param chart report.Chart
---@return report.Axis across
---@return report.Axis up
local function axes_of(chart)
  local left, right = table.unpack(chart.x or { extent(chart.lines, "x") })
  local across = linear_axis(left, right, true)
  if chart.y then return across, linear_axis(chart.y[1], chart.y[2], true) end
  local low, high = extent(chart.lines, "y")
  local falls_far = chart.falls and low > TINY and chart.lines[1].points[1].y > LOGARITHMIC_FROM * low
  return across, falls_far and logarithmic_axis(low, high) or linear_axis(low, high, false)
end

---@param value number
---@return string
local function tick_label(value)
  if math.abs(value) >= 1e9 or math.abs(value) < 1e4 then
    return value ~= 0 and math.abs(value) < 1e-3 and ("%.1e"):format(value):gsub("%.0e", "e"):gsub("%-0", "-")
      or html.number(value)
  end
  return math.abs(value) < 1e6 and html.number(value / 1e3) .. "k" or html.number(value / 1e6) .. "M"
end

---@param across report.Axis
---@param up report.Axis
---@return report.Markup[]
local function grid(across, up)
  local parts = {}
  for _, tick in ipairs(up.ticks) do
    local y = 100 - up.place(tick)
    parts[#parts + 1] = html.format('<line x2="100%%" y1="%.1f%%" y2="%.1f%%"/>'
      .. '<text class="up" x="-6" y="%.1f%%" dy="4">%s</text>', y, y, y, tick_label(tick))
  end
  for _, tick in ipairs(across.ticks) do
    local x = across.place(tick)
    parts[#parts + 1] = html.format('<text x="%.1f%%" y="100%%" dy="16">%s</text>', x, tick_label(tick))
  end
  return parts
end

---@param chart report.Chart
---@return report.Markup
return function(chart)
  local across, up = axes_of(chart)
  local function path(points, field, backwards)
    local places = {}
    for i, point in ipairs(points) do
      local y = math.max(0, math.min(100, 100 - up.place(point[field] or point.y)))
      places[backwards and #points + 1 - i or i] = ("%.1f,%.1f"):format(across.place(point.x), y)
    end
    return table.concat(places, " ")
  end
  local function dot(point, number, radius)
    local x, y = across.place(point.x), 100 - up.place(point.y)
    return html.format('<circle class="c%d" cx="%.1f%%" cy="%.1f%%" r="%g"/>', number % 6, x, y, radius)
  end

  local curves, dots, legend = {}, { chart.mark and dot(chart.mark, 1, 5) }, {}
  for i, guide in ipairs(chart.guides or {}) do
    curves[i] = html.format('<polyline class="guide" points="%s"/>', path(guide, "y"))
  end
  for number, line in ipairs(chart.lines) do
    local points, readings = line.points, {}
    curves[#curves + 1] = html.format('<g class="c%d"><polygon points="%s %s"/><polyline points="%s"/></g>', number % 6,
      path(points, "low"), path(points, "high", true), path(points, "y"))
    for i, point in ipairs(points) do
      local place = ("%s %s%s"):format(chart.across, html.number(point.x), point.note and ", " .. point.note or "")
      readings[i] = { math.floor(10 * across.place(point.x) + 0.5), place, html.number(point.y) }
      dots[#dots + 1] = #points <= MOST_DOTS and dot(point, number, 2.5) or nil
    end
    legend[number] = html.format('<span class="c%d" data-readings="%s">%s <b>%s</b></span>', number % 6,
      json.encode(readings), line.name, html.number(line.value or points[#points].y))
  end
  return html.format('<figure class="chart%s"><figcaption><h3>%s</h3>%s</figcaption><div class="plot">'
    .. '<svg role="img" aria-label="%s">%s<svg viewBox="0 0 100 100" preserveAspectRatio="none">%s</svg>%s'
    .. '<line class="cursor" y2="100%%"/></svg></div><p class="across">%s</p></figure>\n',
    chart.square and " square" or "", chart.title, legend, chart.title, grid(across, up), curves, dots, chart.across)
end
