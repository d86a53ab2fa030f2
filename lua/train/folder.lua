-- The run folder: where it is, who may write to it, and its metrics.jsonl. Nothing is made until something is written,
-- so a run that fails on a wrong path or setting leaves no trace.
local checkpoint = require "train.checkpoint"
local json = require "sys.json"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local sys = require "sys"
local yaml = require "train.yaml"

local CONFIG, METRICS = "/config.yml", "/metrics.jsonl"
local CONFIG_HEADING = "# The settings of this nnlua run. Resuming reads them from the checkpoint, not from here.\n"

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

---@param path string a folder
---@param resumed train.Checkpoint?
---@return boolean
local function is_continued_by(path, resumed)
  local newest = checkpoint.list(path)[1]
  return resumed and newest and sys.isSameFile(newest.path, resumed.path) or false
end

---Training may not overwrite anything but the run that it continues. The other tasks only add to a folder.
---@package
function Folder:checkFree()
  local path = self.path
  if not self.trains or is_continued_by(path, self.options.checkpoint) then return end
  if checkpoint.list(path)[1] then
    local later = self.options.checkpoint and " that this checkpoint is not the end of" or ""
    local problem = "%s already holds a run%s; continue that with --resume %s, or choose another --out"
    mistake.raise(problem, path, later, sys.quote(path))
  end
  for _, name in ipairs { "/model.safetensors", "/best.safetensors", METRICS, CONFIG } do
    local used = (lfs.attributes(path .. name, "size") or 0) > 0
    if used and not (name == CONFIG and sys.read(path .. name):find(CONFIG_HEADING, 1, true)) then
      mistake.raise("%s%s would be overwritten; remove it, or choose another --out", path, name)
    end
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
  local old <close> = io.open(sys.parent(resumed.path) .. METRICS, "rb")
  sys.replace(self.path .. METRICS, function(file, check)
    while old and self.lines < resumed.state.run.metric_lines do
      local line = old:read("L")
      if not (line and line:find("\n$")) then break end
      check(file:write(line))
      self.lines = self.lines + 1
    end
  end)
end

---Makes and locks the folder, unless that has been done.
---@return string path
function Folder:open()
  if self.lock then return self.path end
  if self.fresh then self:makeFresh() end
  sys.makeFolder(self.path)
  self.lock = sys.lock(self.path .. "/.lock") or mistake.raise("another run is using the folder %s", self.path)
  self:checkFree()
  for _, name in ipairs(sys.list(self.path)) do
    local meant = name:match(sys.UNFINISHED) or ""
    if meant:find("%.safetensors$") or meant == "report.html" then os.remove(self.path .. "/" .. name) end
  end
  if self.trains and self.options.checkpoint then self:restoreMetrics(self.options.checkpoint) end
  self.metrics = sys.open(self.path .. METRICS, "ab")
  self.log:attach(self.path .. "/log.txt")
  self.log:info("Writing to %s", self.path)
  return self.path
end

---Writes config.yml.
---@param config table
function Folder:saveConfig(config)
  local path = self:open() .. CONFIG
  if self.trains or not sys.isFile(path) then sys.replace(path, CONFIG_HEADING .. yaml.format(config)) end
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
  self.trains = options.training and not options.flags.preview
  local origin = options.checkpoint and sys.parent(options.checkpoint.path)
  if options.flags.out then
    self.path = options.flags.out:gsub("(.)/+$", "%1")
    self:checkFree()
  elseif origin and sys.isFile(origin .. METRICS) and is_continued_by(origin, options.checkpoint) then
    self.path = origin
  else
    local parent = options.schema:flatten(options.config)[options.recipe.aliases.parent] or ""
    parent = parent == "" and "runs" or parent:gsub("/+$", "")
    self.path, self.fresh = ("%s/%s-%s"):format(parent, options.recipe.name, os.date("%Y%m%d-%H%M%S")), true
  end
  return self
end
