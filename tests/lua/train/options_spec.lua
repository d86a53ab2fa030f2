local mistake = require "nnlua.mistake"
local read_options = require "train.options"
local scratch = require "tests.support.scratch"
local yaml = require "train.yaml"

local recipe = {
  name = "toy",
  summary = "A recipe for tests.",
  keys = {
    { "NET.NAME", "small", choices = { "small", "no" } },
    { "NET.SIZE", { 4, 2 }, count = 2, min = 1 },
    { "NET.MEAN", { 0.5 } },
    { "NET.BIAS", false },
    { "NET.SOURCE", "" },
    { "SOLVER.RATE", 0.1, above = 0 },
    { "SOLVER.SHIFT", 0.0 },
    { "SOLVER.EPOCHS", 5, min = 1 },
    { "ROOT", "./data" },
  },
  aliases = { lr = "SOLVER.RATE", epochs = "SOLVER.EPOCHS", data = "ROOT", pretrained = "NET.SOURCE" },
  flags = { { "-g --npus", "processes", takes = "N", key = { "--npus", 1 } } },
  preset = { ["SOLVER.EPOCHS"] = 120 },
  demo = { ["NET.SIZE"] = { 1, 1 } },
}

local file = scratch.folder() .. "/config.yml"

local function config(words) return read_options(recipe, words).config end

local function config_from(text, ...) return config { "--config_file", scratch.write(file, text), ... } end

local function refusal(read, ...)
  local accepted, problem = pcall(read, ...)
  assert.is_false(accepted)
  assert.is_true(mistake.is(problem), tostring(problem))
  assert.not_matches("\n", tostring(problem))
  return tostring(problem)
end

describe("options", function()
  it("go from the preset or a config file, to flags, to pairs", function()
    assert.equal(120, config({}).SOLVER.EPOCHS)
    assert.equal(5, config_from("").SOLVER.EPOCHS)
    local text = "SOLVER:\n  EPOCHS: 6\n"
    assert.equal(6, config_from(text).SOLVER.EPOCHS)
    assert.equal(7, config_from(text, "--epochs", "7").SOLVER.EPOCHS)
    assert.equal(8, config_from(text, "SOLVER.EPOCHS", "8", "--epochs=7").SOLVER.EPOCHS)
  end)

  it("make a demo only when nothing says what to train on", function()
    assert.same({ 1, 1 }, config({ "--epochs", "2", "--pretrained", "none" }).NET.SIZE)
    for _, words in ipairs {
      { "--data", "x" }, { "ROOT", "x" }, { "--synthetic" }, { "-g", "1" }, { "--pretrained" },
      { "--config-file", scratch.write(file) },
    } do
      assert.is_false(read_options(recipe, words).demo, words[1])
    end
  end)

  it("take negative numbers as values", function()
    local read = config { "--seed", "-1", "SOLVER.SHIFT", "-0.5" }
    assert.same({ -1, -0.5 }, { read.seed, read.SOLVER.SHIFT })
  end)

  it("do not let a bare flag swallow a key or another flag", function()
    local read = config { "--pretrained", "NET.BIAS", "True" }
    assert.same({ "default", true }, { read.NET.SOURCE, read.NET.BIAS })
    assert.equal("default", config({ "--pretrained", "--synthetic" }).NET.SOURCE)
    assert.equal("default", config({ "--pretrained", "-g1" }).NET.SOURCE)
    assert.matches("unknown option '%-%-epoch'", refusal(config, { "--pretrained", "--epoch", "3" }))
    assert.equal("W.safetensors", config({ "--pretrained", "W.safetensors" }).NET.SOURCE)
    assert.matches("%-%-data needs a value", refusal(config, { "--data", "--synthetic" }))
  end)

  it("say where the program's --threads goes", function()
    assert.matches("goes before the recipe: nnlua %-%-threads N", refusal(config, { "--threads", "1" }))
  end)

  it("read Python's literals in pairs, and a flag's text as it is", function()
    local read = config { "NET.NAME", "('no')", "NET.SIZE", "(30, 5_5,)", "NET.MEAN", "[]", "--data", "'a b'" }
    assert.same({ "no", { 30, 55 }, {}, "'a b'" }, { read.NET.NAME, read.NET.SIZE, read.NET.MEAN, read.ROOT })
    assert.equal("(old)", config({ "ROOT", "(old)" }).ROOT)
  end)

  it("name a value that does not fit, and what would", function()
    for _, case in ipairs {
      { "SOLVER.EPOCHS", "2.5", "a whole number of at least 1" },
      { "SOLVER.EPOCHS", "010", "a whole number" },
      { "SOLVER.EPOCHS", "99999999999999999999", "a whole number" },
      { "SOLVER.RATE", "0", "a number above 0" },
      { "SOLVER.RATE", "0,5", "a number" },
      { "SOLVER.RATE", "1e999", "a number" },
      { "NET.SIZE", "[1,2,3]", "a list of 2" },
      { "NET.SIZE", "[1,,2]", "a list of 2" },
      { "NET.SIZE", "7", "a list of 2" },
      { "NET.BIAS", "maybe", "yes or no" },
      { "NET.NAME", "large", "one of small, no" },
      { "checkpoint_every", "1.5", "a number of steps" },
    } do
      local message = refusal(config, { case[1], case[2] })
      assert.matches(case[1] .. " must be " .. case[3], message, 1, true)
      assert.matches(case[2], message, 1, true)
    end
    assert.matches("^%-%-lr: ", refusal(config, { "--lr", "fast" }))
    assert.matches("^%-%-max%-steps must be", refusal(config, { "--max-steps", "-1" }))
  end)

  it("suggest a key or flag that is close", function()
    assert.matches("SOLVER.EPOCS; did you mean SOLVER.EPOCHS", refusal(config, { "SOLVER.EPOCS", "1" }))
    assert.matches("did you mean NET.SIZE", refusal(config, { "INPUT.SIZE", "1" }))
    assert.matches("lists the keys", refusal(config, { "COMPLETELY.DIFFERENT", "1" }))
    assert.matches("'%-%-epoch'.*'%-%-epochs'", refusal(config, { "--epoch", "1" }))
    assert.matches("NET.BIAS has no value", refusal(config, { "NET.BIAS" }))
  end)

  it("need weights for anything but training", function()
    assert.matches("%-%-weights", refusal(config, { "--evaluate" }))
    assert.matches("model.xyz.*safetensors", refusal(config, { "--export", "model.xyz" }))
  end)
end)

