-- Traces a NaN or an infinity to its line. src/graph/anomaly.c finds the op; this knows where each op was written.
local core = require "nn.core"
local element = require "nn.element"
local execute = require "nn.execute"
local latest = require "data.latest"
local members = require "nn.members"
local mistake = require "nnlua.mistake"
local nested = require "nn.nested"
local position = require "nn.position"
local torch = require "torch"

local anomaly = {}

---@class nn.Census
---@field size integer[]
---@field nans integer
---@field infinities integer
---@field first integer the place of the first of those, from 0
---@field least number of the other elements
---@field greatest number

---@class nn.Finding
---@field label string
---@field op string
---@field place integer negative for the gradient of what was recorded there
---@field result nn.Census
---@field [integer] nn.Census the operands

---@class nn.Place
---@field line string?
---@field gradient_line string? of a hand-written backward
---@field pass string?
---@field module nn.Module?
---@field outermost nn.Module?

---@type nn.Place[]
local places = {}
---The numbers of each module's places, by pass and line. Those outside any module are under `anomaly`.
local numbers = setmetatable({}, { __mode = "k" })

---The number of the place from which an op is being called.
---@return integer
local function locate()
  local module, line, gradient_line = members.running[#members.running], nil, nil
  if module and debug.getinfo(2, "f").func == core.foreign then
    line, gradient_line = position.of(module.updateOutput), position.of(module.updateGradInput)
  end
  line = line or position.current()
  local pass = core.isInBackward() and "backward" or module and "forward"
  local known, key = numbers[module or anomaly] or {}, ("%s %s"):format(pass, line)
  if not known[key] then
    local place = { line = line, gradient_line = gradient_line, pass = pass }
    place.module, place.outermost = module, members.running[1]
    places[#places + 1] = setmetatable(place, { __mode = "v" })
    numbers[module or anomaly], known[key] = known, #places
  end
  return known[key]
end

---@param census nn.Census
local function faults_of(census)
  local parts = { census.nans > 0 and census.nans .. " NaN" or nil }
  parts[#parts + 1] = census.infinities > 0 and census.infinities .. " infinite" or nil
  return parts[1] and table.concat(parts, " and ")
end

---@param census nn.Census
local function describe_values(census)
  local faults, has_finite = faults_of(census), census.least <= census.greatest
  if #census.size == 0 and has_finite then return ("%g"):format(census.least) end
  if #census.size == 0 then return census.nans > 0 and "NaN" or "infinite" end
  local parts = { "size " .. table.concat(census.size, "x"), faults }
  if has_finite then
    parts[#parts + 1] = ("%sfrom %g to %g"):format(faults and "the rest " or "", census.least, census.greatest)
  end
  return table.concat(parts, ", ")
end

---@param place nn.Place
---@param checked nn.Module
local function describe_module(place, checked)
  for _, root in ipairs { checked, place.outermost } do
    for _, member in ipairs(members.all(root)) do
      if member.value == place.module then
        return ("%s, an %s in the %s"):format(member.name, torch.type(place.module), torch.type(root))
      end
    end
  end
  return torch.type(place.module)
end

---@param line string? FILE:NUMBER
---@return string?
local function source_at(line)
  local path, number = (line or ""):match("^(.*):(%d+)$")
  local file <close> = path and io.open(path)
  local text
  for _ = 1, file and tonumber(number) or 0 do text = assert(file):read() end
  return text and text:match("^%s*(.-)%s*$")
end

---The names of what was not finite before the pass began.
---@param given table
---@return string[]
local function faulty_among(given)
  local names = {}
  local function check(name, value)
    for _, tensor in ipairs(nested.flatten(value)) do
      if torch.mul(tensor:detach(), 0):ne(0):any() then return table.insert(names, name) end
    end
  end
  check("the input", given.input)
  check("the target", given.target)
  check("the output's gradient", given.gradient)
  for _, parameter in ipairs(given.module:namedParameters()) do check(parameter.name, parameter.value) end
  if #names > 4 then return { names[1], names[2], names[3], ("%d more"):format(#names - 3) } end
  return names
end

---@param given table
---@param path string
---@return string
local function save(given, path)
  local kept = { state = given.module:state(), batch = latest.batch, files = latest.names }
  kept.input, kept.target, kept.gradient = given.input, given.target, given.gradient
  local saved, problem = pcall(torch.save, path, kept)
  if not saved then return "not saved: " .. tostring(problem) end
  return ("saved: %s holds %s"):format(path, table.concat(nested.keys(kept), ", "))
end

---@param found nn.Finding
---@param given table
---@param options nn.AnomalyOptions
local function report(found, given, options)
  local place, notes = places[math.abs(found.place)] or {}, {}
  local function note(format, ...) notes[#notes + 1] = format:format(...) end
  local line = found.place < 0 and place.gradient_line or place.line
  local code = source_at(line)
  if code then note("line: %s", code) end
  if place.module then note("module: %s", describe_module(place, given.module)) end

  local was_faulty = false
  for i, operand in ipairs(found) do
    note("operand %d: %s", i, describe_values(operand))
    was_faulty = was_faulty or faults_of(operand) ~= nil
  end
  local index, row = element(found.result.size, found.result.first)
  note("result: %s%s", describe_values(found.result), row and "; the first is at " .. index or "")
  local names = latest.names or {}
  local spares_some = found.result.least <= found.result.greatest
  if row and spares_some and found.result.size[1] == #names then note("sample %d: %s", row, names[row]) end
  local earlier = was_faulty and faulty_among(given) or {}
  if earlier[1] then note("not finite beforehand: %s", table.concat(earlier, ", ")) end
  local path = type(options.path) == "function" and options.path() or options.path
  if path then note("%s", save(given, path --[[@as string]])) end

  local op = found.place < 0 and "the gradient of " .. found.label or found.label
  local pass = found.place < 0 and "backward" or place.pass
  mistake.raiseWithNotes(notes, "%s%s gave %s %s%s", line and line .. ": " or "", op,
    found.result.nans > 0 and "NaN" or "infinity", pass and ("in the %s pass"):format(pass) or "outside any module",
    options.when and " " .. options.when() or "")
end

---@return boolean
function anomaly.isOn() return execute.watcher ~= nil end

---@param given nn.AnomalyOptions|boolean|nil
function anomaly.detect(given)
  local defaults = { path = "anomaly.safetensors", overflow = false, when = false }
  local options = require "torch.options"("nn.detectAnomaly", type(given) ~= "boolean" and given or nil, defaults)
  local function check(pass)
    local found = core.anomaly()
    if not found or options.overflow and pass.gradient and found.place < 0 and found.result.nans == 0 then return end
    report(found, pass, options)
  end
  local on = given ~= false
  position.stopFollowing() -- an error in the hook itself, for want of memory, cuts short the pass's own attempt
  core.watch(on and locate or nil)
  execute.watcher = on and { begin = position.follow, check = check } or nil
  latest.wanted, latest.batch, latest.names = on, nil, nil
end

return anomaly
