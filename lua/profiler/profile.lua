-- What the profiler recorded, as tables to read and as a Chrome trace.
local json = require "sys.json"
local sys = require "sys"
local torch = require "torch"

---A kernel call; or a span, which has only a name and times.
---@class profiler.Event
---@field name string
---@field start integer nanoseconds, as are the next two
---@field finish integer
---@field own integer? the time not spent in other kernel calls
---@field pass string? "forward", "backward", "update" or "other"
---@field fused string?
---@field shapes string?
---@field flops integer?
---@field bytes integer?

---@class profiler.Row
---@field pass string
---@field name string
---@field detail string shapes and what was fused, if the rows are by shape
---@field calls integer
---@field seconds number
---@field flops number
---@field bytes number

---@class profiler.Profile
---@field events profiler.Event[] in the order in which they began
---@field seconds number from start to stop
---@field dropped integer kernel calls that there was no room for
---@field package start integer
local Profile = {}
Profile.__index = Profile

local PASSES = { forward = true, backward = true, update = true }

---Gives each kernel call the outermost pass that it ran in. One that calls back into Lua may hold others.
---@param events profiler.Event[]
local function attribute(events)
  local pass, open = { name = "other", finish = 0 }, {}
  for _, event in ipairs(events) do
    if event.flops then
      while #open > 0 and open[#open].finish <= event.start do open[#open] = nil end
      event.pass, event.own = event.start < pass.finish and pass.name or "other", event.finish - event.start
      if #open > 0 then open[#open].own = open[#open].own - event.own end
      open[#open + 1] = event
    elseif PASSES[event.name] and event.start >= pass.finish then
      pass = event
    end
  end
end

---Totals for each op in each pass, the slowest first.
---@param by_shape boolean? also apart for each set of shapes and fused ops
---@return profiler.Row[]
function Profile:rows(by_shape)
  local rows, found = {}, {}
  for _, event in ipairs(self.events) do
    if event.flops then
      local detail = by_shape and event.shapes .. (event.fused ~= "" and " with " .. event.fused or "") or ""
      local key = table.concat({ event.pass, event.name, detail }, "\n")
      if not found[key] then
        found[key] = { pass = event.pass, name = event.name, detail = detail, calls = 0, seconds = 0, flops = 0,
          bytes = 0 }
        rows[#rows + 1] = found[key]
      end
      local row = found[key]
      row.calls, row.seconds = row.calls + 1, row.seconds + event.own / 1e9
      row.flops, row.bytes = row.flops + event.flops, row.bytes + event.bytes
    end
  end
  table.sort(rows, function(a, b) return a.seconds > b.seconds end)
  return rows
end

---@param name string
---@param rows profiler.Row[]
---@param first integer
---@return profiler.Row
local function sum_from(name, rows, first)
  local sum = { pass = "", name = name, detail = "", calls = 0, seconds = 0, flops = 0, bytes = 0 }
  for i = first, #rows do
    for _, key in ipairs { "calls", "seconds", "flops", "bytes" } do sum[key] = sum[key] + rows[i][key] end
  end
  return sum
end

---@param amount number
---@param seconds number
---@return string
local function billions_a_second(amount, seconds)
  return amount > 0 and seconds > 0 and ("%.1f"):format(amount / seconds / 1e9) or "-"
end

---The rows as text, and the time that was spent outside kernels.
---@param options {byShape: boolean?, limit: integer?}? rows past the limit, 30, are summed
---@return string
function Profile:table(options)
  options = require "torch.options"("table", options, { byShape = false, limit = 30 })
  local rows = self:rows(options.byShape)
  local shown, all = table.move(rows, 1, math.min(#rows, options.limit), 1, {}), sum_from("all kernels", rows, 1)
  if #rows > #shown then shown[#shown + 1] = sum_from(#rows - #shown .. " more", rows, #shown + 1) end
  shown[#shown + 1] = all
  shown[#shown + 1] = sum_from("outside kernels", {}, 1)
  shown[#shown].seconds = self.seconds - all.seconds

  local LINE = "%-8s %6s %10s %7s %8s %7s  %s"
  local lines = { LINE:format("pass", "calls", "ms", "share", "GFLOP/s", "GB/s", "op") }
  for _, row in ipairs(shown) do
    lines[#lines + 1] = LINE:format(row.pass, row.calls > 0 and row.calls or "", ("%.3f"):format(row.seconds * 1e3),
      ("%.1f%%"):format(100 * row.seconds / self.seconds), billions_a_second(row.flops, row.seconds),
      billions_a_second(row.bytes, row.seconds), row.name .. (row.detail ~= "" and ": " .. row.detail or ""))
  end
  if self.dropped > 0 then lines[#lines + 1] = self.dropped .. " calls did not fit, and count as outside kernels" end
  return table.concat(lines, "\n")
end

function Profile:__tostring() return self:table() end

---Writes Chrome's trace event format, which Perfetto opens.
---@param path string
---@param rank integer? names the process; 0
function Profile:save(path, rank)
  local process = { name = ("nnlua rank %d, %d threads"):format(rank or 0, torch.getnumthreads()) }
  local id = (rank or 0) + 1 -- Perfetto takes process 0 for the idle task
  local lines = { json.encode { ph = "M", name = "process_name", pid = id, tid = id, args = process } }
  for _, event in ipairs(self.events) do
    lines[#lines + 1] = json.encode {
      ph = "X", name = event.name, cat = event.pass or "span", pid = id, tid = id,
      ts = (event.start - self.start) / 1e3, dur = (event.finish - event.start) / 1e3,
      args = event.flops and { shapes = event.shapes, fused = event.fused, flops = event.flops, bytes = event.bytes },
    }
  end
  sys.replace(path, '{"displayTimeUnit":"ms","traceEvents":[\n' .. table.concat(lines, ",\n") .. "\n]}\n")
end

---@param events profiler.Event[]
---@param start integer
---@param finish integer
---@param dropped integer
---@return profiler.Profile
return function(events, start, finish, dropped)
  table.sort(events, function(a, b) return a.start < b.start or a.start == b.start and a.finish > b.finish end)
  attribute(events)
  return setmetatable({ events = events, start = start, seconds = (finish - start) / 1e9, dropped = dropped }, Profile)
end
