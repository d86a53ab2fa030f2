-- Plain data: nil, booleans, numbers, strings, tensors, and tables of those.
local order = require "torch.order"
local torch = require "torch"
local tree = require "torch.tree"

local plain = {}

---@param value any
---@return string text
---@return torch.Tensor ...
function plain.encode(value)
  if value == nil then return "" end
  local tensors = {}
  local encoded, text = pcall(tree.encode, value, function(tensor)
    tensors[#tensors + 1] = tensor
    return tostring(#tensors)
  end)
  if not encoded then torch.fail((tostring(text):gsub("^cannot save", "cannot send"))) end
  return text, table.unpack(tensors)
end

---@param message dist.Message
---@return any
function plain.decode(message)
  if message.text == "" then return nil end
  local tensors = {}
  for place, tensor in ipairs(message) do tensors[tostring(place)] = tensor end
  return tree.decode(message.text, tensors)
end

---The keys that any of the tables has, in an order that is the same on every rank.
---@param ... table
---@return any[]
function plain.keys(...)
  local seen = {}
  for _, items in ipairs { ... } do
    for key in pairs(items) do seen[key] = true end
  end
  return order.keys(seen)
end

---The name of the value under `key` of the table called `place`, such as "solver.steps[2]".
---@param place string
---@param key any
---@return string
function plain.place(place, key)
  if type(key) ~= "string" then return ("%s[%s]"):format(place, key) end
  return place == "" and key or place .. "." .. key
end

return plain
