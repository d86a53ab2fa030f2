-- Feeds one parser changed files, and judges what it does with each. A file in tests/fuzz/targets returns:
--   seeds(path)               valid files, as strings; it may use `path` to make them
--   tokens, values            strings that mean something in the format; other values to put in its tables
--   inside(file, pool, path)  optional: a change beneath the file's lengths and checksums, which it mends
--   read(path)                parses the file and uses the result. It may assert that the result is right
--   unnamed                   true if the input is not a file, so that a refusal cannot name one
--   unguided                  true if most of the lines that run are a library's, and not worth following
local mistake = require "nnlua.mistake"
local mutate = require "tests.fuzz.mutate"
local sys = require "sys"
local torch = require "torch"

local MAX_INPUT_BYTES, MAX_MEMORY_BYTES, MAX_OUTCOMES = 1 << 16, 256 << 20, 500
local INTERNAL = {
  "%.lua:%d+:", "attempt to %a+", "bad argument", "stack overflow", "not enough memory", "out of memory",
  "has no integer representation", "table index is", "invalid value", "invalid order", "assertion failed",
}

local Fuzzer = {}
Fuzzer.__index = Fuzzer

-- A message without its names and numbers.
local function gist(message, path)
  local first, last = message:find(path, 1, true)
  if first then message = message:sub(1, first - 1) .. message:sub(last + 1) end
  return (message:gsub("/%S*/lua/", ""):gsub('".*"', ""):gsub("%f[']'.*'", ""):gsub("[^%a.]+", " "):sub(1, 100))
end

-- What is wrong with an error, if anything.
function Fuzzer:faultIn(problem)
  local message = tostring(problem)
  if not mistake.is(problem) then return "not a mistake: " .. message end
  for _, pattern in ipairs(INTERNAL) do
    if message:find(pattern) then return "internal message: " .. message end
  end
  if not self.target.unnamed and not message:find(self.path, 1, true) then return "no file named: " .. message end
end

-- Calls the parser, and says whether it went from one line of Lua to another in a way not seen before.
function Fuzzer:trace()
  local seen, last, is_new = self.steps, 0, false
  debug.sethook(function(_, line)
    local step = last << 12 | line
    last = line
    if not seen[step] then seen[step], is_new = true, true end
  end, "l")
  local parsed, result = pcall(self.target.read, self.path)
  debug.sethook()
  return parsed, result, is_new
end

-- Runs one input. Returns what was wrong, or nil; and whether the parser did something new with it.
function Fuzzer:try(input)
  os.remove(self.path) -- some file systems flush a file that was truncated
  local file = assert(io.open(self.path, "wb"))
  assert(file:write(input))
  assert(file:close())

  local start, heap, used = os.clock(), collectgarbage("count"), torch.memory(true).used
  local parsed, result, is_new
  if self.guided then parsed, result, is_new = self:trace() else parsed, result = pcall(self.target.read, self.path) end
  local seconds, bytes = os.clock() - start, torch.memory().peak - used + (collectgarbage("count") - heap) * 1024
  self.runs, self.accepted = self.runs + 1, self.accepted + (parsed and 1 or 0)

  local fault = not parsed and self:faultIn(result)
    or bytes > MAX_MEMORY_BYTES and ("too much memory: %.0f MB"):format(bytes / 2 ^ 20)
    or seconds > self.patience and ("too slow: %.1f s"):format(seconds)
  if fault then return fault, false end
  local outcome = parsed and tostring(result) or gist(tostring(result), self.path) -- all that C code shows of itself
  if not self.outcomes[outcome] and #self.outcomes < MAX_OUTCOMES then
    self.outcomes[outcome], self.outcomes[#self.outcomes + 1], is_new = true, outcome, true
  end
  return nil, is_new or false
end

-- Runs an input, and keeps it: as a finding, the shortest of its kind, or else to be changed further.
function Fuzzer:offer(input, always)
  local fault, is_new = self:try(input)
  if fault then
    local kind = ("%08x"):format(sys.crc32(gist(fault, self.path)))
    local known = self.findings[kind]
    if not known or #input < #known.input then self.findings[kind] = { input = input, fault = fault } end
  elseif is_new or always then
    table.insert(self.pool.inputs, input)
  end
  return is_new
end

-- One of the kept inputs, changed.
function Fuzzer:mutant()
  local inputs = self.pool.inputs
  local input = inputs[math.random(math.random(3) == 1 and self.seeds or #inputs)]
  if self.target.inside and math.random(4) > 1 then
    local mended, changed = pcall(self.target.inside, input, self.pool, self.path .. ".inside")
    if mended and changed then return changed:sub(1, MAX_INPUT_BYTES) end
  end
  return mutate.bytes(input, self.pool):sub(1, MAX_INPUT_BYTES)
end

-- Options: `path`, the file that holds each input in turn; `seed`; `guided`, to follow the lines of Lua that run, which
-- is slower and not repeatable; and `patience`, the processor seconds that an input may take.
return function(name, options)
  local target = require("tests.fuzz.targets." .. name)
  local self = setmetatable({
    target = target, path = options.path, patience = options.patience or math.huge,
    guided = options.guided and not target.unguided,
    pool = { inputs = {}, tokens = target.tokens, values = target.values },
    steps = {}, outcomes = {}, findings = {}, runs = 0, accepted = 0,
  }, Fuzzer)
  torch.manualSeed(1)
  for _, seed in ipairs(target.seeds(self.path)) do self:offer(seed, true) end
  self.seeds = #self.pool.inputs
  math.randomseed(options.seed)
  return self
end
