-- An epoch's batches, made one at a time. A million sample numbers in Lua arrays would outweigh the list of samples.
local plans = {}

---@alias data.Deal fun(count: integer, random: torch.Generator): integer, fun(number: integer): table

---The deal behind each `plan` method that `plans.sampler` made.
---@type table<function, data.Deal>
local deals = setmetatable({}, { __mode = "k" })

---A sampler, from a function that gives the number of batches and a function that makes each.
---@param deal data.Deal
---@return data.Sampler
function plans.sampler(deal)
  local function plan(_, count, random)
    local batches, length, batch = {}, deal(count, random)
    for number = 1, length do batches[number] = batch(number) end
    return batches
  end
  deals[plan] = deal
  return { plan = plan }
end

---Any sampler's epoch in that form.
---@param sampler data.Sampler
---@param count integer
---@param random torch.Generator
---@return integer length
---@return fun(number: integer): table batch
function plans.deal(sampler, count, random)
  if deals[sampler.plan] then return deals[sampler.plan](count, random) end
  local batches = sampler:plan(count, random)
  return #batches, function(number) return batches[number] end
end

return plans
