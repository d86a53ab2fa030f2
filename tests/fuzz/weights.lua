-- What the targets for files of tensors share.
local files = require "torch.files"
local foreign = require "train.foreign"
local sys = require "sys"
local torch = require "torch"

local weights = {}

local RECORDED = require("tests.support.program").home .. "/tests/oracle/weights/"

-- The recorded files whose names match.
function weights.recorded(pattern)
  local contents = {}
  for _, name in ipairs(sys.list(RECORDED)) do
    contents[#contents + 1] = name:find(pattern) and sys.read(RECORDED .. name) or nil
  end
  return contents
end

function weights.state()
  return {
    ["conv.weight"] = torch.randn(2, 1, 2), ["bn.bias"] = torch.randn(2):half(), steps = torch.tensor(3, "long"),
    mask = torch.ByteTensor { 1, 0 }, none = torch.empty("double", 0, 3),
  }
end

-- Reads both ends of each tensor, so that the sanitizers see one that lies outside its storage.
local function touch(root)
  local queue, seen = { root }, {}
  for _, value in ipairs(queue) do
    if torch.isTensor(value) and value:nElement() > 0 then
      local first, last = value, value
      for _ = 1, value:dim() - 1 do first, last = first[1], last[last:size(1)] end
      if value:dim() > 0 then assert(first[1] and last[last:size(1)]) end
    elseif type(value) == "table" and not seen[value] then
      seen[value] = true
      for _, item in next, value do queue[#queue + 1] = item or nil end
    end
  end
end

-- Loads a file and finds the model in it, as --weights does.
function weights.read(path)
  local value, _, format = files.read(path)
  touch { value }
  touch((foreign.split(value, format, path)))
  return format
end

return weights
