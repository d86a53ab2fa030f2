-- The command line: the flags that all recipes take, a recipe's own, and KEY VALUE pairs.
local argparse = require "argparse"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local values = require "train.values"

local flags = {}

---@class train.Flag
---@field [1] string its spellings, the long one last
---@field [2] string help
---@field takes string? what its value is called; without this, it takes none
---@field bare string? the value that it has when none follows
---@field process ("count"|"rank")? marks an original's flag for starting one process on each device
---@field repeats boolean? if it is given several times, its values are joined by commas
---@field demo boolean? it is not one of the original's, and so leaves the demo on
---@field idle string? why it changes nothing here
---@field sets string? the key that it stands for, if that has another name
---@field key train.Key? how to read its value, unless the flag stands for a key of the recipe

---@type train.Flag[]
flags.COMMON = {
  { "--config_file", "YAML file of keys", takes = "FILE" },
  { "--data", "the dataset, or its parent folder", takes = "DIR" },
  { "--out", "the run folder (default: runs/<recipe>-<time>)", takes = "DIR" },
  { "--epochs", "epochs to train for", takes = "N" },
  { "--batch-size", "samples in one process's batch", takes = "N" },
  { "--accumulate", "batches in one update", takes = "K" },
  { "--global-batch", "samples in one update, over all ranks; sets the shares and --accumulate", takes = "N" },
  { "--sync-bn", "batch statistics, triplet mining and the edge loss's class balance span all ranks" },
  { "--lr", "learning rate", takes = "RATE" },
  { "--amp", "bf16, fp16 or off: store activations and their gradients in 16 bits", takes = "TYPE" },
  { "--loss-scale", "dynamic, a number or off; skips updates that overflow", takes = "SCALE", sets = "loss_scaling" },
  { "--recompute", "keep few activations and compute the rest again in backward: less memory, more time" },
  { "--workers", "loader threads; 0 loads in the main one", takes = "N" },
  { "--seed", "seed of everything random", takes = "N" },
  { "--max-steps", "pause after this step, with a checkpoint", takes = "N", key = { "--max-steps", 0, min = 0 } },
  { "--checkpoint-every", "steps, or a time such as 90s, 15m or 2h", takes = "N" },
  { "--time-limit", "pause with a checkpoint after this long, such as 90s, 15m or 2h", takes = "TIME" },
  { "--resume", "a checkpoint or run folder to continue, or auto: --out, if it holds a run", takes = "PATH" },
  { "--check-data", "list every unreadable or inconsistent file of the dataset, and stop" },
  { "--skip-bad-images", "carry on past images that cannot be read, and count them" },
  { "--pretrained", "backbone weights: FILE, hf:OWNER/NAME, none or default", takes = "SOURCE", bare = "default" },
  { "--weights", "whole-model weights, to use or fine-tune: FILE or hf:OWNER/NAME", takes = "FILE" },
  { "--download", "fetch the weights that this command needs into the cache, and stop" },
  { "--evaluate", "score the weights" },
  { "--predict", "run the weights on an image or folder", takes = "PATH" },
  { "--results", "write --predict's results to a .csv, .json or .jsonl file", takes = "FILE" },
  { "--export", "write the weights to a .safetensors, .pth or .onnx file", takes = "FILE" },
  { "--profile", "write a Chrome trace of one warm step, print a table of its ops, and stop", takes = "FILE" },
  { "--run-prof", "the same as --profile output.prof" },
  { "--preview", "save a sheet of augmented training samples with their targets, and stop" },
  { "--detect-anomaly", "run unfused, name the op and line that first gave a NaN or infinity, and save the batch" },
  { "--synthetic", "train on random tensors of the real shapes, for timing" },
}

---@param flag train.Flag
---@return string long its long spelling
---@return string name that spelling as a Lua name
function flags.names(flag)
  local long = flag[1]:match("%S+$")
  return long, (long:sub(3):gsub("-", "_"))
end

---Explains a word that is neither a flag nor a key, if it is a usual slip.
---@param word string
---@param schema train.Schema
local function refuse_slip(word, schema)
  if schema.keys[word] then return end
  local name = word:match("^%-*([^=]*)"):gsub("-", "_")
  if schema.keys[name] then mistake.raise("%s: that is a key, so write %s VALUE", word, name) end
  if lfs.attributes(word) and not schema.groups[word] then
    mistake.raise("%s follows no flag; --data and --predict take one path each, which may be a folder", word)
  end
end

