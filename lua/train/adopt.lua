-- The optimizer in a checkpoint that PyTorch wrote, as the state of one of ours.
local mistake = require "nnlua.mistake"
local torch = require "torch"

local adopt = {}

local BUFFERS = { running_mean = true, running_var = true, num_batches_tracked = true }

---The names of a file's parameters, in the order that PyTorch gives them to an optimizer.
---@param file train.Weights
---@param untrained string? a pattern of those that the optimizer was not given
---@return string[]
function adopt.parameterNames(file, untrained)
  local names = {}
  for _, name in ipairs(file.names) do
    if not (BUFFERS[name:match("[^.]*$")] or untrained and name:find(untrained)) then names[#names + 1] = name end
  end
  return names
end

---What the optimizer kept for each parameter, by name.
---@param saved any
---@param names string[]
---@param path string
---@return table<string, table>
local function kept_by_name(saved, names, path)
  if type(saved) ~= "table" or type(saved.state) ~= "table" or type(saved.param_groups) ~= "table" then
    mistake.raise("%s holds no optimizer of PyTorch's", path)
  end
  local kept, count = {}, 0
  for _, group in ipairs(saved.param_groups) do
    for _, id in ipairs(type(group) == "table" and type(group.params) == "table" and group.params or {}) do
      count = count + 1
      if names[count] and type(saved.state[id]) == "table" then kept[names[count]] = saved.state[id] end
    end
  end
  if count ~= #names then
    mistake.raise("the optimizer in %s has %d parameters, and its model %d", path, count, #names)
  end
  return kept
end

---@param kept table
---@param tensors string[] what our rule keeps
---@return table? slot nil if it is another rule's
local function slot_from(kept, tensors)
  local step = torch.isTensor(kept.step) and kept.step:item() or kept.step
  local slot = { step = math.tointeger(step or false) or 1 } -- SGD counts none
  for _, key in ipairs(tensors) do slot[key] = torch.isTensor(kept[key]) and kept[key] or nil end
  return slot[tensors[1]] and slot or nil
end

---Gives an optimizer, for each parameter, the slot that `slot_of` has for its name.
---@param optimizer optim.Optimizer
---@param model nn.Module
---@param path string the file that they are from
---@param slot_of fun(name: string): table?
---@return integer taken how many parameters got one
---@return integer count of all that the optimizer has
function adopt.slots(optimizer, model, path, slot_of)
  local name_of, state, taken, count = {}, optimizer:state(), 0, 0
  for _, parameter in ipairs(model:namedParameters()) do name_of[parameter.value] = parameter.name end
  for _, group in ipairs(optimizer.groups) do
    for _, parameter in ipairs(group.params) do
      local slot = slot_of(name_of[parameter])
      count, taken = count + 1, taken + (slot and 1 or 0)
      state.slots[count] = slot or state.slots[count]
    end
  end
  local loaded, problem = pcall(optimizer.loadState, optimizer, state)
  if not loaded then mistake.raise("cannot resume the optimizer in %s: %s", path, problem) end
  return taken, count
end

---Gives an optimizer the momentum or moments that PyTorch's had, and says for how many parameters.
---@param optimizer optim.Optimizer
---@param model nn.Module
---@param from {saved: any, names: string[], path: string} its `state_dict()`, its parameters' names, and the file
---@param log train.Log
function adopt.optimizer(optimizer, model, from, log)
  local kept = kept_by_name(from.saved, from.names, from.path)
  local function slot_of(name) return slot_from(kept[name] or {}, optimizer.rule.tensors) end
  local taken, count = adopt.slots(optimizer, model, from.path, slot_of)
  if taken == 0 then
    return log:notice("%s has no state for %s, which starts afresh", from.path, optimizer:state().rule)
  end
  log:info("Loaded the optimizer's state for %d of %d parameters from %s", taken, count, from.path)
end

return adopt