describe("a config file", function()
  local clean = "NET:\n  NAME: no\n  BIAS: on  # é\n  SIZE:\n    - 8\n    - 9\nSOLVER:\n  RATE: 1e-4\n"

  it("is read by the keys' types", function()
    local read = config_from(clean)
    assert.same({ "no", true, { 8, 9 }, 1e-4 }, { read.NET.NAME, read.NET.BIAS, read.NET.SIZE, read.SOLVER.RATE })
  end)

  it("may come from Windows", function()
    local function widen(character) return string.pack("<I2", utf8.codepoint(character)) end
    local wide = "\xFF\xFE" .. clean:gsub(utf8.charpattern, widen)
    for _, text in ipairs { "\xEF\xBB\xBF" .. clean, clean:gsub("\n", "\r\n"), wide } do
      assert.same(config_from(clean), config_from(text))
    end
  end)

  it("gets a notice if it is empty", function()
    local options = read_options(recipe, { "--config_file", scratch.write(file) })
    assert.same({ file .. " holds no settings" }, options.notices)
  end)

  it("may have aliases and empty groups", function()
    assert.equal(0.5, config_from("NET:\nSOLVER:\n  RATE: &half 0.5\n  SHIFT: *half\n").SOLVER.SHIFT)
  end)

  it("is named, with the line, in each mistake", function()
    for text, expected in pairs {
      ["NET:\n  NAEM: no\n"] = ":2: unknown key NET.NAEM",
      ["NET:\n  BIAS: on\n  BIAS: off\n"] = ":3: NET.BIAS was already given on line 2",
      ["SOLVER:\n  RATE: [1]\n"] = ":2: SOLVER.RATE must be a number",
      ["SOLVER:\n  RATE:\n"] = ":2: SOLVER.RATE must be a number",
      ["NET: 3\n"] = ":1: NET is a group",
      ["NET:\n\tBIAS: on\n"] = ":2: not valid YAML",
      ["```yaml\n"] = ":1: not valid YAML",
      ["# caf\xE9 au lait\n"] = " is not UTF-8",
      ["- 1\n"] = ":1: expected KEY: VALUE",
    } do
      assert.matches(file .. expected, refusal(config_from, text), 1, true)
    end
    assert.matches("cannot read nowhere.yml", refusal(config, { "--config_file", "nowhere.yml" }))
  end)

  it("is written so that it reads back exactly", function()
    local original = config { "SOLVER.RATE", "0.30000000000000004", "NET.MEAN", "[]", "--data", 'a: "b" #\\\né' }
    assert.same(original, config_from(yaml.format(original)))
  end)
end)