---Takes the pairs out, and joins each flag to its value, since argparse takes a value such as -1 for a flag.
---@param words string[]
---@param known train.Flag[]
---@param schema train.Schema
---@return string[] joined
---@return train.Entry[] pairs
---@return string? unknown a flag, at which it stopped
local function separate(words, known, schema)
  local by_spelling = {}
  for _, flag in ipairs(known) do
    for spelling in flag[1]:gsub("_", "-"):gmatch("%S+") do by_spelling[spelling] = flag end
  end
  local function find(word) return by_spelling[word:match("^[^=]*"):gsub("_", "-")] end
  local function is_key_or_flag(word) return schema.keys[word] or word:find("^%u+%.[%u_]+$") or word:find("^%-+%a") end

  local joined, entries, i = {}, {}, 1
  while words[i] do
    local word, following = words[i], words[i + 1]
    local flag, value = find(word), word:match("=(.*)")
    if not flag and (by_spelling[word:sub(1, 2)] or {}).takes then flag, value = find(word:sub(1, 2)), word:sub(3) end
    if not flag then refuse_slip(word, schema) end
    i = i + 1
    if flag and flag.takes then
      if not value and following and not find(following) and not (flag.bare and is_key_or_flag(following)) then
        value, i = following, i + 1
      end
      value = value or flag.bare or ""
      if value == "" then mistake.raise("%s needs a value: %s", flags.names(flag), flag.takes) end
      joined[#joined + 1] = flags.names(flag) .. "=" .. value
    elseif word:find("^%-") then
      joined[#joined + 1] = flag and flags.names(flag) .. (value and "=" .. value or "") or word
      if not flag then return joined, entries, word end -- argparse has something to say about it
    elseif following then
      entries[#entries + 1], i = { name = word, text = values.unquote(following) }, i + 1
    else
      mistake.raise("%s has no value; words that are not flags must be KEY VALUE pairs", word)
    end
  end
  return joined, entries
end

---@param recipe train.Recipe
---@param schema train.Schema
---@return string
local function list_keys(recipe, schema)
  local lines = { "Keys and their defaults; in brackets, the default under a config file, where that differs:" }
  for _, key in ipairs(schema.list) do
    local line, preset = ("   %-28s "):format(key[1]), (recipe.preset or {})[key[1]]
    if preset ~= nil then line = line .. values.format(preset) .. "  " end
    line = line .. (preset == nil and "%s" or "(%s)"):format(values.format(key[2]))
    lines[#lines + 1] = line:gsub("%s+$", "")
  end
  return table.concat(lines, "\n")
end

---The common flags, with the recipe's further spellings, and then its own.
---@param recipe train.Recipe
---@return train.Flag[]
function flags.all(recipe)
  local known = {}
  for i, flag in ipairs(flags.COMMON) do
    local more = (recipe.spellings or {})[select(2, flags.names(flag))]
    known[i] = more and setmetatable({ more .. " " .. flag[1] }, { __index = flag }) or flag
  end
  return table.move(recipe.flags or {}, 1, #(recipe.flags or {}), #known + 1, known)
end

---Reads a command line. After --help, the program ends.
---@param words string[]
---@param recipe train.Recipe
---@param schema train.Schema
---@return table<string, any> given flags by their Lua names
---@return train.Entry[] pairs
function flags.parse(words, recipe, schema)
  local known = flags.all(recipe)
  local parser = argparse(recipe.name, recipe.summary, list_keys(recipe, schema))
  parser:usage(("Usage: nnlua %s [flags] [KEY VALUE]..."):format(words[0] or recipe.name)):help_description_margin(32)
  for _, flag in ipairs(known) do
    local _, name = flags.names(flag)
    local key = recipe.aliases[name] or flag.sets
    local help = flag[2] .. (key and (" (%s)"):format(key) or "")
    local option = flag.takes and parser:option(flag[1], help):argname(flag.takes) or parser:flag(flag[1], help)
    option:target(name)
    if flag.repeats then option:count("*") end
  end

  local joined, entries, unknown = separate(words, known, schema)
  if unknown and unknown:match("^[^=]*") == "--threads" then
    mistake.raise("--threads goes before the recipe: nnlua --threads N %s ...", words[0] or recipe.name)
  end
  local parsed, given = parser:pparse(joined)
  if not parsed then mistake.raise("%s", (given:gsub("\n", ". "))) end
  if unknown then mistake.raise("unknown option '%s'", unknown) end
  for _, flag in ipairs(known) do
    local long, name = flags.names(flag)
    if flag.repeats then given[name] = given[name][1] and table.concat(given[name], ",") end
    if flag.key and given[name] then
      local value, wanted = values.parse(flag.key, given[name])
      if value == nil then mistake.raise('%s must be %s, not "%s"', long, wanted, given[name]) end
      given[name] = value
    end
  end
  return given, entries
end

return flags
