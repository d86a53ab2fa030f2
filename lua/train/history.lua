-- What earlier runs have left in a folder, and how a run takes the folder over without losing any of it.
local checkpoint = require "train.checkpoint"
local json = require "sys.json"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local sys = require "sys"
local yaml = require "train.yaml"

local history = { CONFIG = "/config.yml", METRICS = "/metrics.jsonl" }

local CONFIG, METRICS, MODEL, BEST = history.CONFIG, history.METRICS, "/model.safetensors", "/best.safetensors"
local HEADING = "# The settings of this nnlua run. Resuming reads them from the checkpoint, not from here.\n"
local CONTINUES = "# It was resumed from "

---@param path string
---@return boolean
local function has_content(path) return (lfs.attributes(path, "size") or 0) > 0 end

---@param path string
---@return string?
local function first_line(path)
  local file <close> = sys.isFile(path) and sys.open(path, "rb") or nil
  return file and file:read "L"
end

---The comment that starts config.yml, and shows that it is a run's.
---@param continued string? the file that the run was resumed from
---@return string
function history.heading(continued)
  return HEADING .. (continued and CONTINUES .. yaml.inline(sys.absolute(continued)) .. "\n" or "")
end

---The file that a folder's run was resumed from, if that is in another folder.
---@param folder string
---@return string?
function history.continued(folder)
  local path = json.decode(sys.read(folder .. CONFIG):match("\n" .. CONTINUES .. "([^\n]*)") or "0")
  return type(path) == "string" and not sys.isSameFile(sys.parent(path), folder) and path or nil
end

---Whether a folder holds a run that ended before its first checkpoint.
---@param folder string
---@return boolean
function history.isUnsaved(folder)
  if checkpoint.list(folder)[1] or has_content(folder .. MODEL) then return false end
  local line = first_line(folder .. METRICS)
  local fields = line and json.decode(line)
  local has_only_scores = type(fields) == "table" and not (fields.step or fields.after_step)
  return not has_only_scores and first_line(folder .. CONFIG) == HEADING
end

---Whether a checkpoint is the newest whole one in a folder.
---@param folder string
---@param resumed train.Checkpoint?
---@return boolean
function history.endsWith(folder, resumed)
  if not resumed then return false end
  local skipped = sys.isSameFile(folder, sys.parent(resumed.path)) and resumed.damaged or {}
  for _, found in ipairs(checkpoint.list(folder)) do
    local as_resumed = sys.parent(resumed.path) .. found.path:match "/[^/]*$"
    if not skipped[as_resumed] then return sys.isSameFile(found.path, resumed.path) end
  end
  return false
end

---Training may not overwrite anything but the run that it continues.
---@param folder string
---@param resumed train.Checkpoint?
function history.checkFree(folder, resumed)
  if history.endsWith(folder, resumed) or history.isUnsaved(folder) then return end
  if checkpoint.list(folder)[1] then
    local later = resumed and " that this checkpoint is not the end of" or ""
    local problem = "%s already holds a run%s; continue that with --resume %s, or choose another --out"
    mistake.raise(problem, folder, later, sys.quote(folder))
  end
  for _, name in ipairs { MODEL, BEST, METRICS, CONFIG } do
    if has_content(folder .. name) then
      mistake.raise("%s%s would be overwritten; remove it, or choose another --out", folder, name)
    end
  end
end

---@param from string
---@param to string
local function move(from, to)
  local moved, reason = os.rename(from, to)
  if not moved then mistake.raise("cannot move %s to %s: %s", from, to, reason) end
end

---The first of `format`'s paths, numbered from 1, that is not taken.
---@param format string
---@param stem string
---@return string
local function free_path(format, stem)
  local number = 1
  while lfs.symlinkattributes(format:format(stem, number)) do number = number + 1 end
  return format:format(stem, number)
end

---The metrics go last, so that a run killed here finds the rest to do.
---@param folder string
---@param log train.Log
local function set_unsaved_aside(folder, log)
  local aside = free_path("%s/unsaved-%d", folder)
  sys.makeFolder(aside)
  sys.replace(aside .. CONFIG, sys.read(folder .. CONFIG))
  for _, name in ipairs(sys.list(folder)) do
    local is_result = "/" .. name == BEST or name == "report.html" or name:find "^events%.out%.tfevents%."
    if is_result then move(folder .. "/" .. name, aside .. "/" .. name) end
  end
  if sys.isFile(folder .. METRICS) then move(folder .. METRICS, aside .. METRICS) end
  log:notice("An earlier run in %s ended before its first checkpoint; what it wrote is now in %s", folder, aside)
end

---Makes room in a locked folder for a run that may train there.
---@param folder string
---@param resumed train.Checkpoint?
---@param log train.Log
function history.setAside(folder, resumed, log)
  if resumed and history.endsWith(folder, resumed) then
    for path in pairs(resumed.damaged or {}) do move(path, free_path("%s.damaged-%d", path)) end
  elseif has_content(folder .. METRICS) or has_content(folder .. BEST) then
    set_unsaved_aside(folder, log)
  end
end

---Removes the files that a killed run was in the middle of writing.
---@param folder string locked
function history.removeUnfinished(folder)
  for _, name in ipairs(sys.list(folder)) do
    local meant = "/" .. (name:match(sys.UNFINISHED) or "")
    local is_ours = meant:find "%.safetensors$" or meant == "/report.html" or meant == CONFIG or meant == METRICS
    if is_ours then os.remove(folder .. "/" .. name) end
  end
end

return history
