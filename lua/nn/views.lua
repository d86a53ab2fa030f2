-- Parameters that view another's elements, as after `decoder.weight = encoder.weight:t()`. Whatever moves or copies
-- parameters finds these first, and afterwards makes each view its owner again.
local core = require "nn.core"
local strided = require("sys.core").strided
local torch = require "torch"

local views = {}

---@alias nn.TieLayout {offset: integer, sizes: integer[], strides: integer[]}
---@alias nn.Tie {owner: torch.Tensor, layout: nn.TieLayout}

---Where a tensor lies in its storage.
---@param tensor torch.Tensor
---@param place integer in the list
local function extent_of(tensor, place)
  local first, sizes, strides = tensor:storageOffset(), {}, {}
  local last = first
  for dim = 1, tensor:dim() do
    sizes[dim], strides[dim] = tensor:size(dim), tensor:stride(dim)
    last = last + (sizes[dim] - 1) * strides[dim]
  end
  return {
    tensor = tensor, place = place, first = first, last = last, sizes = sizes, strides = strides,
    dense = tensor:isContiguous(),
  }
end

local function owners_first(a, b)
  if a.dense ~= b.dense then return a.dense end
  if a.last - a.first ~= b.last - b.first then return a.last - a.first > b.last - b.first end
  return a.place < b.place
end

---@param parameters torch.Tensor[] of one storage
---@param ties table<torch.Tensor, nn.Tie>
local function add_ties(parameters, ties)
  local extents = {}
  for place, parameter in ipairs(parameters) do extents[place] = extent_of(parameter, place) end
  table.sort(extents, owners_first)
  for place, part in ipairs(extents) do
    for earlier = 1, place - 1 do
      local whole = extents[earlier]
      if whole.dense and whole.first <= part.first and part.last <= whole.last then
        local layout = { offset = part.first - whole.first, sizes = part.sizes, strides = part.strides }
        ties[part.tensor] = { owner = whole.tensor, layout = layout }
        break
      end
    end
  end
end

---The parameters that lie within another, contiguous one of the list. No owner is itself among them.
---@param parameters torch.Tensor[] each once
---@return table<torch.Tensor, nn.Tie>
function views.find(parameters)
  local by_storage, ties = {}, {}
  for _, parameter in ipairs(parameters) do
    if parameter:nElement() > 0 then
      local storage = core.storageIdentity(parameter)
      by_storage[storage] = by_storage[storage] or {}
      table.insert(by_storage[storage], parameter)
    end
  end
  for _, group in pairs(by_storage) do
    if #group > 1 then add_ties(group, ties) end
  end
  return ties
end

---@param owner torch.Tensor contiguous
---@param layout nn.TieLayout
---@return torch.Tensor
function views.over(owner, layout)
  return strided(owner:wholeStorage(), owner:storageOffset() - 1 + layout.offset, layout.sizes, layout.strides)
    or torch.fail "a tied parameter reaches outside the one that it views"
end

return views
