-- BSDS500's ground truth: a cell array with a struct for each annotator, whose field Boundaries is a binary map.
local matfile = require "matfile"
local mistake = require "nnlua.mistake"
local torch = require "torch"

local truth = {}

---@param path string a MAT-file
---@return torch.Tensor boundaries K×H×W bytes for K annotators: 1 on a boundary, and 0 elsewhere
function truth.load(path)
  local annotators = matfile.variable(path, "groundTruth").entries or {}
  if #annotators == 0 then mistake.raise("groundTruth in %s is not a cell array of annotations", path) end
  local boundaries
  for k, annotator in ipairs(annotators) do
    local map = matfile.matrix(annotator.fields and annotator.fields.Boundaries)
      or mistake.raise("annotation %d in %s has no matrix named Boundaries", k, path)
    boundaries = boundaries or torch.empty("byte", #annotators, map:size(1), map:size(2))
    if map:size(1) ~= boundaries:size(2) or map:size(2) ~= boundaries:size(3) then
      mistake.raise("annotation %d in %s is %dx%d, but the first is %dx%d", k, path, map:size(2), map:size(1),
        boundaries:size(3), boundaries:size(2))
    end
    boundaries[k]:copy(map:ne(0))
  end
  return boundaries
end

---@param path string
---@param boundaries torch.Tensor K×H×W, not 0 on a boundary
function truth.save(path, boundaries)
  local annotators = {}
  for k = 1, boundaries:size(1) do annotators[k] = { Boundaries = boundaries[k]:ne(0) } end
  matfile.save(path, "groundTruth", annotators)
end

return truth
