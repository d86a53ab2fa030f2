---@meta vision.core
-- What src/vision gives each task's scorer.

local core = {}

---Ranks the gallery for each query, as src/vision/ranking.h describes. Features are matrices with a row for each image.
---@param query torch.Tensor
---@param query_ids torch.Tensor
---@param query_cams torch.Tensor
---@param gallery torch.Tensor
---@param gallery_ids torch.Tensor
---@param gallery_cams torch.Tensor
---@param normalize boolean?
---@param rerank boolean?
---@return number? mAP a fraction, or nil if these images cannot be scored
---@return any cmc an array of fractions, or the reason
function core.scoreRanking(query, query_ids, query_cams, gallery, gallery_ids, gallery_cams, normalize, rerank) end

return core
