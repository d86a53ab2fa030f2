local read_options = require "train.options"
local refusal = require "tests.support.refusal"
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
    { "ROOT", "./data", path = true, reread = true },
  },
  aliases = { lr = "SOLVER.RATE", epochs = "SOLVER.EPOCHS", data = "ROOT", pretrained = "NET.SOURCE" },
  flags = { { "-g --npus", "processes", takes = "N", key = { "--npus", 1 } } },
  preset = { ["SOLVER.EPOCHS"] = 120 },
  demo = { ["NET.SIZE"] = { 1, 1 } },
}

local file = scratch.folder() .. "/config.yml"

local function config(words) return read_options(recipe, words).config end

local function config_from(text, ...) return config { "--config_file", scratch.write(file, text), ... } end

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
      { "SOLVER.RATE", "0,5", "written with a decimal point" },
      { "NET.MEAN", "[1,5, 2,5]", "written with a decimal point" },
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

  it("explain a key that is written as a flag or with =, and a path without its flag", function()
    for _, words in ipairs { { "--NET.BIAS", "yes" }, { "--NET.BIAS=yes" }, { "NET.BIAS=yes" } } do
      assert.equal(words[1] .. ": that is a key, so write NET.BIAS VALUE", refusal(config, words))
    end
    local photo = scratch.write(scratch.folder() .. "/b.jpg")
    for _, words in ipairs { { photo }, { "--predict", "a.jpg", photo, "c.jpg" } } do
      assert.matches(photo .. " follows no flag", refusal(config, words), 1, true)
    end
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

  it("gives the same settings however it was saved or typed", function()
    local function wide(order)
      return (("\u{FEFF}" .. clean):gsub(utf8.charpattern, function(c) return order:pack(utf8.codepoint(c)) end))
    end
    for name, text in pairs {
      mark = "\u{FEFF}" .. clean,
      crlf = clean:gsub("\n", "\r\n"),
      cr = clean:gsub("\n", "\r"),
      ["UTF-16LE"] = wide "<I2",
      ["UTF-16BE"] = wide ">I2",
      blanks = "\n \n" .. clean:gsub("\n", " \n\t\n\n"),
      comments = "# top\n---\n" .. clean:gsub("\n", "\t# beside\n\t# below\n"),
      tabs = clean:gsub("  ", "\t"):gsub(": ", ":\t"),
      pasted = clean:gsub("  ", "\u{A0}\u{A0}"):gsub(": ", ":\u{A0}"):gsub("\u{A0}#", " #"):gsub("on\u{A0}", "on"),
      python = "NET: {NAME: ('no'), BIAS: True, SIZE: '(8, 9)'}\nSOLVER.RATE: 1.0E-04",
      words = clean:gsub(": on", ": YES"):gsub("1e%-4", "'.0001'"),
    } do
      assert.same(config_from(clean), config_from(text), name)
    end
    assert.same({ 1, 2.5, 3 }, config_from("NET.MEAN: [1,2.5, 3]").NET.MEAN)
  end)

  it("may spell a path as Windows does, or from ~, with spaces and accents", function()
    for _, written in ipairs { [[mes données\été 1]], [['mes données\été 1']], [["mes données\\été 1"]] } do
      assert.equal("mes données/été 1", config_from("ROOT: " .. written).ROOT)
    end
    assert.equal("a/b", config({ "ROOT", [[a\b]] }).ROOT)
    assert.equal((os.getenv("HOME") or "~") .. "/a", config_from("ROOT: ~/a").ROOT)
    assert.equal("~a", config_from("ROOT: ~a").ROOT)
    local literal = scratch.mkdir(scratch.folder() .. [[/a\b]])
    assert.equal(literal, config({ "--data", literal }).ROOT)
  end)

  it("is refused past each limit", function()
    local bomb = { "a0: &a0 [x, x]\n" }
    for i = 1, 60 do bomb[i + 1] = ("a%d: &a%d [*a%d, *a%d]\n"):format(i, i, i - 1, i - 1) end
    local spaces = (" "):rep(500000)
    for expected, text in pairs {
      ["the limit is 1 MB"] = ("#\n"):rep(1 << 19) .. "\n",
      [":1: nested too deeply: the limit is 16 levels"] = "skipped: " .. ("["):rep(1000000),
      [":2: a list may hold only plain values"] = table.concat(bomb),
      [":2: aliases repeat too much"] = "a: &a " .. ("x"):rep(500000) .. "\nb: [" .. ("*a,"):rep(9000) .. "]",
      ["over 20000 keys and values"] = "a: [" .. ("1,"):rep(500000) .. "]",
      [":1: a key is longer than the limit of 256 bytes"] = "? " .. ("k"):rep(500000) .. "\n: {a: 1}",
    } do
      local said = refusal(yaml.read, scratch.write(file, text), { unread = { skipped = true } })
      assert.matches(expected, said, 1, true)
    end
    -- A pattern that tried each space in turn would take hours over these.
    for _, text in ipairs { "'_'", "(_x", "'[1_x]'", "('a'_x", "_x" } do
      assert.is_true(#refusal(config_from, "NET.SIZE: " .. text:gsub("_", spaces)) < 400)
    end
  end)

  it("outlives a collection while it is being read", function()
    local next_event = require "train.yaml_events"(scratch.write(file, ("#\n"):rep(200000) .. "ROOT: last\n"))
    collectgarbage()
    local filler = ("x"):rep(400011) -- which would take the freed text's place
    for _ = 1, 4 do next_event() end
    assert.same({ "last", 400011 }, { next_event().value, #filler })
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
      ["NET:\n  NAME: no\n\tBIAS: on\n"] = ":3: the file is indented with both tabs and spaces",
      ["SOLVER:\n  RATE: 0,5\n"] = ":2: SOLVER.RATE must be written with a decimal point",
      ["NET:\n  MEAN: [1,5, 2,5]\n"] = ':2: NET.MEAN must be written with a decimal point, as in 0.5, not "[1,5, 2,5]"',
      ['ROOT: "data\\new"\n'] = ':1: ROOT is "data\\new": in double quotes \\ starts an escape',
      ['ROOT: "data\\Logs"\n'] = ":1: ROOT is ",
      ['ROOT: "data\\market"\n'] = ":1: not valid YAML: found unknown escape character; in double quotes",
      ['# é\nNET.SOURCE: "é\\\\0"\nROOT: "runs\\01"\n'] = ":3: a value cannot hold \\0",
      ["ROOT: !!binary YQBi\n"] = ":1: ROOT must be text without a zero byte",
      ["ROOT: !!binary a\n"] = ":1: expected base64",
      ["```yaml\n"] = ":1: not valid YAML",
      ["# caf\xE9 au lait\n"] = ":1: this is not UTF-8",
      ["- 1\n"] = ":1: expected KEY: VALUE",
    } do
      assert.matches(file .. expected, refusal(config_from, text), 1, true)
    end
    assert.matches("cannot read nowhere.yml", refusal(config, { "--config_file", "nowhere.yml" }))
  end)

  it("is written so that it reads back exactly, whatever a name holds", function()
    local folder = scratch.folder()
    for _, name in ipairs {
      'a: "b" #\\\né', "'quoted'", "('x')", "null", "~", " ", "", "caf\xE9", "\xFF\xFE", "\xFFab", "\27[2J\127",
      "\u{85}\u{9B}\u{A0}\u{2028} \u{FEFF}\u{FFFF}\u{1F600}", "*a &b !c",
    } do
      local original = config { "SOLVER.RATE", "0.30000000000000004", "NET.MEAN", "[]" }
      original.NET.SOURCE, original.ROOT = name, scratch.mkdir(folder .. "/" .. name)
      assert.same(original, config_from(yaml.format(original)))
    end
  end)
end)
