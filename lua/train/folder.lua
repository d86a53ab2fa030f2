-- The run folder: where it is, who may write to it, and its metrics.jsonl. Nothing is made until something is written,
-- so a run that fails on a wrong path or setting leaves no trace.
local history = require "train.history"
local json = require "sys.json"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local sys = require "sys"
local yaml = require "train.yaml"

local CONFIG, METRICS, LOCK = history.CONFIG, history.METRICS, "/.lock"
local LOCK_SECONDS = 2 -- a killed process keeps its lock until the system has taken its memory back

---@class train.Folder
---@field path string
---@field lines integer in metrics.jsonl
---@field package trains boolean false for the tasks that only add to a folder
---@field private options train.Options
---@field private log train.Log
---@field package fresh boolean? whether the name was made up, and must be one that is not taken
---@field private lock file*?
---@field private metrics file*?
local Folder = {}
Folder.__index = Folder

---@package
function Folder:takeLock()
  local due = sys.clock() + LOCK_SECONDS
  self.lock = self.lock or sys.lock(self.path .. LOCK)
  while not self.lock do
    if sys.clock() > due then mistake.raise("another run is using the folder %s", self.path) end
    sys.sleep(0.05)
    self.lock = sys.lock(self.path .. LOCK)
  end
end

---mkdir is atomic, so runs that start in the same second get different folders.
---@private
function Folder:makeFresh()
  sys.makeFolder(sys.parent(self.path))
  local stem, attempt = self.path, 1
  while not lfs.mkdir(self.path) and lfs.symlinkattributes(self.path) do
    attempt = attempt + 1
    self.path = stem .. "-" .. attempt
  end
end

---Starts metrics.jsonl with the lines that the resumed run had written when its checkpoint was made.
---@private
---@param resumed train.Checkpoint
function Folder:restoreMetrics(resumed)
  local path = sys.parent(resumed.path) .. METRICS
  local old <close> = sys.isFile(path) and sys.open(path, "rb") or nil
  sys.replace(self.path .. METRICS, function(file, check)
    while old and self.lines < resumed.state.run.metric_lines do
      local line, reason = old:read("L")
      if reason then mistake.raise("cannot read %s: %s", path, reason) end
      if not (line and line:find("\n$")) then break end
      check(file:write(line))
      self.lines = self.lines + 1
    end
  end)
end

---@private
function Folder:writeConfig()
  local options = self.options
  local continued = self.trains and (options.checkpoint or options.adopted and options.weights) or nil
  sys.replace(self.path .. CONFIG, history.heading(continued and continued.path) .. yaml.format(options.config))
end

---Makes and locks the folder, unless that has been done.
---@return string path
function Folder:open()
  if self.metrics then return self.path end
  local resumed = self.options.checkpoint
  if self.fresh then self:makeFresh() end
  sys.makeFolder(self.path)
  self:takeLock()
  if self.trains then
    sys.syncFolder(sys.parent(self.path))
    history.checkFree(self.path, resumed)
    history.setAside(self.path, resumed, self.log)
  end
  history.removeUnfinished(self.path)
  if self.trains and resumed then
    self:writeConfig() -- first, as metrics without it would be taken for a stranger's
    self:restoreMetrics(resumed)
  end
  self.metrics = sys.open(self.path .. METRICS, "ab")
  self.log:attach(self.path .. "/log.txt")
  self.log:info("Writing to %s", self.path)
  return self.path
end

---Writes config.yml. Only training replaces one.
function Folder:saveConfig()
  if not sys.isFile(self:open() .. CONFIG) or self.trains then self:writeConfig() end
end

---Adds a line to metrics.jsonl.
---@param fields table<string, any>
function Folder:addMetrics(fields)
  self:open()
  sys.append(self.metrics, self.path .. METRICS, json.encode(fields) .. "\n")
  self.lines = self.lines + 1
end

---Calls `visit` with each line so far. One that has been damaged is passed over.
---@param visit fun(fields: table<string, any>)
function Folder:readMetrics(visit)
  local file <close> = sys.open(self:open() .. METRICS, "rb")
  for line in file:lines() do
    local fields = json.decode(line)
    if type(fields) == "table" then visit(fields) end
  end
end

---Puts the metrics on the disk, so that no checkpoint is ever ahead of them.
function Folder:sync()
  self:open()
  sys.sync(self.metrics, self.path .. METRICS)
end

---Closes its files and lets another run use it.
function Folder:close()
  if self.metrics then self.metrics:close() end
  if self.lock then self.lock:close() end
end

---@param options train.Options
---@param log train.Log
---@return train.Folder
return function(options, log)
  local self = setmetatable({ options = options, log = log, lines = 0 }, Folder)
  local given, resumed = options.flags, options.checkpoint
  self.trains = options.training and not (given.preview or given.check_data)
  local origin = resumed and sys.parent(resumed.path)
  local has_run = origin and sys.isFile(origin .. METRICS)
  if given.out then
    self.path = given.out:gsub("(.)/+$", "%1")
  elseif origin and has_run and (sys.isFolder(given.resume) or history.endsWith(origin, resumed)) then
    self.path = origin
  else
    local parent = options:setting "parent" or ""
    parent = parent == "" and "runs" or parent:gsub("/+$", "")
    self.path, self.fresh = ("%s/%s-%s"):format(parent, options.recipe.name, os.date("%Y%m%d-%H%M%S")), true
  end
  if self.trains and not self.fresh then -- before the data is listed, which may take minutes
    if sys.isFile(self.path .. LOCK) then self:takeLock() end
    history.checkFree(self.path, resumed)
  end
  return self
end
