-- One process of tests/fuzz/run.lua: nnlua tests/fuzz/round.lua TARGET SEED SECONDS FOLDER INPUT
local Fuzzer = require "tests.fuzz.fuzzer"
local scratch = require "tests.support.scratch"
local sys = require "sys"

local PATIENCE = 4 -- seconds: under the sanitizers and the line hook, a parser is some ten times slower

local name, seed, seconds, folder, path = ...
local fuzzer = Fuzzer(name, { path = path, seed = tonumber(seed), guided = true, patience = PATIENCE })

local corpus = scratch.mkdir(folder .. "/corpus")
for _, file in ipairs(sys.list(corpus)) do
  if not fuzzer:offer(sys.read(corpus .. "/" .. file)) then os.remove(corpus .. "/" .. file) end
end

local saved = {}
local function save_findings()
  for kind, finding in pairs(fuzzer.findings) do
    if not saved[finding] then
      scratch.write(("%s/findings/%s"):format(folder, kind), finding.input)
      saved[finding] = scratch.write(("%s/findings/%s.txt"):format(folder, kind), finding.fault .. "\n")
    end
  end
end

repeat
  local input = fuzzer:mutant()
  if fuzzer:offer(input) then scratch.write(("%s/%08x"):format(corpus, sys.crc32(input)), input) end
  save_findings()
until os.clock() >= tonumber(seconds)
print(fuzzer.runs, fuzzer.accepted, #fuzzer.pool.inputs, os.clock())
