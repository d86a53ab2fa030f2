-- Scores re-identification features by Market-1501's protocol.
local mistake = require "nnlua.mistake"
local torch = require "torch"
local vision = require "vision.core"

---@class reid.Scores in percent
---@field mAP number
---@field rank1 number
---@field rank5 number
---@field rank10 number
---@field cmc number[] for ranks 1 to 50, or to the size of the gallery

local function check(split, features, list)
  if not torch.isTensor(features) or features:dim() ~= 2 or features:size(1) ~= #list then
    local got = torch.isTensor(features) and table.concat(features:size(), "x") or type(features)
    error(("expected a row of features for each of the %d %s images, got %s"):format(#list, split, got), 3)
  end
  if #list == 0 then mistake.raise("cannot score: there are no %s images", split) end
end

---@param query torch.Tensor a row of features for each query image
---@param gallery torch.Tensor likewise
---@param query_list data.List with the columns id and camera
---@param gallery_list data.List likewise
---@param options {normalize: boolean?, rerank: boolean?}? scale features to unit length; re-rank by k-reciprocal sets
---@return reid.Scores
return function(query, gallery, query_list, gallery_list, options)
  options = options or {}
  check("query", query, query_list)
  check("gallery", gallery, gallery_list)
  if query:size(2) ~= gallery:size(2) then
    error(("query features have %d elements and gallery features %d"):format(query:size(2), gallery:size(2)), 2)
  end

  local mAP, cmc = vision.scoreRanking(
    query, query_list:column("id"), query_list:column("camera"),
    gallery, gallery_list:column("id"), gallery_list:column("camera"),
    options.normalize, options.rerank)
  if not mAP then mistake.raise("cannot score: %s", cmc) end

  for rank, share in ipairs(cmc) do cmc[rank] = 100 * share end
  local function within(rank) return cmc[math.min(rank, #cmc)] end
  return { mAP = 100 * mAP, rank1 = within(1), rank5 = within(5), rank10 = within(10), cmc = cmc }
end
