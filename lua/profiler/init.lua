-- Times every kernel call that this thread makes between `start` and `stop`.
local core = require "profiler.core"
local torch = require "torch"

local profiler = {}

---@type {trace: any, start: integer, spans: profiler.Event[]}?
local running

---Starts to record this thread's kernel calls.
function profiler.start()
  if running then torch.fail "the profiler is running already" end
  running = { start = core.now(), spans = {}, trace = core.start() }
end

---Stops recording, and returns what was recorded.
---@return profiler.Profile
function profiler.stop()
  local finish, stopped = core.now(), running or torch.fail "the profiler is not running"
  local trace <close> = stopped.trace
  running = nil
  local events, dropped = core.stop(trace)
  table.move(stopped.spans, 1, #stopped.spans, #events + 1, events)
  return require "profiler.profile"(events, stopped.start, finish, dropped)
end

---Profiles one call. An error stops the profiler on its way out.
---@param fn function
---@param ... any its arguments
---@return profiler.Profile
---@return any ... its results
function profiler.run(fn, ...)
  profiler.start()
  local _ <close> = setmetatable({}, { __close = function() return running and profiler.stop() end })
  local results = table.pack(fn(...))
  return profiler.stop(), table.unpack(results, 1, results.n)
end

local Span = {}

function Span:__close()
  if self.owner ~= running then return end
  table.insert(self.owner.spans, { name = self.name, start = self.start, finish = core.now() })
end

---Names the rest of a block in the trace: `local _ <close> = profiler.span "decode"`.
---@param name string
---@return table? # nil if the profiler is off
function profiler.span(name)
  return running and setmetatable({ name = tostring(name), owner = running, start = core.now() }, Span)
end

return profiler
