-- tests/long/limits.lua times these. The limits on text files are tested with their readers.
local excesses = require "tests.support.excesses"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"

local MOST_MEMORY = 128 << 20

describe("a file that is past a limit, or claims more than it holds,", function()
  for _, kind in ipairs { "weights", "matfile", "image" } do
    it("is refused by name and in little memory as " .. kind, function()
      local folder, paths = scratch.folder(), {}
      for i, case in ipairs(excesses[kind]) do paths[i] = excesses.write(("%s/%s"):format(folder, case[1]), case) end
      local refusals = excesses.refusals(kind, paths)
      for i, case in ipairs(excesses[kind]) do
        assert.matches(paths[i], refusals[i].message, 1, true)
        assert.matches(case[2], refusals[i].message, 1, true)
        assert.is_true(program.isSanitized or refusals[i].peak < MOST_MEMORY, case[1])
      end
    end)
  end
end)
