-- What the targets for config files and command lines share. An input's first byte chooses the recipe.
local Schema = require "train.schema"
local flags = require "train.flags"
local mutate = require "tests.fuzz.mutate"
local sys = require "sys"

local settings = { recipes = {} }

settings.tokens = mutate.words [[yes no True null ~ ~/ 1e-4 1_000 0,5 0x10 010 .5 -1 [1,2] (1,2) ('a') [ ] ( ) { } , : -
  ' " \ \0 \x41 \u00e9 \ud800 = é % %s]]
for _, task in ipairs { "reid", "classify", "edges", "pose" } do
  local recipe = require(task .. ".settings")
  local schema = Schema(recipe.keys)
  local nearest = schema.nearest -- which would take nearly all the time, as most changes misspell a key
  function schema:nearest(name) return sys.crc32(name) % 32 == 0 and nearest(self, name) or nil end
  table.insert(settings.recipes, { recipe = recipe, schema = schema })
  for _, key in ipairs(recipe.keys) do table.insert(settings.tokens, key[1]) end
  for _, flag in ipairs(flags.all(recipe)) do mutate.words(flag[1], settings.tokens) end
end

function settings.chosen(text) return settings.recipes[(text:byte() or 0) % #settings.recipes + 1] end

return settings
