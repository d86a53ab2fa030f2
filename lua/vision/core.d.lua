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

---@param keypoints any x, y, v, x, y, v and so on
---@return string? points the number, x and y of each with v above 0, as string.pack's "I4dd"
---@return string? reason
function core.packPoints(keypoints) end

---@param coordinates any x, y, x, y and so on
---@return string? polygon
---@return string? reason
function core.packPolygon(coordinates) end

---@param counts any a list of run lengths, or their compressed string
---@return string? runs
---@return any pixels their sum, or the reason
function core.packRuns(counts) end

---@param mask torch.Tensor H×W bytes, 0 and 1
---@param polygon string
---@param value boolean
function core.paintPolygon(mask, polygon, value) end

---@param mask torch.Tensor H×W bytes, 0 and 1
---@param runs string
---@param value boolean
function core.paintRuns(mask, runs, value) end

---@param skeleton pose.Skeleton
---@param joints torch.Tensor? people×joints×3
---@param width integer the input's
---@param height integer
---@param stride integer
---@param sigma number of a heatmap's peaks
---@param reach number half a limb's width
---@return torch.Tensor affinities
---@return torch.Tensor heatmaps
function core.poseTargets(skeleton, joints, width, height, stride, sigma, reach) end

---@param ignored torch.Tensor H×W bytes
---@param stride integer
---@return torch.Tensor weight the share of the pixels around each cell's centre that are 0
function core.poseWeights(ignored, stride) end

---@param skeleton pose.Skeleton
---@param settings pose.MapSettings
---@param width integer of the frame that the maps are resized to
---@param height integer
---@param ... torch.Tensor affinities and heatmaps, for each scale
---@return torch.Tensor people a row for each: the score, then each joint's x, y and visibility
function core.findPeople(skeleton, settings, width, height, ...) end

---@param map torch.Tensor H×W, from 0 to 1
---@return torch.Tensor bytes from 0 to 255
function core.suppress(map) end

---@param map torch.Tensor H×W bytes, of which any but 0 is set
---@return torch.Tensor bytes 0 and 1
function core.thin(map) end

---@param map torch.Tensor H×W: bytes, or any other type from 0 to 1
---@param truth torch.Tensor K×H×W bytes
---@param thresholds integer from 1 to 1000
---@param max_distance number a fraction of the diagonal
---@return torch.Tensor? counts a row for each threshold: true pixels matched and all, predicted ones matched and all
---@return string? reason
function core.countBoundaries(map, truth, thresholds, max_distance) end

---The last two results have rows of threshold, recall, precision and F.
---@param counts torch.Tensor images×thresholds×4
---@return table scores the numbers of an edges.Scores
---@return torch.Tensor curve the dataset at each threshold
---@return torch.Tensor best each image at its best threshold
function core.measureBoundaries(counts) end

return core
