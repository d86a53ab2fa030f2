-- Values as the REPL prints them.
local terminal = require "sys.terminal"

local STYLES = { string = "green", number = "cyan", boolean = "yellow", ["nil"] = "faint", ["function"] = "magenta" }
local WIDTH, MAX_ENTRIES, MAX_DEPTH = 80, 100, 5

local function has_own_text(value)
  local class = debug.getmetatable(value)
  return type(value) ~= "table" or class and class.__tostring
end

local function quoted(text) return (("%q"):format(text):gsub("\\\n", "\\n")) end

local function tensor_summary(value)
  local torch = package.loaded.torch -- there are no tensors until it is loaded
  if not (torch and torch.isTensor(value)) then return nil end
  if value:dim() == 0 then return torch.type(value) .. " of no dimensions" end
  return ("%s of size %s"):format(torch.type(value), table.concat(value:size(), "x"))
end

local function key_before(a, b)
  if type(a) ~= type(b) then return type(a) < type(b) end
  if type(a) == "number" or type(a) == "string" then return a < b end
  return ("%p%s"):format(a, a == true) < ("%p%s"):format(b, b == true)
end

-- The keys 1 to `length` that make up the array, then the others in order.
local function sorted_keys(value)
  local length, others = 0, {}
  while rawget(value, length + 1) ~= nil do length = length + 1 end
  for key in next, value do
    if math.type(key) ~= "integer" or key < 1 or key > length then others[#others + 1] = key end
  end
  table.sort(others, key_before)
  local keys = {}
  for i = 1, length do keys[i] = i end
  return table.move(others, 1, #others, length + 1, keys), length
end

local function enclose(entries, depth)
  local line = table.concat(entries, ", ")
  if terminal.width(line) + 2 * depth + 2 <= WIDTH and not line:find("\n") then return "{" .. line .. "}" end
  return "{\n  " .. table.concat(entries, ",\n"):gsub("\n", "\n  ") .. "\n}"
end

local function styled(value, text, paint) return STYLES[type(value)] and paint(STYLES[type(value)], text) or text end

-- A module inside a table would fill the screen with its tree.
local function first_line(text) return (text:gsub("\n.*", " ...")) end

-- `open` holds the tables that contain `value`, of which there are `depth`.
local function describe(value, open, depth, paint)
  if type(value) == "string" then return styled(value, quoted(value), paint) end
  if has_own_text(value) then return tensor_summary(value) or styled(value, first_line(tostring(value)), paint) end
  if open[value] then return "<cycle>" end
  if depth == MAX_DEPTH then return "{...}" end

  open[value] = true
  local entries, keys, length = {}, sorted_keys(value)
  for i = 1, math.min(#keys, MAX_ENTRIES) do
    local key = keys[i]
    entries[i] = describe(rawget(value, key), open, depth + 1, paint)
    if i > length then
      local is_name = type(key) == "string" and key:match("^[%a_][%w_]*$")
      entries[i] = (is_name and key or "[" .. describe(key, open, depth + 1, paint) .. "]") .. " = " .. entries[i]
    end
  end
  if #keys > MAX_ENTRIES then entries[#entries + 1] = ("... %d more"):format(#keys - MAX_ENTRIES) end
  open[value] = nil
  return enclose(entries, depth)
end

---A table's contents, with the tensors in it as type and size; `tostring` of anything else.
---@param value any
---@param paint sys.Paint?
---@return string
return function(value, paint)
  paint = paint or terminal.plain
  if type(value) == "string" then return value end
  return has_own_text(value) and styled(value, tostring(value), paint) or describe(value, {}, 0, paint)
end
