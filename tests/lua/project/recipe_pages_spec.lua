-- Each recipe's page names all of its keys and flags, and no flag that it lacks.
local flags = require "train.flags"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"

-- Of other programs, and of nnlua itself.
local OTHERS = { ["--compare"] = true, ["--help"] = true, ["--threads"] = true }

for _, task in ipairs { "classify", "reid", "edges", "pose" } do
  describe("docs/" .. task .. ".md", function()
    local recipe = require(task .. ".settings")
    local page, words = scratch.read(("%s/docs/%s.md"):format(program.home, task)), {}
    for code in page:gmatch "`([^`\n]+)`" do
      for word in code:gmatch "[%w_-]+" do words[word:gsub("^%-+", ""):gsub("%-", "_")] = true end
    end

    it("names every key and flag that has an effect", function()
      local missing = {}
      for _, key in ipairs(recipe.keys) do
        local name = key[1]:match("[^.]+$"):gsub("_NP$", ""):gsub("^RANGE_.*", "RANGE_")
        local is_flag = key[1] == recipe.aliases.data or key[1] == recipe.aliases.lr
        missing[#missing + 1] = not (words[name] or is_flag or key.idle) and key[1] or nil
      end
      for _, flag in ipairs(recipe.flags) do
        local long, name = flags.names(flag)
        missing[#missing + 1] = not (words[name] or flag[2] == "ignored" or name:find "_NP$") and long or nil
      end
      assert.same({}, missing)
    end)

    it("names no flag that the recipe lacks", function()
      local known, unknown = {}, {}
      for _, flag in ipairs(flags.all(recipe)) do
        for spelling in flag[1]:gsub("_", "-"):gmatch "%S+" do known[spelling] = true end
      end
      for flag in page:gmatch "%f[-]%-%-%a[%w_-]*" do
        unknown[#unknown + 1] = not (known[flag:gsub("_", "-")] or OTHERS[flag]) and flag or nil
      end
      assert.same({}, unknown)
    end)
  end)
end
