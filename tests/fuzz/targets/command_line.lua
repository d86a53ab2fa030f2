-- A recipe's command line, with a word on each line after the first: flags, and KEY VALUE pairs.
local flags = require "train.flags"
local mutate = require "tests.fuzz.mutate"
local settings = require "tests.fuzz.settings"
local sys = require "sys"
local values = require "train.values"

local target = { tokens = { "\n", "\n\n", "\n--", "\n-", " " }, unnamed = true, unguided = true }
table.move(settings.tokens, 1, #settings.tokens, #target.tokens + 1, target.tokens)

function target.seeds()
  local seeds = {}
  for digit = 0, #settings.recipes - 1 do
    local keys = settings.chosen(tostring(digit)).schema.list
    for first = 1, 8 do
      local words = { digit, "--lr=0.1", "--max-steps", "3", "--pretrained", "--sync_bn" }
      for place = first, #keys, 16 do
        words[#words + 1] = keys[place][1] .. "\n" .. values.format(keys[place][2])
      end
      seeds[#seeds + 1] = table.concat(words, "\n")
    end
  end
  return seeds
end

-- Changes one word, or adds one.
function target.inside(text, pool)
  local words = {}
  for word in text:gmatch("[^\n]+") do words[#words + 1] = word end
  local place = math.random(2, #words)
  local word = math.random(2) == 1 and mutate.pick(pool.tokens) or mutate.bytes(words[place], pool)
  if math.random(4) == 1 then table.insert(words, place, word) else words[place] = word end
  return table.concat(words, "\n")
end

function target.read(path)
  local text, words = sys.read(path), {}
  for word in text:gsub("\0", ""):gmatch("\n([^\n]*)") do
    local is_help = word:find("^%-%-help") or word:find("^%-[^-]*h") -- which ends the program
    words[#words + 1] = not is_help and word or nil
  end
  local chosen = settings.chosen(text)
  chosen.schema:apply({}, select(2, flags.parse(words, chosen.recipe, chosen.schema)))
end

return target
