-- The original's checkpoints: <NAME>_model_<epoch>.pth, beside files that have other parts' names in place of "model".
local backbones = require "models.backbones"
local mistake = require "nnlua.mistake"
local sys = require "sys"
local torch = require "torch"
local train = require "train"

local original = {}

local UNTRAINED = "^bottleneck%.bias$"

---The backbone that a file's name gives away.
---@param file train.Weights
---@return table<string, any>
function original.settings(file)
  local named = file.path:match("([^/]+)_model_%d+%.pth$")
  for _, name in ipairs(backbones.names) do
    if name == named then return { ["MODEL.NAME"] = name } end
  end
  return {}
end

---@param path string
---@param part string
---@return string
local function sibling(path, part)
  local before, after = path:match("^(.*)model([^/]*)$")
  local found = before .. part .. after
  if sys.isFile(found) then return found end
  return mistake.raise("cannot resume from %s without %s; to start from its weights alone, give --weights", path, found)
end

---Gives a run that has just started the optimizer, the centers and the epoch that go with the model it loaded. The
---centers' own optimizer has no state.
---@param run train.Run
function original.resume(run)
  local file, parts = assert(run.options.weights), run.parts
  local done = math.tointeger(tonumber(file.path:match("model[^/]*_(%d+)%.pth$") or ""))
  if not done then
    mistake.raise("cannot resume from %s: the name must end in model_<epoch>.pth; to start from its weights alone, give"
      .. " --weights", file.path)
  end
  local path = sibling(file.path, "optimizer")
  local from = { saved = torch.load(path), names = train.adopt.parameterNames(file, UNTRAINED), path = path }
  train.adopt.optimizer(parts.optimizer, parts.model, from, run.log)
  if parts.criterion.center then
    local centers = train.weights.read(sibling(file.path, "center_param"))
    train.weights.load(parts.criterion.center, centers, run.log, { complete = true })
  end
  run:skipEpochs(done)
  run.log:info("Resuming after epoch %d from %s", done, file.path)
end

return original
