local Series = require "report.series"
local classify = require "classify.pictures"
local data = require "data"
local edges = require "edges.pictures"
local html = require "report.html"
local image = require "image"
local pose = require "pose.pictures"
local reid = require "reid.pictures"
local report = require "report"
local samples = require "classify.samples"
local scratch = require "tests.support.scratch"
local torch = require "torch"

local function all(figure, pattern)
  local found = {}
  for match in figure.markup.source:gmatch(pattern) do found[#found + 1] = match end
  return found
end

local photo = scratch.folder() .. "/photo.png"
image.save(photo, torch.rand(3, 16, 16))

describe("markup", function()
  it("takes any bytes as text", function()
    assert.equal("<i>&lt;b&gt;&amp;&quot;&#39; \u{FFFD}é%s</i>", html.format("<i>%s</i>", "<b>&\"'\0\xFFé%s").source)
    assert.equal("éé…zz", html.shorten("ééééézzzzz", 5))
  end)

  it("has RFC 4648's base 64", function()
    for text, coded in pairs { [""] = "", f = "Zg==", fo = "Zm8=", foobar = "Zm9vYmFy", ["\251\255\0"] = "+/8A" } do
      assert.equal("data:x;base64," .. coded, html.dataURL("x", text).source)
    end
  end)

  it("writes numbers shortly", function()
    for number, text in pairs { [0.123456] = "0.1235", [3e-5] = "3e-5", [-123456] = "-123,456", [2e10] = "2e10" } do
      assert.equal(text, html.number(number))
    end
  end)
end)

describe("a curve", function()
  it("stays small over a million steps, and keeps a spike", function()
    local series = Series()
    for step = 8, 1000000, 8 do series:add(step, step == 500000 and 1000 or 1) end
    local points, spikes = series:points(), {}
    for _, point in ipairs(points) do spikes[#spikes + 1] = point.high == 1000 and point or nil end
    assert.same({ 245, 1, 500000 }, { #points, #spikes, series.highest_step })
    assert.near(1 + 999 / 512, spikes[1].y, 1e-12)
    local chart = report.chart { title = "", across = "step", lines = { { name = "", points = points } } }
    assert.is_true(#chart.markup.source < 25000)
  end)

  it("is drawn within its axes, whatever its values", function()
    for _, values in ipairs { { 0 }, { 5, 5 }, { -3, 1e-30 }, { 1e300, 1e-300 }, { 1, 1 + 1e-15 }, { 5e-324, 0 } } do
      local points = {}
      for x, y in ipairs(values) do points[x] = { x = x, y = y } end
      local chart = report.chart { title = "", across = "", falls = true, lines = { { name = "", points = points } } }
      assert.equal(2 * #values, #all(chart, ' c[xy]="%d+%.%d%%"'), values[1])
      for _, place in ipairs(all(chart, ' c[xy]="(.-)%%"')) do assert.is_true(tonumber(place) <= 100) end
    end
  end)
end)

describe("a classifier's pictures", function()
  local cfg = { input_size = 8, crop_pct = 1, mean = { 0, 0, 0 }, std = { 1, 1, 1 }, exif = true }

  local function draw(classes, labels, verdicts)
    local set = samples.gather(function(add) for _, label in ipairs(labels) do add("", photo, label) end end)
    return classify.results(cfg, set, classes, verdicts)
  end

  it("count each guess, and lead with the surest mistake", function()
    local verdicts = classify.verdicts(4)
    classify.judge(verdicts, { 1, 2 }, torch.Tensor { { 0.9, 0.05, 0.05 }, { 0.3, 0.6, 0.1 } }:log())
    classify.judge(verdicts, { 3, 4 }, torch.Tensor { { 0.1, 0.1, 0.8 }, { 0.2, 0.7, 0.1 } }:log())
    local figures = draw({ "a", "b" }, { 1, 1, 2, 1 }, verdicts)
    assert.same({ "a → a: 1 of 3", "a → b: 2 of 3", "b → (any other): 1 of 1" }, all(figures[1], 'title="(.-)"'))
    assert.same({ "b<small>80% class 2", "a<small>70% b", "a<small>60% b" }, all(figures[2], "</div>(.-)</small>"))
  end)

  it("stay small for 1,000 classes with long names, and keep the most confused", function()
    local classes, labels, verdicts = {}, {}, {}
    for label = 1, 1000 do classes[label] = ("%d"):format(label) .. ("x"):rep(250) end
    for i = 1, 5000 do labels[i], verdicts[i] = i % 1000 + 1, { i * i % 997 + 1, 0.5 } end
    for i = 5001, 5009 do labels[i], verdicts[i] = 777, { 888, 0.5 } end
    local figures, size = draw(classes, labels, torch.DoubleTensor(verdicts)), 0
    for _, figure in ipairs(figures) do size = size + #figure.markup.source end
    assert.is_true(size < 100000)
    assert.matches("^777x+…x+ → 888x+…x+: 9 of 14$", all(figures[1], 'title="(.-)"')[1])
    assert.equal(18, #all(figures[3], "<img"))
  end)
end)

it("ranks a query's matches as the scorer does", function()
  local set = {
    query = data.List { path = { photo }, id = { 7 }, camera = { 1 } },
    gallery = data.List { path = { photo, photo, photo, photo }, id = { 7, 7, 8, 9 }, camera = { 1, 2, 1, 2 } },
  }
  local query, gallery = torch.Tensor { { 1, 0 } }, torch.Tensor { { 1, 0 }, { 9, 1 }, { 1, 1 }, { -1, 0 } }
  local function marks(normalize)
    return all(reid.results(set, query, gallery, { cmc = { 100 } }, { normalize = normalize })[1], '<li class="(.-)"')
  end
  assert.same({ "", "right", "wrong", "wrong" }, marks(true))
  assert.same({ "", "wrong", "wrong", "right" }, marks(false))
end)

describe("a preview", function()
  local colour = torch.tensor({ 200, 100, 10 }, "byte"):view(3, 1, 1):expand(3, 8, 8):contiguous()

  local function pixel(picture, x) return report.thumbnail(picture, 8):select(2, 1):select(2, x):totable() end

  it("has the image's colours, and the edge label's classes", function()
    for _, normalize in ipairs { "raw", "imagenet" } do
      local cfg = { normalize = normalize, input_size = "8" }
      local x = require("edges.transforms").input(cfg, colour, 1)
      local tile = edges.preview(cfg).tile(x, torch.tensor({ { { 0, 0, 1, 2 } } }, "byte"))
      assert.same({ 200, 100, 10 }, pixel(tile[1], 1))
      assert.same({ { 255, 255, 255 }, { 0, 0, 0 }, { 255, 170, 60 } },
        { pixel(tile[2], 1), pixel(tile[2], 5), pixel(tile[2], 8) })
    end
  end)

  it("has the image's colours, and the pose's joints but not its background", function()
    for _, normalize in ipairs { "original", "imagenet" } do
      local cfg = { normalize = normalize }
      local x = require("pose.framing").input(require("pose.input").settings(cfg), colour)
      local heatmaps = torch.Tensor { { { 1, 0 } }, { { 0, 1 } } }
      local tile = pose.preview(cfg).tile(x, torch.zeros(2, 1, 2), heatmaps, torch.ones(1, 1, 2))
      assert.same({ 200, 100, 10 }, pixel(tile[1], 1))
      assert.same({ { 255, 204, 0 }, { 80, 40, 4 } }, { pixel(tile[2], 1), pixel(tile[2], 8) })
    end
  end)
end)
