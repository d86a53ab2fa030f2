-- Whatever a folder, class or image is called, its name stays text in all that a run writes and prints.
local image = require "image"
local json = require "sys.json"
local printable = require "sys.printable"
local program = require "tests.support.program"
local recipe = require "tests.support.recipe"
local safetensors = require "torch.safetensors"
local scratch = require "tests.support.scratch"
local torch = require "torch"
local yaml = require "train.yaml"

local has, succeed, fail = recipe.has, recipe.commands "classify"

local TITLE, LATIN = "\27]0;x\7\u{9B}", "caf\xE9" -- the first would retitle a terminal
local FORMULA, MARKUP = ' =1+1,"a"\nb', "<script>%s'$(false)`"
local CLASSES = { TITLE, FORMULA, MARKUP, LATIN }

describe("text for a terminal", function()
  it("shows control characters and stray bytes, and keeps the rest", function()
    assert.equal("é\t\n\\x1b[2J\\x0d\\x7f\\xc2\\x9b\\xe9\\xff日", printable("é\t\n\27[2J\r\127\u{9B}\xE9\xFF日"))
  end)
end)

describe("odd names stay text", function()
  local top = scratch.folder() .. "/" .. table.concat(CLASSES)
  local out, log = top .. "/run", nil

  local function assert_harmless(text)
    assert.is_truthy(utf8.len(text))
    assert.is_nil(text:find("[\7\27]") or text:find("\u{9B}"))
  end

  setup(function()
    for _, class in ipairs(CLASSES) do
      for i = 1, 2 do
        image.save(("%s/%s%d.png"):format(scratch.mkdir(top .. "/" .. class), class, i), torch.rand(3, 16, 16))
      end
    end
    log = succeed { "--data", top, "--out", out, "-a", "tiny", "--input-size", 16, "--epochs", 1, "-j", 0 }
  end)

  it("in the log, in predictions and in a mistake", function()
    local predicted = succeed { "--weights", out, "--predict", top .. "/" .. TITLE }
    for _, text in ipairs { log, predicted, fail { "--data", TITLE } } do
      assert_harmless(text)
      has(text, "\\x1b]0;x\\x07\\xc2\\x9b")
    end
  end)

  it("in the command that is printed to resume", function()
    local status, said, errors = program.execute { "sh", "-c", log:match("To resume: (.-)\nTo predict") }
    assert.same({ 0, "" }, { status, errors })
    has(said, "All 1 epochs are done")
  end)

  it("in config.yml and in the weights", function()
    local settings = {}
    for _, entry in ipairs(yaml.read(out .. "/config.yml")) do settings[entry.name] = entry.text end
    assert.equal(top, settings.data)
    assert.same(CLASSES, select(2, safetensors.read(out .. "/model.safetensors")).classes)
  end)

  it("in the report", function()
    local page = scratch.read(out .. "/report.html")
    assert_harmless(page)
    has(page, "<th>&lt;script&gt;%s&#39;$(false)`</th>")
    assert.equal(1, select(2, page:gsub("<script>", "")))
  end)

  it("in CSV", function()
    succeed { "--weights", out, "--predict", FORMULA, "--top", 4, "--results", "found.csv", cwd = top }
    local quoted = ' =1+1,""a""\nb'
    has(scratch.read(top .. "/found.csv"), ('\n"./%s/%s1.png",'):format(quoted, quoted))
    has(scratch.read(top .. "/found.csv"), (',"\'%s",'):format(quoted))
    has(scratch.read(out .. "/held-out.csv"), ('.png","\'%s"\n'):format(quoted))
  end)

  it("in JSON", function()
    succeed { "--weights", out, "--predict", TITLE, "--top", 4, "--results", "found.json", cwd = top }
    local text = scratch.read(top .. "/found.json")
    assert.is_truthy(utf8.len(text))
    has(text, '"class":"caf\\udce9"') -- as Python names such a file
    assert.equal(("%s/%s1.png"):format(TITLE, TITLE), json.decode((text:gsub("\\udce9", "")))[1].path)
  end)
end)
