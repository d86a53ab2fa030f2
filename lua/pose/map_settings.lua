-- The settings of augmentation, targets and decoding, under the original's names.
local mistake = require "nnlua.mistake"

local map_settings = {}

---@class pose.MapSettings
map_settings.defaults = {
  insize = 368, heatmap_sigma = 7.0, paf_sigma = 8.0,
  augment = true, min_box_size = 64.0, max_box_size = 512.0, min_scale = 0.5, max_scale = 2.0,
  max_rotate_degree = 40.0, center_perterb_max = 40.0,
  bgr = true, mean = 0.5, std = 1.0,
  inference_img_size = 368, multi_scale = false, inference_scales = { 0.5, 1, 1.5, 2 },
  gaussian_sigma = 2.5, heatmap_peak_thresh = 0.05,
  n_integ_points = 10, n_integ_points_thresh = 8, inner_product_thresh = 0.05,
  limb_length_ratio = 1.0, length_penalty_value = 1.0, n_subset_limbs_thresh = 3, subset_score_thresh = 0.2,
}

-- Each key's least and greatest value.
local RANGES = {
  { "insize", 8, 8192, whole = true }, { "inference_img_size", 8, 8192, whole = true },
  { "heatmap_sigma", 0.01, 1000 }, { "paf_sigma", 0.01, 1000 }, { "gaussian_sigma", 0, 1000 },
  { "min_box_size", 0, 1e6 }, { "max_box_size", 0, 1e6 }, { "min_scale", 0.001, 1 }, { "max_scale", 1, 1000 },
  { "max_rotate_degree", 0, 1e6 }, { "center_perterb_max", 0, 1e6 }, { "n_integ_points", 2, 10000, whole = true },
}

local function is_within(value, least, most) return type(value) == "number" and value >= least and value <= most end

---A new table of these settings alone, with defaults for those that `cfg` lacks. A bad one is a mistake that names it.
---@param cfg table
---@return pose.MapSettings
function map_settings.from(cfg)
  local settings = {}
  for key, default in pairs(map_settings.defaults) do
    if cfg[key] == nil then settings[key] = default else settings[key] = cfg[key] end
  end
  for _, range in ipairs(RANGES) do
    local key, least, most = table.unpack(range)
    if not is_within(settings[key], least, most) or range.whole and settings[key] % 1 ~= 0 then
      local kind = range.whole and "a whole number" or "a number"
      mistake.raise("%s must be %s from %g to %g, not %s", key, kind, least, most, settings[key])
    end
  end
  if not is_within(settings.n_integ_points_thresh, 0, settings.n_integ_points - 1) then
    mistake.raise("n_integ_points_thresh must be from 0 to %d, one less than n_integ_points, not %s",
      settings.n_integ_points - 1, settings.n_integ_points_thresh)
  end
  if #settings.inference_scales == 0 then mistake.raise("inference_scales must list at least one factor") end
  for _, factor in ipairs(settings.inference_scales) do
    if not is_within(factor, 0.01, 16) then mistake.raise("inference_scales run from 0.01 to 16, not %s", factor) end
  end
  return settings
end

return map_settings
