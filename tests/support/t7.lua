-- Writes Torch7 files. `t7.object(class, fields)` stands for an object; a tensor keeps its place in its storage.
local torch = require "torch"

local t7 = {}
local Object = {}
local FORMATS = { Byte = "B", Long = "long", Float = "f", Double = "d" }

function t7.object(class, fields) return setmetatable({ class = class, fields = fields }, Object) end

-- `mode` is "binary", "narrow" for longs of 4 bytes, "cuda" for float tensors from a GPU, or "text".
function t7.encode(root, mode)
  local pieces, numbers, storages, count = {}, {}, {}, 0
  local function put(format, ...)
    if format == "long" then format = mode == "narrow" and "i4" or "i8" end
    local is_line = mode == "text" and ... ~= nil
    local as_text = is_line and format ~= "B" and table.concat({ ... }, " ")
    pieces[#pieces + 1] = (as_text or string.pack("<" .. format:rep(select("#", ...)), ...)) .. (is_line and "\n" or "")
  end
  local function put_string(text)
    put("i4", #text)
    put("B", text:byte(1, -1))
  end
  local function begin(tag, value, class)
    local is_new = not numbers[value]
    count, numbers[value] = count + 1, numbers[value] or count + 1
    put("i4", tag)
    put("i4", numbers[value])
    for _, text in ipairs(is_new and class and { "V 1", class } or {}) do put_string(text) end
    return is_new
  end
  local function names_of(tensor)
    local element = tensor:type():match "%.(%a+)Tensor"
    return "torch." .. (mode == "cuda" and element == "Float" and "Cuda" or element), FORMATS[element]
  end
  local function put_storage(elements)
    for _, known in ipairs(storages) do elements = known:isSetTo(elements) and known or elements end
    storages[#storages + 1] = elements
    local prefix, format = names_of(elements)
    if not begin(4, elements, prefix .. "Storage") then return end
    put("long", elements:size(1))
    put(format, table.unpack(elements:totable()))
  end

  local function put_value(value)
    local kind = torch.type(value)
    if kind == "number" or kind == "boolean" then
      put("i4", kind == "number" and 1 or 5)
      put(kind == "number" and "d" or "i4", value == true and 1 or value or 0)
    elseif kind == "string" then
      put("i4", 2)
      put_string(value)
    elseif kind == "function" then
      if not begin(8, value) then return end
      put_string(string.dump(value))
      put_value {}
    elseif kind == "torch.LongStorage" then
      put_storage(torch.LongTensor(value))
    elseif torch.isTensor(value) then
      if not begin(4, value, names_of(value) .. "Tensor") then return end
      put("i4", value:dim())
      put("long", table.unpack(value:size()))
      put("long", table.unpack(value:stride()))
      put("long", value:storageOffset())
      put_storage(value:wholeStorage())
    elseif getmetatable(value) == Object then
      if begin(4, value, value.class) then put_value(value.fields) end
    elseif begin(3, value) then
      put("i4", #torch.keys(value))
      for _, key in ipairs(torch.keys(value)) do
        put_value(key)
        put_value(value[key])
      end
    end
  end
  put_value(root)
  return table.concat(pieces)
end

return t7
