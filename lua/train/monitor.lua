-- Keeps a run's report.html and TensorBoard events up to date, on the first rank. Both follow metrics.jsonl.
local Events = require "report.events"
local Meter = require "train.meter"
local Series = require "report.series"
local dist = require "dist"
local html = require "report.html"
local mistake = require "nnlua.mistake"
local overview = require "train.overview"
local page = require "report.page"
local pixels = require "report.pixels"
local sys = require "sys"
local yaml = require "train.yaml"

local REFRESH_SECONDS = 10
local PATIENCE = 500 -- times as long as the page took to write must pass before the next, on a slow disk
local PLACES = { step = true, after_step = true, epoch = true } -- a line's numbers that are no measurements
local PICTURES, OLD_PICTURES = "<!-- pictures of step %d -->\n%s<!-- end -->\n", "<!%-%- pictures of step (%d+) %-%->"

---@class train.Monitor
---@field state "Training"|"Paused"|"Finished"|"Stopped"|"Evaluated"
---@field problem string? why it stopped
---@field steps table<string, report.Series> what was measured at each step
---@field scores table<string, report.Series> and at each evaluation
---@field pictures report.Markup of the latest evaluation
---@field seconds train.Meter of recent steps
---@field waits train.Meter
---@field samples train.Meter
---@field layout string of ranks and threads
---@field path string? of the page, once it has been written
---@field private run train.Run
---@field private events report.Events?
---@field private due number when the page is next written
---@field private complaint string? the latest
local Monitor = {}
Monitor.__index = Monitor

---A picture that cannot be read, or a page that cannot be written, is no reason to lose a run.
---@private
---@param work function
function Monitor:attempt(work)
  local done, problem = xpcall(work, function(raised)
    return mistake.is(raised) and raised or debug.traceback(tostring(raised), 2)
  end)
  if done then return end
  if not mistake.is(problem) then error(problem, 0) end
  if tostring(problem) ~= self.complaint then self.run.log:notice("The report is not up to date: %s", problem) end
  self.complaint = tostring(problem)
end

---Training has report.html. Other tasks only add to a folder, so they number theirs if that name is taken.
---@private
---@return string
function Monitor:choosePath()
  local folder = self.run.folder:open()
  local path, copy = folder .. "/report.html", 1
  while not self.run.parts and sys.isFile(path) do
    copy = copy + 1
    path = ("%s/report-%d.html"):format(folder, copy)
  end
  self.run.log:info("The report is %s", path)
  return path
end

---@private
function Monitor:write()
  local began = sys.clock()
  self.path = self.path or self:choosePath()
  self:attempt(function() sys.replace(self.path, overview(self.run, self)) end)
  self.due = sys.clock() + math.max(REFRESH_SECONDS, PATIENCE * (sys.clock() - began))
end

---The names of a line's measurements.
---@param line table<string, any> of metrics.jsonl
---@return string[]
local function measured(line)
  local names = {}
  for name, value in pairs(line) do
    if type(value) == "number" and value - value == 0 and not PLACES[name] then names[#names + 1] = name end
  end
  table.sort(names)
  return names
end

---@private
---@param line table<string, any> of metrics.jsonl
function Monitor:add(line)
  local all, names = line.step and self.steps or self.scores, measured(line)
  local step = math.floor(line.step or line.after_step or 0)
  for _, name in ipairs(names) do
    all[name] = all[name] or Series()
    all[name]:add(step, line[name])
  end
  if self.events then self.events:scalars(step, line.step and "train" or "eval", names, line) end
end

---The pictures cannot be made again without evaluating, so they come from the earlier page, unless they are of steps
---that are to be done again.
---@private
---@param folder string
function Monitor:restorePictures(folder)
  local old = sys.isFile(folder .. "/report.html") and sys.read(folder .. "/report.html") or ""
  local step, source = old:match(OLD_PICTURES .. "\n(.-)<!%-%- end %-%->")
  step = tonumber(step or "") or math.huge
  if step <= self.run.step then self.pictures = html.format(PICTURES, step, html.raw(source)) end
end

---Reads a resumed run's past, and starts an event file. A folder's first gets all that past. A later one takes back
---what came after the checkpoint, which may be an evaluation at its very step.
---@private
function Monitor:catchUp()
  local folder, step, files, last = assert(self.run.folder), self.run.step, 0, {}
  for _, name in ipairs(sys.list(folder.path)) do files = files + (name:find("^events%.out%.tfevents%.") and 1 or 0) end
  local path = ("%s/events.out.tfevents.%04d"):format(folder.path, files + 1) -- they are read in order of name
  if files == 0 then self.events = Events(path, 0) end
  folder:readMetrics(function(line)
    local its_step = line.step or line.after_step
    if type(its_step) ~= "number" or not math.tointeger(its_step) then return end
    self:add(line)
    last = line
  end)
  if files == 0 then return end
  self.events = Events(path, last.after_step and step + 1 or step)
  if last.step then self.events:scalars(step, "train", measured(last), last) end
end

---Starts to follow training.
function Monitor:begin()
  local run = self.run
  self.state = "Training"
  self:catchUp()
  self.events:text(run.step, "settings", yaml.format(run.options.config))
  if run.saved then self:attempt(function() self:restorePictures(sys.parent(run.saved)) end) end
  self:write()
end

---@param line table<string, any> a step's
---@param waited number seconds of it that went on waiting for batches
function Monitor:addStep(line, waited)
  self:add(line)
  self.seconds:add(line.seconds)
  self.waits:add(waited)
  self.samples:add(self.run.samples)
  if sys.clock() >= self.due then self:write() end
end

---@param line table<string, any> an evaluation's
function Monitor:addScores(line)
  self:add(line)
  self:write()
end

---@param draw fun(): report.Figure[]
function Monitor:show(draw)
  self:attempt(function()
    local figures, step = draw(), self.run.step
    local remark = self.run.parts and "after step " .. html.number(step)
    self.pictures = html.format(PICTURES, step, page.section("Results", remark, figures))
    for _, figure in ipairs(self.events and figures or {}) do
      local sheet = figure.sheet
      if sheet then self.events:image(step, figure.title, pixels.jpeg(sheet), sheet:size(3), sheet:size(2)) end
    end
  end)
  self.due = 0
end

---Writes the page for the last time, if the run has one.
---@param problem string? why training cannot go on
function Monitor:close(problem)
  if self.events then
    self.state, self.problem = problem and "Stopped" or self.run.paused and "Paused" or "Finished", problem
    self.events:close()
  end
  if self.events or self.due == 0 then self:write() end
  self.events = nil
end

---@param run train.Run
---@return train.Monitor
return function(run)
  local self = { run = run, state = "Evaluated", steps = {}, scores = {}, pictures = html.raw "", due = math.huge }
  self.seconds, self.waits, self.samples, self.layout = Meter(0.9), Meter(0.9), Meter(0.9), dist.layout()
  return setmetatable(self, Monitor)
end
