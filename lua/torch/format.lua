-- A tensor as text: aligned matrices, with the middle of long dimensions left out.

local EDGE, MOST_SHOWN_WHOLE = 3, 1000
local GAP = 0 -- among indices, stands for those left out

---@param size integer
---@param abridged boolean
---@return integer[]
local function shown_indices(size, abridged)
  local indices = {}
  if abridged and size > 2 * EDGE then
    for i = 1, EDGE do
      indices[i], indices[EDGE + 1 + i] = i, size - EDGE + i
    end
    indices[EDGE + 1] = GAP
  end
  for i = 1, #indices == 0 and size or 0 do
    indices[i] = i
  end
  return indices
end

---Lists the lines to show: each a string, or a row of numbers in which a gap is `false`.
---@param x torch.Tensor
---@param prefix integer[] the indices that led to `x`
---@param abridged boolean
---@param lines (string|table)[]
local function collect(x, prefix, abridged, lines)
  if x:dim() == 2 and #prefix > 0 then lines[#lines + 1] = ("(%s,.,.) ="):format(table.concat(prefix, ",")) end
  local row = {}
  for _, i in ipairs(shown_indices(x:size(1), abridged)) do
    if x:dim() == 1 then
      row[#row + 1] = i ~= GAP and x[i]
    elseif i == GAP then
      lines[#lines + 1] = " ..."
    else
      prefix[#prefix + 1] = i
      collect(x[i], prefix, abridged, lines)
      prefix[#prefix] = nil
    end
  end
  if x:dim() == 1 then lines[#lines + 1] = row end
  return lines
end

---One format for all: whole numbers, four decimals, or scientific where those would hide digits.
---@param rows table[]
---@return string
local function choose_format(rows)
  local whole, smallest, largest = true, math.huge, 0
  for _, row in ipairs(rows) do
    for _, value in ipairs(row) do
      if math.type(value) == "integer" then return "%d" end
      local size = value and math.abs(value) or 0
      if size > 0 and size < math.huge then
        whole, smallest, largest = whole and size % 1 == 0, math.min(smallest, size), math.max(largest, size)
      end
    end
  end
  if largest >= 1e8 or (largest < 1e-2 and smallest < 1e-4) then return "%.4e" end
  return whole and "%.0f" or "%.4f"
end

---Replaces the numbers by their text, and returns the widest's length.
---@param rows table[]
---@return integer
local function spell(rows)
  local format, width = choose_format(rows), 0
  for _, row in ipairs(rows) do
    for i, value in ipairs(row) do
      row[i] = not value and "..." or value ~= value and "nan" or format:format(value)
      width = math.max(width, #row[i])
    end
  end
  return width
end

---@param x torch.Tensor
---@return string
return function(x)
  local size = x:dim() > 0 and "of size " .. table.concat(x:size(), "x") or "scalar"
  local values = x:dim() > 0 and x:detach() or x:detach():view(1)
  local lines, rows = x:nElement() > 0 and collect(values, {}, x:nElement() > MOST_SHOWN_WHOLE, {}) or {}, {}
  for _, line in ipairs(lines) do
    rows[#rows + 1] = type(line) == "table" and line or nil
  end
  local cell = "%" .. spell(rows) + 1 .. "s"
  for n, line in ipairs(lines) do
    if type(line) == "table" then
      for i, text in ipairs(line) do
        line[i] = cell:format(text)
      end
      lines[n] = table.concat(line, " ")
    end
  end
  lines[#lines + 1] = ("[%s %s]"):format(x:type(), size)
  return table.concat(lines, "\n")
end
