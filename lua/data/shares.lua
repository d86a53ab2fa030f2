-- Cuts each batch of a sampler into parts, taken one after another, and each part into the shares of the ranks.
local options = require "data.options"
local plans = require "data.plans"

local shares = {}

---@class data.Share one rank's piece of one part of an update's batch, in samples
---@field first integer those of earlier ranks in the part
---@field own integer
---@field held integer `own`; but a rank with none runs a few stand-ins, so that it joins the others' collectives
---@field total integer in the part; 0 if a short batch leaves this part out
---@field update integer in all parts
---@field last boolean whether the part ends the update
---@field before integer? those in earlier parts

---@class data.Grain
---@field unit integer pieces are multiples of this, such as the images of one identity
---@field least integer and no smaller than this, such as two for batch norm

---@class data.Division
---@field rank integer from 0
---@field ranks integer
---@field parts integer
---@field part data.Grain
---@field share data.Grain

---The sizes of `slots` pieces, as even as the grain allows, larger ones first. Some may be 0.
---@param count integer
---@param slots integer
---@param grain data.Grain
---@return integer[]
local function cut(count, slots, grain)
  local units, sizes = count // grain.unit, {}
  local used = math.max(1, math.min(slots, units // -(-grain.least // grain.unit)))
  for slot = 1, slots do
    sizes[slot] = slot <= used and (units // used + (slot <= units % used and 1 or 0)) * grain.unit or 0
  end
  sizes[1] = sizes[1] + count % grain.unit
  return sizes
end

---This rank's share of each part of a batch. Parts that are left out come first, so the last always ends the update.
---@param count integer
---@param division data.Division
---@return data.Share[]
function shares.of(count, division)
  local totals, list, before = cut(count, division.parts, division.part), {}, 0
  for part = 1, division.parts do
    local total, first = totals[division.parts + 1 - part], 0
    local sizes = cut(total, division.ranks, division.share)
    for rank = 1, division.rank do first = first + sizes[rank] end
    local own = sizes[division.rank + 1]
    local held = own > 0 and own or math.min(count, division.share.least)
    local last = part == division.parts
    list[part] = { first = first, own = own, held = held, total = total, update = count, last = last, before = before }
    before = before + total
  end
  return list
end

---A sampler of this rank's shares of another's batches: `parts` for each. A sample keeps its place in the epoch's
---global order, and with it its randomness.
---@param sampler data.Sampler
---@param given {rank: integer?, ranks: integer?, parts: integer?, part: data.Grain?, share: data.Grain?}
---@return data.Sampler
function shares.ShareSampler(sampler, given)
  given = options.check("data.ShareSampler", given, { "rank", "ranks", "parts", "part", "share" })
  local fine = { unit = 1, least = 1 }
  local division = { part = given.part or fine, share = given.share or fine }
  division.rank, division.ranks = options.integer(given, "rank", 0, 0), options.integer(given, "ranks", 1, 1)
  division.parts = options.integer(given, "parts", 1, 1)
  if division.rank >= division.ranks then error("rank counts from 0, and must be below ranks", 2) end

  return plans.sampler(function(count, random)
    local length, batch_at = plans.deal(sampler, count, random)
    local places = { 1 }
    for number = 1, length do places[number + 1] = places[number] + #batch_at(number) end
    return length * division.parts, function(piece)
      local number = (piece - 1) // division.parts + 1
      local batch = batch_at(number)
      local share = shares.of(#batch, division)[(piece - 1) % division.parts + 1]
      local skipped = share.own > 0 and share.before + share.first or 0
      local fields = { share = share, place = places[number] + skipped }
      return table.move(batch, skipped + 1, skipped + share.held, 1, fields)
    end
  end)
end

return shares
