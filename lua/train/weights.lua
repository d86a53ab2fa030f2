-- Weights files: reading ours and other programs', and copying them into a model with an account of what was copied.
local checkpoint = require "train.checkpoint"
local dist = require "dist"
local hub = require "train.hub"
local mistake = require "nnlua.mistake"
local safetensors = require "torch.safetensors"
local sys = require "sys"
local torch = require "torch"

local weights = {}

---@class train.Weights
---@field path string
---@field about train.About
---@field state table<string, torch.Tensor> emptied by `weights.load`, so that no spare copy stays in memory

---@param about any
---@return boolean
local function is_checkpoint(about) return type(about) == "table" and about.kind == "checkpoint" end

---Reads a weights file, the model in a checkpoint, or the latest weights in a run folder.
---@param path string
---@param recipe string? the recipe that must have written it, if it is one of ours
---@return train.Weights
function weights.read(path, recipe)
  if sys.isFile(path .. "/model.safetensors") then path = path .. "/model.safetensors" end
  local value, about = safetensors.read(path, function(name, about)
    return not is_checkpoint(about) or name:find("^model%.") ~= nil
  end)
  about = type(about) == "table" and about.kind and about or {}
  if about.kind then checkpoint.checkOrigin(path, about, recipe) end
  if is_checkpoint(about) then value = value.model end

  local state = {}
  for name, tensor in pairs(type(value) == "table" and value or {}) do
    -- PyTorch's data-parallel wrappers put this before every name.
    if type(name) == "string" and torch.isTensor(tensor) then state[name:gsub("^module%.", "")] = tensor end
  end
  return { path = path, about = about, state = state }
end

---Whether a file was trained on exactly these classes, in this order.
---@param about train.About
---@param classes string[]?
---@return boolean
function weights.hasClasses(about, classes)
  return table.concat(about.classes or {}, "\0") == table.concat(classes or {}, "\0")
end

---@param names string[]
---@return string
local function summarise(names)
  table.sort(names)
  return table.concat(names, ", ", 1, math.min(#names, 4)) .. (#names > 4 and (" and %d more"):format(#names - 4) or "")
end

---@param tensor torch.Tensor
---@return string
local function shape_of(tensor) return "[" .. table.concat(tensor:size(), ", ") .. "]" end

---Copies weights into a module, and says what was left over on each side. A tensor of the wrong shape is a mistake, as
---is a file with nothing to copy.
---@param module nn.Module
---@param file train.Weights
---@param log train.Log
---@param options? {skip: string?, complete: boolean?} a pattern of names to leave as they are; whether the file must
---hold all the others
function weights.load(module, file, log, options)
  options = options or {}
  local own, names, matched, missing, count = module:state(), {}, {}, {}, 0
  for name in pairs(own) do names[#names + 1] = name end
  table.sort(names)
  for _, name in ipairs(names) do
    local tensor = file.state[name]
    if not (options.skip and name:find(options.skip)) then
      if tensor and shape_of(tensor) ~= shape_of(own[name]) then
        local problem = "%s: %s has the shape %s, but the model needs %s"
        mistake.raise(problem, file.path, name, shape_of(tensor), shape_of(own[name]))
      elseif tensor then
        matched[name], file.state[name], count = tensor, nil, count + 1
      elseif not name:find("num_batches_tracked$") then -- which older files lack
        missing[#missing + 1] = name
      end
    end
  end
  local unused = {}
  for name in pairs(file.state) do
    unused[#unused + 1], file.state[name] = name, nil
  end

  if count == 0 then
    local held = #unused > 0 and summarise(unused) or "no named tensors"
    mistake.raise("nothing in %s fits: it holds %s, and the model needs %s", file.path, held, summarise(missing))
  end
  if options.complete and #missing > 0 then mistake.raise("%s lacks %s", file.path, summarise(missing)) end
  module:loadState(matched, { strict = false })
  log:info("Loaded %d tensors from %s%s", count, file.path, #unused > 0 and "; not used: " .. summarise(unused) or "")
  if #missing > 0 then log:notice("%s lacks %s, which keep their starting values", file.path, summarise(missing)) end
end

---@param backbone nn.Module
---@param source string
---@param log train.Log
local function pretrain(backbone, source, log)
  if source == "none" then return log:info("Starting from random weights") end
  local path = source:find("^hf:") and hub.fetch(source:sub(4), log) or source
  if not sys.isFile(path) and not sys.isFolder(path) then
    local remedy = "give --pretrained alone to download the usual ones, or with a .safetensors file, hf:OWNER/NAME"
      .. " or none"
    mistake.raise("the pretrained weights %s do not exist; %s", path, remedy)
  end
  weights.load(backbone, weights.read(path), log)
end

---Gives a backbone its starting weights on the first rank, from which `run:start` gives them to the others.
---@param backbone nn.Module
---@param source string a file, hf:OWNER/NAME or none
---@param log train.Log
function weights.pretrain(backbone, source, log)
  dist.world:onFirst(function() pretrain(backbone, source, log) end)
end

---Refuses a file that --export cannot write, before any work is done.
---@param path string
function weights.checkExport(path)
  if not path:lower():find("%.safetensors$") then
    mistake.raise("cannot export to %s: the name must end in .safetensors, the only format written", path)
  end
  if checkpoint.isName(path) then mistake.raise("cannot export to %s: that is a checkpoint's name", path) end
end

return weights
