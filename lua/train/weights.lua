-- Weights files: reading ours and other programs', and copying them into a model with an account of what was copied.
local checkpoint = require "train.checkpoint"
local dist = require "dist"
local export = require "train.export"
local files = require "torch.files"
local foreign = require "train.foreign"
local hub = require "train.hub"
local json = require "sys.json"
local mistake = require "nnlua.mistake"
local sys = require "sys"

local weights = { checkExport = export.check }

local MAX_PREFIX = 200

---@class train.Weights
---@field path string
---@field format torch.Format
---@field about train.About
---@field state table<string, torch.Tensor> emptied by `weights.load`, so that no spare copy stays in memory
---@field names string[] those of `state`, in the file's order
---@field extras table what another program's checkpoint holds beside the model, such as its epoch and optimizer

---@param about any
---@return boolean
local function is_checkpoint(about) return type(about) == "table" and about.kind == "checkpoint" end

---@param about any the description in a file
---@param path string
---@return train.About # empty unless the file is one of ours
local function checked(about, path)
  if type(about) ~= "table" or not about.kind then return {} end
  local classes = about.classes or {}
  local is_sound = type(about.recipe or "") == "string" and type(about.settings or {}) == "table"
    and type(classes) == "table" and json.isArray(classes)
  for _, class in ipairs(is_sound and classes or {}) do is_sound = is_sound and type(class) == "string" end
  return is_sound and about or mistake.raise("cannot load %s: its description is damaged", path)
end

---The file that a run folder or hf:OWNER/NAME stands for.
---@param source string
---@param log train.Log? is told of a download, in place of standard error
---@return string
function weights.locate(source, log)
  if source:find("^hf:") then return hub.fetch(source:sub(4), log) end
  return sys.isFile(source .. "/model.safetensors") and source .. "/model.safetensors" or source
end

---The recipe that wrote a file, if it is one of ours.
---@param path string
---@return string?
function weights.recipeOf(path)
  return checked(files.about(path), path).recipe
end

---Reads a weights file, the model in a checkpoint, or the latest weights in a run folder.
---@param path string or hf:OWNER/NAME
---@param recipe string? the recipe that must have written it, if it is one of ours
---@param log train.Log? is told of a download, in place of standard error
---@return train.Weights
function weights.read(path, recipe, log)
  path = weights.locate(path, log)
  local value, about, format = files.read(path, function(name, about)
    return not is_checkpoint(about) or name:find("^model%.") ~= nil
  end)
  about = checked(about, path)
  if about.kind then checkpoint.checkOrigin(path, about, recipe) end
  if is_checkpoint(about) then value = type(value) == "table" and value.model end
  local state, names, extras = foreign.split(value, format, path)
  return { path = path, format = format, about = about, state = state, names = names, extras = extras }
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

---What the names in a file all start with, up to a dot.
---@param state table<string, torch.Tensor>
---@return string
local function shared_prefix(state)
  local prefix = (next(state) or ""):sub(1, MAX_PREFIX)
  for name in pairs(state) do
    while prefix ~= "" and not (prefix:find("%.$") and name:sub(1, #prefix) == prefix) do
      prefix = prefix:sub(1, -2):match("^.*%.") or ""
    end
  end
  return prefix
end

---The file's name for each of a model's tensors that it holds. If it holds none, a wrapper such as Lightning's may have
---put one prefix before them all.
---@param own table<string, any>
---@param file train.Weights
---@return table<string, string> sources
---@return string prefix
local function match_names(own, file)
  local sources, shared = {}, shared_prefix(file.state)
  for stop in ("." .. shared):gmatch("()%.") do
    local prefix = shared:sub(1, stop - 1)
    for name in pairs(own) do
      local plain = foreign.plainName(name, file.format)
      if not own[plain] and file.state[prefix .. plain] then sources[name] = prefix .. plain end
      if file.state[prefix .. name] then sources[name] = prefix .. name end
    end
    if next(sources) then return sources, prefix end
  end
  return sources, ""
end

---A file's tensor of this name, with or without a prefix that all its names share.
---@param file train.Weights
---@param name string
---@return torch.Tensor?
function weights.find(file, name) return file.state[match_names({ [name] = true }, file)[name]] end

---Copies weights into a module, and says what was left over on each side. A tensor of the wrong shape is a mistake, as
---is a file with nothing to copy.
---@param module nn.Module
---@param file train.Weights
---@param log train.Log
---@param options? {skip: string|function|nil, complete: boolean?} a pattern or test of names to leave as they are;
---whether the file must hold all the others
function weights.load(module, file, log, options)
  options = options or {}
  local skip = options.skip
  local is_skipped = type(skip) == "function" and skip or function(name) return skip and name:find(skip) end
  local own, names, matched, missing, count = module:state(), {}, {}, {}, 0
  for name in pairs(own) do names[#names + 1] = name end
  table.sort(names)
  local sources, prefix = match_names(own, file)
  for _, name in ipairs(names) do
    local tensor = file.state[sources[name]]
    if not is_skipped(name) then
      if tensor and shape_of(tensor) ~= shape_of(own[name]) then
        local problem = "%s: %s has the shape %s, but the model needs %s"
        mistake.raise(problem, file.path, name, shape_of(tensor), shape_of(own[name]))
      elseif tensor then
        matched[name], file.state[sources[name]], count = tensor, nil, count + 1
      elseif not name:find("num_batches_tracked$") then -- which older files lack
        missing[#missing + 1] = name
      end
    end
  end
  local unused, is_larger = {}, false
  for name in pairs(file.state) do
    unused[#unused + 1], file.state[name] = name, nil
    is_larger = is_larger or not is_skipped(name:sub(#prefix + 1))
  end

  if count == 0 then
    local held = #unused > 0 and summarise(unused) or "no named tensors"
    mistake.raise("nothing in %s fits: it holds %s, and the model needs %s", file.path, held, summarise(missing))
  end
  if options.complete and #missing > 0 then mistake.raise("%s lacks %s", file.path, summarise(missing)) end
  module:loadState(matched, { strict = false })
  local origin = prefix == "" and file.path or ("%s, without their prefix %s"):format(file.path, prefix:sub(1, -2))
  log:info("Loaded %d tensors from %s%s", count, origin, #unused > 0 and "; not used: " .. summarise(unused) or "")
  if #missing > 0 then log:notice("%s lacks %s, which keep their starting values", file.path, summarise(missing)) end
  if options.complete and is_larger then -- ResNet-101's names, for one, include all of ResNet-50's
    log:notice("%s holds more than the model does; if it is of another architecture, the results are wrong", file.path)
  end
end

---@param backbone nn.Module
---@param source string
---@param log train.Log
local function pretrain(backbone, source, log)
  if source == "none" then return log:info("Starting from random weights") end
  local others = "name other weights with --pretrained FILE, or start from random ones with --pretrained none"
  local path = source:find("^hf:") and hub.fetch(source:sub(4), log, others) or source
  if not sys.isFile(path) and not sys.isFolder(path) then
    local remedy = "give --pretrained alone to download the usual ones, or with a file, hf:OWNER/NAME or none"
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

return weights
