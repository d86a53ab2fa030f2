-- Other programs' checkpoints: where they keep the model, and how their names for its tensors differ from ours.
local mistake = require "nnlua.mistake"
local nn_core = require "nn.core"
local order = require "torch.order"
local stored = require "torch.stored"
local torch = require "torch"
local untrusted = require "nn.untrusted"

local foreign = {}

local MAX_NESTING = 3
-- Where training scripts put the model, likeliest first. Averaged weights count only if there are no others.
local MODEL_KEYS = {
  "state_dict", "model_state_dict", "model_state", "model", "net", "network", "module", "weights", "params",
  "state_dict_ema", "model_ema", "params_ema", "ema",
}

local MINDSPORE_NAMES = {
  gamma = "weight", beta = "bias", moving_mean = "running_mean", moving_variance = "running_var",
}
-- MindSpore's optimizers keep their state beside the weights, under these prefixes.
local MINDSPORE_SLOTS = {
  moments = true, moment = true, moment1 = true, moment2 = true, adam_m = true, adam_v = true, vhat = true,
  accum = true, stat = true, mean_square = true, mean_grad = true,
}

---A tensor's name without what wrappers add to it, and in today's PyTorch's spelling.
---@param name string
---@param format torch.Format
---@return string
function foreign.plainName(name, format)
  name = name:gsub("%f[^.\0]module%.", ""):gsub("%f[^.\0]_orig_mod%.", "") -- from DataParallel and torch.compile
  name = name:gsub("(denselayer%d+%.%a+)%.([12]%.)", "%1%2") -- DenseNet's norm1 was once norm.1
  if format == "mindspore" then name = name:gsub("^network%.", ""):gsub("%f[^.\0][^.]+$", MINDSPORE_NAMES) end
  return name
end

---A model's state under the names that MindSpore's training gives it.
---@param state table<string, torch.Tensor>
---@return table<string, torch.Tensor> # in the same order
function foreign.forMindSpore(state)
  local theirs, renamed = {}, {}
  for their_name, ours in pairs(MINDSPORE_NAMES) do theirs[ours] = their_name end
  for _, name in ipairs(order.keys(state)) do
    local layer, own = name:match("^(.-)([^.]*)$")
    local spelt = state[layer .. "running_mean"] and theirs[own] or own
    if own ~= "num_batches_tracked" then order.put(renamed, "network." .. layer .. spelt, state[name]) end
  end
  return renamed
end

---Counts and scores may be tensors too, but have no dimensions, and a generator's state is bytes.
---@param map table
---@return boolean
local function has_weights(map)
  for name, value in pairs(map) do
    if type(name) == "string" and torch.isTensor(value) and value:dim() > 0 and value:dtype() ~= "byte" then
      return true
    end
  end
  return false
end

---@param map any
---@param depth integer
---@return table? holder of the model, which is `map` or inside it
---@return string? key
local function find_by_key(map, depth)
  if type(map) ~= "table" or depth > MAX_NESTING then return nil end
  for _, key in ipairs(MODEL_KEYS) do
    local holder, inner = find_by_key(map[key], depth + 1)
    if holder then return holder, inner end
    if type(map[key]) == "table" and has_weights(map[key]) then return map, key end
  end
end

---The only table of weights in a checkpoint, whatever its key.
---@param contents table
---@param path string
---@return any key
local function find_only(contents, path)
  local keys, labels, judged = {}, {}, {}
  for _, key in ipairs(order.keys(contents)) do
    local value = contents[key]
    if type(value) == "table" and not judged[value] and has_weights(value) then
      keys[#keys + 1], labels[#labels + 1] = key, stored.quote(key)
    end
    if type(value) == "table" then judged[value] = true end
  end
  if #keys > 1 then
    local remedy = "save one alone, as with torch.save(FILE, torch.load(PATH)[KEY])"
    mistake.raise("%s holds several models (%s); %s", path, table.concat(labels, ", ", 1, math.min(#keys, 8)), remedy)
  end
  return keys[1]
end

---@param name string
---@param tensor torch.Tensor
---@return boolean
local function is_mindspore_extra(name, tensor)
  local prefix = name:match("^([^.]*)%.")
  if prefix then return MINDSPORE_SLOTS[prefix] ~= nil end
  return name:find("^learning_rate") ~= nil or tensor:nElement() == 1 -- such as global_step and beta1_power
end

---Takes the model's tensors out of a file's contents.
---@param contents table left with the rest
---@param format torch.Format
---@param path string
---@return table<string, torch.Tensor> in the order of `torch.keys`
local function take_model(contents, format, path)
  local holder, key = find_by_key(contents, 1)
  if not holder and not has_weights(contents) then holder, key = contents, find_only(contents, path) end
  local source, model = contents, {}
  if holder and key ~= nil then source, holder[key] = holder[key], nil end
  for _, name in ipairs(order.keys(source)) do
    local value = source[name]
    local is_tensor = type(name) == "string" and torch.isTensor(value)
    if is_tensor and not (format == "mindspore" and is_mindspore_extra(name, value)) then
      order.put(model, name, value)
      source[name] = nil
    end
  end
  return model
end

---Separates a file's contents into the model and the rest.
---@param contents any what `torch.load` gives, which is used up
---@param format torch.Format
---@param path string
---@return table<string, torch.Tensor> state under plain names, except where two would then be the same
---@return string[] names in the file's order
---@return table extras in which a tensor without dimensions is a number, at the top level
function foreign.split(contents, format, path)
  if nn_core.isModule(contents) then contents = stored.blame(path, untrusted.state, contents) end
  local extras = type(contents) == "table" and contents or {}
  local model, state, names = take_model(extras, format, path), {}, {}
  for i, name in ipairs(order.keys(model)) do
    local plain = foreign.plainName(name, format)
    names[i] = not (model[plain] or state[plain]) and plain or name
    state[names[i]] = model[name]
  end
  for key, value in pairs(extras) do
    if torch.isTensor(value) and value:dim() == 0 then extras[key] = value:item() end
  end
  return state, names, extras
end

return foreign
