-- Nested tensors and plain data as JSON, exactly. JSON's own numbers and strings cannot hold every Lua value, so a
-- scalar is a string that starts with its kind: "i:12", "f:0.5", "s:text", "x:ff00" (bytes that are not UTF-8),
-- "b:true" or "t:NAME" (a tensor, stored elsewhere under that name). A table is an array, or an object with such keys.
local Sizes = require "torch.sizes"
local json = require "sys.json"
local limits = require "sys.limits"
local stored = require "torch.stored"
local torch = require "torch"

local tree = {}

local FLOATS = { inf = math.huge, ["-inf"] = -math.huge, nan = 0 / 0 }
local BOOLEANS = { ["true"] = true, ["false"] = false }

---@param value any
---@return string? nil unless it is a number, string or boolean
local function encode_scalar(value)
  if type(value) == "boolean" then return "b:" .. tostring(value) end
  if math.type(value) == "integer" then return "i:" .. value end
  if math.type(value) == "float" then
    if value - value == 0 then return "f:" .. json.number(value) end
    return value ~= value and "f:nan" or value > 0 and "f:inf" or "f:-inf"
  end
  if type(value) ~= "string" then return nil end
  if utf8.len(value) then return "s:" .. value end
  return "x:" .. value:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end)
end

---@param value any
---@param store fun(tensor: torch.Tensor, place: string): string
---@param place string[] the keys that lead to `value`
---@return any
local function encode(value, store, place)
  local function refuse(what)
    error(("cannot save %s%s"):format(what, #place > 0 and " at " .. table.concat(place, ".") or ""), 0)
  end
  if torch.isTensor(value) then return "t:" .. store(value, table.concat(place, ".")) end
  if type(value) ~= "table" then return encode_scalar(value) or refuse("a " .. type(value)) end
  if #place == limits.nesting then
    error(("cannot save a table that holds itself or is nested deeper than the limit of %d"):format(#place), 0)
  end
  if (getmetatable(value) or Sizes) ~= Sizes then
    refuse("an object, only tensors and plain data such as its state()")
  end

  local keys, tags = {}, {}
  for key in pairs(value) do
    keys[#keys + 1], tags[key] = key, encode_scalar(key) or refuse("a key that is a " .. type(key))
  end
  table.sort(keys, function(a, b) return tags[a] < tags[b] end)
  local node, is_array = {}, json.isArray(value)
  for _, key in ipairs(keys) do
    place[#place + 1] = tags[key]:sub(3)
    node[is_array and key or tags[key]] = encode(value[key], store, place)
    place[#place] = nil
  end
  return node
end

---@param value any
---@param store fun(tensor: torch.Tensor, place: string): string keeps a tensor and returns the name it is kept under
---@return string
function tree.encode(value, store) return json.encode(encode(value, store, {})) end

---Encodes a file's description, which is plain data.
---@param about any
---@return string
function tree.describe(about)
  return tree.encode(about, function() error("cannot save a tensor in a file's description", 0) end)
end

---@type table<string, fun(text: string): any>
local SCALARS = {
  b = function(text) return BOOLEANS[text] end,
  i = function(text) return math.tointeger(tonumber(text)) end,
  f = function(text) return FLOATS[text] or tonumber(text) end,
  s = function(text) return text end,
  x = function(text) return (text:gsub("%x%x", function(hex) return string.char(tonumber(hex, 16)) end)) end,
}

---@param node any
---@param tensors table<string, torch.Tensor|false>
---@param depth integer
---@return any value nil if it is malformed
---@return boolean? too_deep
local function decode(node, tensors, depth)
  if type(node) == "string" then
    local kind, text = node:match("^(.):(.*)$")
    if kind == "t" then return tensors[text] end
    return SCALARS[kind] and SCALARS[kind](text)
  end
  if type(node) ~= "table" then return nil end
  if depth > limits.nesting then return nil, true end
  local value = {}
  for key, child in pairs(node) do
    if type(key) == "string" then key = decode(key, {}, depth) end
    local item, too_deep = decode(child, tensors, depth + 1)
    if key == nil or key ~= key or item == nil then return nil, too_deep end
    value[key] = item
  end
  return value
end

---@param text string
---@param tensors table<string, torch.Tensor|false>
---@param fail torch.Fail? is told what is wrong with the text
---@return any
function tree.decode(text, tensors, fail)
  local parsed, reason = json.decode(text)
  local value, too_deep = decode(parsed, tensors, 1)
  if value ~= nil then return value end
  too_deep = too_deep or (reason or ""):find("nested") ~= nil
  return (fail or torch.fail)("%s", too_deep and stored.TOO_DEEP or "its metadata is damaged")
end

return tree
