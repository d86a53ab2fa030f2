-- Config files: YAML's events, and the values of each recipe's keys.
local mutate = require "tests.fuzz.mutate"
local nested = require "nn.nested"
local scratch = require "tests.support.scratch"
local settings = require "tests.fuzz.settings"
local sys = require "sys"
local yaml = require "train.yaml"

local target = { tokens = mutate.words "&a *a <<: !!binary !!str --- ... | > ? # %YAML YQ==" }
for _, token in ipairs { " ", "  ", "\t", "\n", "\r", ": ", "\n- ", "\u{FEFF}", "\u{A0}", "\u{2028}", "\u{85}" } do
  table.insert(target.tokens, token)
end
for i = 1, #settings.tokens, 3 do table.insert(target.tokens, settings.tokens[i]) end

-- The comment on the first line names the recipe.
local function recipe_of(text) return settings.chosen(text:sub(2, 2)) end

function target.seeds()
  local seeds = {
    "#0\r\nMODEL:\r\n\tNAME: &a ('resnet50')\r\n\tPRETRAIN_PATH: *a\r\nSOLVER:\r\n\tSTEPS:\r\n\t\t- 4\r\n\t\t- 7\r\n",
    '#0\nINPUT: {SIZE_TRAIN: [256, 128]}\nOUTPUT_DIR: "a\\tb"\nMODEL:\n  PRETRAIN_PATH: !!binary /w==\n',
  }
  for digit = 0, #settings.recipes - 1 do
    local schema = recipe_of("#" .. digit).schema
    for piece, lines in ipairs { {}, {}, {}, {} } do -- short files leave more of their mutants valid
      for place = piece, #schema.list, 4 do
        lines[#lines + 1] = yaml.format { [schema.list[place][1]] = schema.list[place][2] }
      end
      seeds[#seeds + 1] = ("#%d\n%s"):format(digit, table.concat(lines))
    end
  end
  return seeds
end

-- Changes one value, and leaves its key.
function target.inside(text, pool)
  local value, after = text:match(": ([^\n]*)(.*)", math.random(#text))
  local start = text:sub(1, #text - #value - #after)
  return start .. (math.random(3) == 1 and mutate.pick(pool.tokens) or mutate.bytes(value, pool)) .. after
end

-- Checks that the settings come back from the config.yml that a run would write.
function target.read(path)
  local chosen = recipe_of(sys.read(path))
  local schema = chosen.schema
  local given = schema:apply({}, yaml.read(path, chosen.recipe.dialect))
  os.remove(path .. ".yml")
  local accepted, again = pcall(function()
    return schema:apply({}, yaml.read(scratch.write(path .. ".yml", yaml.format(given))))
  end)
  if not accepted and tostring(again):find("single quotes") then return end -- a missing path with a control character
  assert(accepted and nested.equal(given, again), "the settings do not come back as they were written")
end

return target
