-- Scoring a network: how well its features find each query's person in the gallery.
local dist = require "dist"
local features = require "reid.features"
local pictures = require "reid.pictures"
local score = require "reid.score"

local evaluation = {}

---Scores a network, and logs and records the result. Only outside training does it re-rank.
---@param run train.Run
---@param model reid.Baseline
---@param set reid.Dataset
function evaluation.network(run, model, set)
  local cfg, is_training = run.options.config, run.options.training
  if not is_training then run:open() end
  local query, queries = features.extract(run, model, set.query, "Query")
  local gallery, candidates = query, queries
  if set.gallery ~= set.query then gallery, candidates = features.extract(run, model, set.gallery, "Gallery") end
  local left_out = #set.query - #queries + (set.gallery == set.query and 0 or #set.gallery - #candidates)
  set = setmetatable({ query = queries, gallery = candidates }, { __index = set })
  local ranking = { normalize = cfg.TEST.FEAT_NORM, rerank = cfg.TEST.RE_RANKING and not is_training, exif = cfg.exif }
  if ranking.rerank then run.log:info("Re-ranking %d images", #set.query + #set.gallery) end
  local scores = dist.world:onFirst(score, query, gallery, set.query, set.gallery, ranking)
  run:show(function() return pictures.results(set, query, gallery, scores, ranking) end)

  run.log:info("Validation Results%s", is_training and " - Epoch: " .. run.epoch or "")
  run.log:info("mAP: %.1f%%", scores.mAP)
  for _, rank in ipairs { 1, 5, 10 } do run.log:info("CMC curve, Rank-%-3d:%.1f%%", rank, scores["rank" .. rank]) end
  local line = { mAP = scores.mAP, rank1 = scores.rank1, rank5 = scores.rank5, rank10 = scores.rank10 }
  line.left_out = left_out > 0 and left_out or nil
  run:recordScores(line, "mAP")
end

return evaluation
