-- Pictures as text: two pixels in each character cell, or shades of ASCII where there is no colour.
local image = require "image"
local terminal = require "sys.terminal"
local torch = require "torch"
local with_defaults = require "torch.options"

local DEFAULTS = {
  image = false, width = false, zoom = false, min = false, max = false, nrow = false, padding = 1, legend = false,
}
local SHADES = " .:-=+*#%@"
local ENLARGED = 32 -- a smaller picture grows towards this many pixels

---Each picture as CxHxW, with 1 or 3 channels.
---@param x any
---@param pictures torch.Tensor[]
local function gather(x, pictures)
  if type(x) == "string" then x = image.load(x, 3, "byte") end
  if type(x) == "table" and #x > 0 then
    for _, item in ipairs(x) do gather(item, pictures) end
  elseif not torch.isTensor(x) or x:dim() < 2 or x:dim() > 4 or x:nElement() == 0 then
    local got = torch.isTensor(x) and "size " .. table.concat(x:size(), "x") or "a " .. type(x)
    torch.fail("image.display takes HxW, CxHxW or NxCxHxW, a path, or a list of those, not %s", got)
  elseif x:dim() == 2 or x:dim() == 3 and (x:size(1) == 1 or x:size(1) == 3) then
    pictures[#pictures + 1] = x:dim() == 2 and x:detach():unsqueeze(1) or x:detach()
  else
    for i = 1, x:size(1) do gather(x[i], pictures) end
  end
  return pictures
end

---Floats from 0 to 1. Values that do not fit an image's range, such as normalised ones, are stretched over it.
---@param pictures torch.Tensor[]
---@param given table
local function to_unit_range(pictures, given)
  local least, greatest = math.huge, -math.huge
  for i, picture in ipairs(pictures) do
    local x = picture:dtype() == "byte" and not (given.min or given.max) and picture:float() / 255 or picture:float()
    pictures[i] = torch.where(torch.abs(x):lt(math.huge), x, 0)
    least, greatest = math.min(least, pictures[i]:min()), math.max(greatest, (pictures[i]:max()))
  end
  if least >= 0 and greatest <= 1 then least, greatest = 0, 1 end
  least, greatest = given.min or least, given.max or greatest
  local span = greatest ~= least and greatest - least or 1
  for _, picture in ipairs(pictures) do picture:add(-least):div(span):clamp(0, 1) end
end

---@param pictures torch.Tensor[]
---@param across integer
---@param padding integer
local function tile(pictures, across, padding)
  local height, width = 0, 0
  for _, x in ipairs(pictures) do
    height, width = math.max(height, x:size(2) + padding), math.max(width, x:size(3) + padding)
  end
  local sheet = torch.zeros(3, math.ceil(#pictures / across) * height - padding, across * width - padding)
  for i, x in ipairs(pictures) do
    local rows = sheet:narrow(2, (i - 1) // across * height + 1, x:size(2))
    rows:narrow(3, (i - 1) % across * width + 1, x:size(3)):copy(x:expand(3, x:size(2), x:size(3)))
  end
  return sheet
end

---The nearest of xterm's 256 colours: one of its cube, or of its greys.
local function indexed(r, g, b)
  if math.max(r, g, b) - math.min(r, g, b) < 16 then
    local grey = (r + g + b) // 3
    return "5;" .. (grey < 4 and 16 or grey > 246 and 231 or 232 + math.min((grey - 3) // 10, 23))
  end
  local function level(value) return value < 48 and 0 or value < 115 and 1 or (value - 35) // 40 end
  return "5;" .. 16 + 36 * level(r) + 6 * level(g) + level(b)
end

local function direct(r, g, b) return ("2;%d;%d;%d"):format(r, g, b) end

---@param sheet torch.Tensor
---@param width integer
---@param height integer
---@return integer[][][] # rows of red, green and blue
local function pixels_of(sheet, width, height)
  local scaled = image.scale(sheet, width, height, width > sheet:size(3) and "nearest" or "bilinear")
  return scaled:mul(255):add(0.5):byte():permute(2, 3, 1):totable()
end

local function in_colour(rows)
  local depth = os.getenv "COLORTERM"
  local code, lines = (depth == "truecolor" or depth == "24bit") and direct or indexed, {}
  for y = 1, #rows, 2 do
    local cells = {}
    for x, upper in ipairs(rows[y]) do
      local lower = rows[y + 1] and ";48;" .. code(table.unpack(rows[y + 1][x])) or ""
      cells[x] = ("\27[38;%s%sm▀"):format(code(table.unpack(upper)), lower)
    end
    lines[#lines + 1] = table.concat(cells) .. "\27[0m"
  end
  return lines
end

local function in_shades(rows)
  for y, row in ipairs(rows) do
    for x, pixel in ipairs(row) do
      local shade = (299 * pixel[1] + 587 * pixel[2] + 114 * pixel[3]) * #SHADES // 256000 + 1
      row[x] = SHADES:sub(shade, shade)
    end
    rows[y] = table.concat(row)
  end
  return rows
end

---@param x any
---@param options table?
return function(x, options)
  if type(x) == "table" and x.image then x, options = x.image, x end
  local given = with_defaults("image.display", options, DEFAULTS)
  for name, least in pairs { width = 1, nrow = 1, padding = 0 } do
    local value = given[name]
    given[name] = value and math.tointeger(value)
    if value and (given[name] or -1) < least then
      torch.fail("%s must be a whole number of at least %d, not %s", name, least, value)
    end
  end
  local pictures = gather(x, {})
  to_unit_range(pictures, given)
  local sheet = tile(pictures, math.min(#pictures, given.nrow or math.ceil(math.sqrt(#pictures * 2))), given.padding)

  local height, width = sheet:size(2), sheet:size(3)
  local columns, rows = terminal.size()
  local wanted = given.zoom or math.max(1, ENLARGED // math.max(width, height))
  local zoom = given.width and given.width / width or math.min(wanted, columns / width, 2 * (rows - 2) / height)
  local function scaled(length) return math.max(1, math.floor(length * zoom + 0.5)) end
  local lines = terminal.hasColour(io.stdout) and in_colour(pixels_of(sheet, scaled(width), scaled(height)))
    or in_shades(pixels_of(sheet, scaled(width), scaled(height / 2)))
  lines[#lines + 1] = given.legend and tostring(given.legend) or nil
  print(table.concat(lines, "\n"))
end
