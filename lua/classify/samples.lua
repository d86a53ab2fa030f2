-- Lists of image files with labels. A folder's path is held once, however many files it has.
local data = require "data"

local samples = {}

---@class classify.Samples
---@field rows data.List of `prefix`, a row of `prefixes`; `name`; and `label`
---@field prefixes data.List of `path`

---@param fill fun(add: fun(prefix: string, name: string, label: integer))
---@return classify.Samples
function samples.gather(fill)
  local prefixes = {}
  local rows = data.gatherList({ "prefix", "name", "label" }, function(add_row)
    fill(function(prefix, name, label)
      if prefix ~= prefixes[#prefixes] then prefixes[#prefixes + 1] = prefix end
      add_row(#prefixes, name, label)
    end)
  end)
  return { rows = rows, prefixes = data.List { path = prefixes } }
end

---@param set classify.Samples
---@param row table
---@return string
function samples.path(set, row) return set.prefixes[row.prefix].path .. row.name end

---@param set classify.Samples
---@return train.FilesOf
function samples.files(set)
  return function(number) return { samples.path(set, set.rows[number]) } end
end

---@param classes string[]
---@return table<string, integer>
function samples.labelsByName(classes)
  local by_name = {}
  for label, name in ipairs(classes) do by_name[name] = by_name[name] or label end
  return by_name
end

---A loader's transform of `set.rows`.
---@param set classify.Samples
---@param load fun(path: string): torch.Tensor
---@return fun(row: table): torch.Tensor, integer
function samples.transform(set, load)
  return function(row) return load(samples.path(set, row)), row.label end
end

return samples
