-- A short, repeatable run of each target of tests/fuzz. tests/fuzz/run.lua makes the long ones.
local Fuzzer = require "tests.fuzz.fuzzer"
local mistake = require "nnlua.mistake"
local scratch = require "tests.support.scratch"
local sys = require "sys"

local INPUTS = 300

local path = scratch.folder() .. "/input"

local function faults_of(name)
  local fuzzer, faults = Fuzzer(name, { path = path, seed = 1 }), {}
  local sound = fuzzer.accepted
  for _ = 1, INPUTS do fuzzer:offer(fuzzer:mutant()) end
  for _, finding in pairs(fuzzer.findings) do faults[#faults + 1] = finding.fault end
  table.sort(faults)
  return faults, fuzzer.accepted - sound
end

describe("fuzzing", function()
  for _, file in ipairs(sys.list "tests/fuzz/targets") do
    local name = file:gsub("%.lua$", "")
    it("gets a value or a clear error from " .. name, function()
      local faults, accepted = faults_of(name)
      assert.same({}, faults)
      assert.is_true(accepted > 0, "no changed input got through the parser")
    end)
  end

  it("finds the faults of a careless parser", function()
    package.loaded["tests.fuzz.targets.careless"] = {
      tokens = { "x" },
      seeds = function() return { "12 34" } end,
      read = function(file)
        local text = sys.read(file)
        if text:find("x") then mistake.raise("something is wrong") end
        if #text < 5 then mistake.raise("%s: %s", file, select(2, pcall(string.rep))) end
        return #text:match("^12")
      end,
    }
    local faults = table.concat(faults_of "careless", "\n")
    assert.matches("^internal message.*bad argument.*\nno file named.*\nnot a mistake.*length of", faults)
  end)
end)
