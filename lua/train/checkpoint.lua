-- Checkpoints: their format, their names in a run folder, and which of them are kept.
local files = require "torch.files"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local safetensors = require "torch.safetensors"
local sys = require "sys"

local checkpoint = {}

local VERSION = 1
local KEPT = { step = 3, epoch = 10 } -- counted apart, so that frequent saves do not push out the ends of epochs

---@class train.About the description in a checkpoint or weights file; another program's file has an empty one
---@field kind "checkpoint"|"weights"|nil
---@field version integer?
---@field recipe string?
---@field classes string[]?
---@field input table<string, any>? in ONNX, how an image becomes the input
---@field settings table<string, any>? all of a checkpoint's; architecture and preprocessing for weights

---@class train.Checkpoint
---@field path string
---@field about train.About
---@field state table the state of each part of the run, by name
---@field damaged table<string, string>? the newer ones of its folder that cannot be read, and why

---@param kind "checkpoint"|"weights"
---@param recipe string
---@param classes string[]?
---@param settings table<string, any>
---@return train.About
function checkpoint.describe(kind, recipe, classes, settings)
  return { kind = kind, version = VERSION, recipe = recipe, classes = classes, settings = settings }
end

---Refuses one of our files that this recipe, or this version of it, cannot use.
---@param path string
---@param about train.About
---@param recipe string?
function checkpoint.checkOrigin(path, about, recipe)
  if about.version ~= VERSION then
    local advice = (tonumber(about.version) or 0) > VERSION and "; it needs a newer nnlua" or ""
    mistake.raise("%s has format version %s, and this nnlua reads version %d%s", path, about.version, VERSION, advice)
  end
  if recipe and about.recipe ~= recipe then
    mistake.raise("%s was written by the recipe %s, not %s", path, about.recipe, recipe)
  end
end

---@param path string
---@return boolean
function checkpoint.isName(path) return path:find("checkpoint%-%d[^/]*%.safetensors$") ~= nil end

---The checkpoints in a folder, newest first.
---@param folder string
---@return {path: string, step: integer, kind: "step"|"epoch"}[]
function checkpoint.list(folder)
  local found = {}
  for _, name in ipairs(sys.isFolder(folder) and sys.list(folder) or {}) do
    local step = name:match("^checkpoint%-(%d+)%.safetensors$")
    local epoch_step = name:match("^checkpoint%-(%d+)%-epoch%-%d+%.safetensors$")
    if step or epoch_step then
      local path = folder .. "/" .. name
      found[#found + 1] = { path = path, step = tonumber(step or epoch_step), kind = step and "step" or "epoch" }
    end
  end
  table.sort(found, function(a, b) return a.step > b.step or a.step == b.step and a.path < b.path end)
  return found
end

---@param path string a checkpoint, or a run folder for its newest one
---@return string
function checkpoint.find(path)
  if not lfs.attributes(path) then mistake.raise("no checkpoint found at '%s'", path) end
  if not sys.isFolder(path) then return path end
  local newest = checkpoint.list((path:gsub("(.)/+$", "%1")))[1]
  return newest and newest.path or mistake.raise("there is no checkpoint in %s", path)
end

---Why a file's contents are not what was written. A file that may not be opened is a mistake, and not damaged.
---@param path string
---@return string?
local function find_damage(path)
  sys.open(path, "rb"):close()
  local is_whole, problem = mistake.catch(safetensors.read, path, function() return false end)
  return not is_whole and tostring(problem) or nil
end

---Like `find`, but in a folder it goes back past damaged checkpoints.
---@param path string
---@return string path
---@return table<string, string> damaged why each was passed over, by its path
function checkpoint.findWhole(path)
  local newest, damaged = checkpoint.find(path), {}
  if newest == path then return path, damaged end
  for _, found in ipairs(checkpoint.list(sys.parent(newest))) do
    damaged[found.path] = find_damage(found.path)
    if not damaged[found.path] then return found.path, damaged end
  end
  return mistake.raise("there is no whole checkpoint in %s; %s", path, damaged[newest]), damaged
end

---@param path string
---@param recipe string
---@return train.Checkpoint
function checkpoint.load(path, recipe)
  local state, about
  if (files.identify(path) or "safetensors") == "safetensors" then state, about = safetensors.read(path) end
  if type(about) ~= "table" or about.kind ~= "checkpoint" then
    mistake.raise("%s is not a checkpoint that can be resumed; to start from weights, give --weights", path)
  end
  checkpoint.checkOrigin(path, about, recipe)
  return { path = path, about = about, state = state }
end

---Writes a checkpoint, and only then removes those that it makes too old. A step has at most one.
---@param folder string
---@param step integer
---@param epoch integer? the epoch that has just ended, for a checkpoint that should be kept longer
---@param state table
---@param about train.About
---@param kept integer? how many to keep of those that have an epoch
---@return string path
function checkpoint.save(folder, step, epoch, state, about, kept)
  local path = ("%s/checkpoint-%08d%s.safetensors"):format(folder, step, epoch and "-epoch-" .. epoch or "")
  local newest = checkpoint.list(folder)[1]
  if newest and newest.step == step and not epoch then path = newest.path end
  safetensors.write(path, state, about)

  local counts, most = { step = 0, epoch = 0 }, { step = KEPT.step, epoch = kept or KEPT.epoch }
  for _, old in ipairs(checkpoint.list(folder)) do
    local replaced = old.step == step and old.path ~= path
    counts[old.kind] = counts[old.kind] + (replaced and 0 or 1)
    if replaced or counts[old.kind] > most[old.kind] then os.remove(old.path) end
  end
  return path
end

return checkpoint
