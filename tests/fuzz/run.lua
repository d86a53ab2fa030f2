-- Fuzzes parsers at length: build-asan/nnlua tests/fuzz/run.lua [TARGET...]. It works in rounds, each a process of its
-- own, so that a crash or a hang is one more finding and not the end. docs/testing.md has more.
local Fuzzer = require "tests.fuzz.fuzzer"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local sys = require "sys"

local ROUND_SECONDS, GRACE_SECONDS = 60, 20
local SANITIZERS = {
  ASAN_OPTIONS = "max_allocation_size_mb=256:quarantine_size_mb=16:malloc_context_size=4",
  UBSAN_OPTIONS = "print_stacktrace=1",
}

local parser = require "argparse"("nnlua tests/fuzz/run.lua")
parser:argument("targets", "Files of tests/fuzz/targets, without .lua; by default all"):args("*")
parser:option("--seconds", "Processor seconds for each", "900", tonumber)
parser:option("--seed", "Of the first round", "1", tonumber)
parser:option("--out", "Keeps each target's corpus, which a later run builds on, and its findings", "runs/fuzz")
parser:option("--replay", "Runs this one input instead")
local options = parser:parse { ... }
local path = scratch.folder() .. "/input"

local function findings_in(folder)
  return sys.isFolder(folder .. "/findings") and #sys.list(folder .. "/findings") // 2 or 0
end

-- Returns the inputs run, those accepted, and the seconds. A round that died tells none of them.
local function run_round(name, seed, seconds, folder)
  local status, out, err = program.execute {
    "sh", "-c", 'ulimit -t "$0" && exec "$@"', math.ceil(seconds) + GRACE_SECONDS, env = SANITIZERS,
    program.path, "--threads", 1, program.home .. "/tests/fuzz/round.lua", name, seed, seconds, folder, path,
  }
  if status == 0 then return out:match("(%d+)\t(%d+)\t%d+\t(%S+)\n$") end
  local place = ("%s/findings/died-%d"):format(folder, seed)
  scratch.write(place, sys.isFile(path) and sys.read(path) or "")
  scratch.write(place .. ".txt", ("ended with status %d\n%s"):format(status, err))
end

local function fuzz(name)
  local folder = ("%s/%s"):format(options.out, name)
  local runs, accepted, seconds, seed = 0, 0, 0, options.seed
  for first = 0, options.seconds - 1, ROUND_SECONDS do
    local ran, took, spent = run_round(name, seed, math.min(ROUND_SECONDS, options.seconds - first), folder)
    runs, accepted, seconds, seed = runs + (ran or 0), accepted + (took or 0), seconds + (spent or 0), seed + 1
  end
  local findings = findings_in(folder)
  print(("%s: %.0f seconds, %d inputs, %d accepted, %d findings"):format(name, seconds, runs, accepted, findings))
  io.stdout:flush()
  return findings == 0
end

local function replay(name)
  local fault = Fuzzer(name, { path = path, seed = options.seed }):try(sys.read(options.replay))
  print(fault or "nothing is wrong")
  return not fault
end

local names, is_clean = options.targets, true
for i, file in ipairs(#names == 0 and sys.list(program.home .. "/tests/fuzz/targets") or {}) do
  names[i] = file:gsub("%.lua$", "")
end
for _, name in ipairs(names) do is_clean = (options.replay and replay or fuzz)(name) and is_clean end
os.exit(is_clean, true)
