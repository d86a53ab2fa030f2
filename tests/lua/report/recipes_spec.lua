-- Each recipe's report and preview, in a browser as narrow as a phone.
local browser = require "tests.support.browser"
local ranks = require "tests.support.ranks"
local read_events = require "tests.support.events"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local sys = require "sys"

local NAME = '<b>&"'

local RECIPES = {
  { "classify", data = { "classify.demo", { train = 2, val = 1 } }, samples = 14,
    titles = "Confusion matrix, Worst mistakes", words = "-a tiny -b 4 --input-size 16" },
  { "reid_center", data = { "reid.demo", { identities = 4, images = 4 } }, samples = 16,
    titles = "Ranked matches, CMC curve",
    words = "--batch-size 8 MODEL.NAME tiny INPUT.SIZE_TRAIN [32,16] INPUT.SIZE_TEST [32,16] INPUT.PADDING 1" },
  { "rcf_edges", data = { "edges.demo", { train = 1, val = 1, test = 2, size = { 40, 56 } } }, samples = 2,
    titles = "Edge maps, Precision and recall, over curves of equal F",
    words = "--backbone tiny --input-size 48 --batch-size 2 --thresholds 3 init calm epoch_size 2" },
  { "openpose", data = { "pose.demo", { train = 2, val = 1 } }, samples = 2, titles = "Skeletons",
    words = "--stages 1 --width 0.0625 --insize 48 --devices 1 --batch-size 2 --pretrained none" },
}

local PROBE = [[(page, window) => {
  const all = selector => [...page.querySelectorAll(selector)], plot = page.querySelector(".plot > svg");
  plot?.dispatchEvent(new window.PointerEvent("pointermove", {clientX: 0}));
  const results = all("h2").find(heading => heading.textContent.startsWith("Results"))?.nextElementSibling;
  return {
    text: page.body.innerText,
    titles: [...results?.querySelectorAll("h3") ?? [] ].map(title => title.textContent).join(", "),
    names: all(".matrix tr > th:first-child").map(head => head.innerText),
    tiles: all("li").length,
    broken: all("img").filter(image => image.naturalWidth != image.getAttribute("width")).length,
    injected: all("b").filter(bold => !bold.parentNode.dataset.readings).length,
    outside: all("[src], [href]").filter(node => !(node.src ?? node.href).startsWith("data:")).length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    pointed: page.querySelector(".across")?.textContent ?? "",
  };
}]]

describe("the recipes' pages", function()
  local top, seen, console = scratch.folder() .. "/" .. NAME, {}, nil

  local function arguments(recipe, out, ...)
    local words = { "--data", top .. "/data/" .. recipe[1], "--out", out, "--epochs", 1, "--workers", 0, ... }
    for word in recipe.words:gmatch "%S+" do words[#words + 1] = word end
    return words
  end

  setup(function()
    local paths = {}
    for _, recipe in ipairs(RECIPES) do
      local data, out = top .. "/data/" .. recipe[1], top .. "/" .. recipe[1]
      require(recipe.data[1]).write(data, recipe.data[2])
      for _, split in ipairs { "/train/", "/val/" } do os.rename(data .. split .. "bands", data .. split .. NAME) end
      local succeed = runs.of("recipes/" .. recipe[1] .. ".lua")
      succeed(arguments(recipe, out, "--preview")) -- which leaves the folder free for training
      succeed(arguments(recipe, out))
      table.move({ out .. "/report.html", out .. "/preview.html" }, 1, 2, #paths + 1, paths)
    end
    paths[#paths + 1] = scratch.write(top .. "/faulty.html", "<!doctype html><body><script>planted()</script>")
    local answers
    answers, console = browser.inspect(paths, 360, PROBE)
    for i, recipe in ipairs(RECIPES) do seen[recipe[1]] = { report = answers[2 * i - 1], preview = answers[2 * i] } end
  end)

  it("put nothing on the console, which does catch a planted error", function()
    assert.equal(1, #console, table.concat(console, "\n"))
    assert.matches("planted is not defined", console[1])
  end)

  it("show a class's and a folder's name as text", function()
    assert.equal(NAME, seen.classify.report.names[1])
    assert.matches("\n" .. NAME .. "\n", seen.classify.preview.text, 1, true)
    assert.matches(top, seen.classify.report.text, 1, true)
  end)

  for _, recipe in ipairs(RECIPES) do
    it("of " .. recipe[1] .. " are whole, fit the screen and have the task's pictures", function()
      local report, preview = seen[recipe[1]].report, seen[recipe[1]].preview
      for _, page in ipairs { report, preview } do
        assert.same({ 0, 0, 0, 0 }, { page.broken, page.injected, page.outside, page.overflow })
      end
      assert.same({ recipe.titles, "step 1", recipe.samples }, { report.titles, report.pointed, preview.tiles })
      assert.is_true(report.tiles > 0)
      assert.matches("Finished.*samples a second.*Scores.*Learning rate.*Seconds per.*All %d+ settings", report.text)
      assert.matches(next(read_events(top .. "/" .. recipe[1]).images), recipe.titles, 1, true)
      assert.is_true(sys.isFile(top .. "/" .. recipe[1] .. "/preview.png"))
    end)
  end

  for _, recipe in ipairs { RECIPES[1], RECIPES[3] } do -- whose pictures are gathered from the ranks
    it("of " .. recipe[1] .. " have the same pictures from two ranks, beside training's own report", function()
      local out = top .. "/" .. recipe[1]
      local before = scratch.read(out .. "/report.html")
      local words = arguments(recipe, out, "--evaluate", "--weights", out .. "/model.safetensors")
      local status, _, errors = ranks.run(2, { "recipes/" .. recipe[1] .. ".lua", table.unpack(words) })
      assert.equal(0, status, errors)
      assert.equal(before, scratch.read(out .. "/report.html"))
      local pictures = "<h2>Results.-(<section>.-</section>)"
      assert.equal(assert(before:match(pictures)), scratch.read(out .. "/report-2.html"):match(pictures))
    end)
  end

  it("leave a run as it was after --preview", function()
    local out, succeed, fail = top .. "/classify", runs.of "recipes/classify.lua"
    local function kept() return scratch.read(out .. "/metrics.jsonl") .. scratch.read(out .. "/config.yml") end
    local before = kept()
    succeed { "--resume", out .. "/checkpoint-00000004-epoch-1.safetensors", "--out", out, "--preview", "--seed", 2 }
    assert.equal(before, kept())
    assert.matches("cannot go with another task", fail { "--resume", out, "--preview", "--evaluate" })
    assert.matches("another task", select(2, runs.of "recipes/rcf_edges.lua") { "--score", out, "--preview" })
  end)
end)
