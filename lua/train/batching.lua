-- How many samples make an update, and how they are divided over ranks and accumulated batches.
local counted = require "sys.counted"
local data = require "data"
local dist = require "dist"
local mistake = require "nnlua.mistake"
local shares = require "data.shares"

---@class train.Batching
---@field size integer samples in an update, over all ranks
---@field division data.Division
---@field listed integer? samples in the training data
local Batching = {}
Batching.__index = Batching

---This rank's shares of a sampler whose batches have `size` samples.
---@param sampler data.Sampler
---@return data.Sampler
function Batching:sampler(sampler) return data.ShareSampler(sampler, self.division) end

---This rank's shares of one whole update.
---@return data.Share[]
function Batching:shares() return shares.of(self.size, self.division) end

---How many updates a loader's epoch makes.
---@param loader data.Source
---@return integer
function Batching:updates(loader) return #loader // self.division.parts end

---For the first rank's log: its last batch is the largest of all.
---@return string
function Batching:describe()
  local division, pieces = self.division, self:shares()
  local most, ranks, parts = pieces[#pieces].own, division.ranks, division.parts
  return ("%s in an update: %s x %s of %s%d"):format(counted(self.size, "sample"),
    counted(ranks, "rank"), counted(parts, "batch", "batches"),
    most * ranks * parts > self.size and "up to " or "", most)
end

---Settles between a global batch and a count to accumulate, either of which may have come with a checkpoint. A run that
---resumes on another number of ranks keeps its global batch, unless one of these settings is changed.
---@param options train.Options
---@param batch_key string
local function settle_global_batch(options, batch_key)
  local cfg, given, resumed = options.config, options.given, options.checkpoint
  if (given.accumulate or 1) > 1 and (given.global_batch or 0) > 0 then
    mistake.raise("--global-batch works out how many batches to accumulate; give it or --accumulate, not both")
  end
  if not resumed then return end
  local function changed(key) return given[key] and given[key] ~= resumed.about.settings[key] end
  if changed "accumulate" and not changed "global_batch" then
    cfg.global_batch = 0
  elseif resumed.state.run.ranks ~= dist.world:size() and not (changed(batch_key) or changed "global_batch") then
    cfg.global_batch = resumed.state.run.global_batch
  end
  if cfg.global_batch > 0 then cfg.accumulate = 1 end
end

---@param options train.Options
---@param grain data.Grain what one rank's batch must be, for its statistics and mining to work alone
---@return train.Batching
return function(options, grain)
  local cfg, ranks = options.config, dist.world:size()
  local batch_key = options.recipe.aliases.batch_size or "batch_size"
  settle_global_batch(options, batch_key)

  local most = options:setting "batch_size"
  most = math.max(1, most // grain.unit) * grain.unit
  local size, parts = most * ranks * cfg.accumulate, cfg.accumulate
  if cfg.global_batch > 0 then size, parts = cfg.global_batch, -(-cfg.global_batch // (most * ranks)) end
  if size % grain.unit ~= 0 then mistake.raise("--global-batch %d must be a multiple of %d", size, grain.unit) end

  local share = cfg.sync_bn and { unit = 1, least = 1 } or grain
  if size // parts < math.max(grain.least, share.least * ranks) then
    local problem = "a global batch of %d is too small for %s with batches of %d or more; %sraise --global-batch"
    local remedy = ranks == 1 and "" or cfg.sync_bn and "use fewer ranks, or " or "use fewer ranks or --sync-bn, or "
    mistake.raise(problem, size, counted(ranks, "rank"), math.max(share.least, grain.least // ranks), remedy)
  end
  local division = { rank = dist.world:rank(), ranks = ranks, parts = parts, part = grain, share = share }
  return setmetatable({ size = size, division = division }, Batching)
end
