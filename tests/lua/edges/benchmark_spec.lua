local benchmark = require "edges.benchmark"
local mistake = require "nnlua.mistake"
local plot = require "edges.plot"
local program = require "tests.support.program"
local ranks = require "tests.support.ranks"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"
local vision = require "vision.core"

local ORACLE = program.home .. "/tests/oracle/edge_benchmark.safetensors"
local oracle = torch.load(ORACLE)

local function assert_equal_maps(expected, actual)
  assert.same({ "byte", expected:size(), 0 }, { actual:dtype(), actual:size(), expected:ne(actual):sum() })
end

local function assert_near(expected, actual)
  assert.equal(#expected, #actual)
  for i, value in ipairs(expected) do assert.near(value, actual[i], 1e-9, "number " .. i) end
end

local function score(options)
  options.names, options.thresholds = options.names or { "a", "b", "c" }, options.thresholds or 19
  options.map = options.map or function(i) return oracle["map_" .. i]:double():div(255):sqrt() end
  options.truth = options.truth or function(i) return oracle["truth_" .. i] end
  return benchmark.score(options)
end

local function always(value) return function() return value end end

local function score_one(map, truth, options)
  options.names, options.map, options.truth = options.names or { "one" }, always(map), always(truth)
  return score(options)
end

describe("suppression and thinning", function()
  it("give the recorded pixels", function()
    for i = 1, 4 do assert_equal_maps(oracle["suppressed_" .. i], benchmark.suppress(oracle["soft_" .. i])) end
    for i = 1, 5 do assert_equal_maps(oracle["thinned_" .. i], benchmark.thin(oracle["binary_" .. i])) end
    assert_equal_maps(oracle.thinned_4, benchmark.thin(oracle.soft_1:unsqueeze(1), 0.4))
  end)

  it("take bytes as fractions of 255, and maps of one row or column", function()
    assert_equal_maps(benchmark.suppress(oracle.map_1:double():div(255)), benchmark.suppress(oracle.map_1))
    assert.same({ { 0, 1 } }, benchmark.thin(torch.ByteTensor { { 50, 51 } }, 0.2):totable())
    assert.same({ { 255 } }, benchmark.suppress(torch.ones(1, 1)):totable())
    assert.same({ { 51 }, { 51 }, { 51 } }, benchmark.suppress(torch.ones(3, 1):div(5)):totable())
  end)
end)

describe("matching", function()
  for name, distance in pairs { exact = 0, near = 0.03, far = 0.09, anywhere = 1 } do
    it("gives the counts of scipy's optimum at any thread count: " .. name, function()
      for _, threads in ipairs { 1, 7 } do
        torch.setnumthreads(threads)
        local scores = score {
          names = { "a", "b", "c", "d" }, nms = false, maxDistance = distance,
          map = function(i) return oracle["map_" .. i] end,
        }
        assert.same(oracle["counts_" .. name]:totable(), scores.counts:totable())
      end
      torch.setnumthreads(1)
    end)
  end

  it("gives up every exact pair to gain one more pair", function()
    local map, truth = torch.zeros(1, 2000), torch.zeros(1, 2000)
    map:narrow(2, 1, 1999):fill(1)
    truth:narrow(2, 2, 1999):fill(1)
    local scores = score_one(map, truth, { nms = false, thresholds = 1, maxDistance = 1.1 / 2000 })
    assert.same({ 1999, 1999, 1999, 1999 }, scores.counts[1][1]:totable())
  end)

  it("counts a value that equals a threshold as reaching it", function()
    local map = torch.zeros(1, 199):double()
    for k = 1, 99 do map[1][2 * k] = k / 100 end
    local counts = score_one(map, map, { nms = false, thresholds = 99 }).counts[1]
    for k = 1, 99 do assert.equal(100 - k, counts[k][4]) end
  end)
end)

describe("the scores", function()
  local scores = score { maxDistance = 0.02 }

  it("are the recorded ones, from soft maps", function()
    assert.same(oracle.counts_suppressed:totable(), scores.counts:totable())
    assert_near(oracle.measures:totable(), { scores.threshold, scores.recall, scores.precision, scores.ods,
      scores.oisRecall, scores.oisPrecision, scores.ois, scores.ap, scores.r50 })
    for i, image in ipairs(scores.images) do
      assert_near(oracle.best[i]:totable(), { image.threshold, image.recall, image.precision, image.f })
    end
  end)

  it("interpolate between thresholds", function()
    local found = vision.measureBoundaries(torch.LongTensor { { { 8, 10, 2, 10 }, { 2, 10, 8, 10 } } })
    assert_near({ 0.5, 0.305 }, { found.r50, found.ap })
    assert.near(0.5, found.ods, 1e-4)
    assert.near(0.32, found.ois, 1e-9)
  end)

  it("are 0 for a blank map or blank truth", function()
    local map, truth = oracle.map_1, oracle.truth_1
    for _, blank in ipairs { score_one(map * 0, truth, {}), score_one(map, truth * 0, {}) } do
      assert.equal("ODS=0.000, OIS=0.000, AP=0.000, R50=0.000", benchmark.summary(blank))
    end
  end)

  it("are the same on every rank, with more ranks than images", function()
    local status, output, errors = ranks.run(3, { "--threads", "1", "-e", ([[
      local oracle, calls = torch.load(%q), 0
      local scores = require("edges.benchmark").score {
        names = { "a", "b" }, thresholds = 19, maxDistance = 0.02,
        map = function(i) calls = calls + 1 return oracle["map_" .. i]:double():div(255):sqrt() end,
        truth = function(i) return oracle["truth_" .. i] end,
      }
      io.write(("%%a %%a %%d\n"):format(scores.ods, scores.ap, dist.world:allreduce(calls)))]]):format(ORACLE) })
    local alone = score { names = { "a", "b" }, maxDistance = 0.02 }
    assert.same({ 0, ("%a %a 2\n"):format(alone.ods, alone.ap):rep(3), "" }, { status, output, errors })
  end)

  it("are written in the reference's formats, in place of earlier ones", function()
    local folder = scratch.folder()
    scratch.write(folder .. "/old_ev1.txt")
    scratch.write(folder .. "/notes.txt")
    local map, truth = torch.Tensor { { 0.9, 0, 0.5, 0, 0.5, 0, 0 } }, torch.Tensor { { 1, 0, 1, 0, 0, 0, 1 } }
    local small = score_one(map, truth, { names = { "../x" }, thresholds = 2, nms = false })
    benchmark.write(small, folder, { label = "mine" })
    assert.same({ "_._x_ev1.txt", "eval_bdry.txt", "eval_bdry_img.txt", "eval_bdry_thr.txt", "notes.txt",
      "precision_recall.svg", "summary.txt" }, sys.list(folder))
    for name, text in pairs {
      ["_._x_ev1"] = "  0.333333          2          3          2          3\n"
        .. "  0.666667          1          3          1          1\n",
      eval_bdry_thr = "  0.333333   0.666667   0.666667   0.666667\n  0.666667   0.333333          1        0.5\n",
      eval_bdry_img = "         1   0.333333   0.666667   0.666667   0.666667\n",
      eval_bdry = "  0.333333   0.666667   0.666667   0.666667   0.666667   0.666667   0.666667      0.275\n",
    } do
      assert.equal(text, scratch.read(("%s/%s.txt"):format(folder, name)))
    end
    local summary = scratch.read(folder .. "/summary.txt")
    assert.matches("^mine\nODS=0.667, OIS=0.667, AP=0.275, R50=0.667\nimages: 1,", summary)
  end)

  it("are plotted with the ODS point, under a label that stays text", function()
    local svg = plot(scores, "<b>100% & \255\1")
    assert.truthy(svg:find("<title>&lt;b&gt;100% &amp; \u{FFFD} </title>", 1, true))
    local dot = ('cx="%.1f" cy="%.1f"'):format(64 + 440 * scores.recall, 504 - 440 * scores.precision)
    assert.truthy(svg:find(dot, 1, true))
    assert.truthy(utf8.len(plot(scores, ("é"):rep(99))))
  end)
end)

describe("bad input", function()
  it("is a mistake that names the image or the value", function()
    for words, options in pairs {
      ["the map of a is 3x2, but its ground truth is 70x40"] = { map = always(torch.zeros(2, 3)) },
      ["the map of a must be HxW or 1xHxW, not 3x40x70"] = { map = always(torch.zeros(3, 40, 70)) },
      ["the map of a must hold values from 0 to 1, not from 9 to 9"] = { map = always(torch.ones(40, 70) * 9) },
      ["the map of a holds values that are not numbers"] = { map = always(torch.zeros(40, 70) / 0) },
      ["the ground truth of a must be HxW or KxHxW, not nil"] = { truth = always(nil) },
      ["from 1 to 1000, not 0"] = { thresholds = 0 },
      ["from 1 to 1000, not 2.5"] = { thresholds = 2.5 },
      ["from 0 to 1, not 4"] = { maxDistance = 4 },
      ["no images"] = { names = {} },
      ["a/b and a_b would share a_b_ev1.txt"] = { names = { "a/b", "a_b" } },
    } do
      local scored, problem = pcall(score, options)
      assert(not scored and mistake.is(problem) and tostring(problem):find(words, 1, true), tostring(problem))
    end
  end)

  it("includes an image that was left out", function()
    local tally = benchmark.Tally { names = { "a", "b" }, thresholds = 1 }
    tally:add(1, oracle.map_1, oracle.truth_1)
    assert.error_matches(function() tally:scores() end, "the image b was added 0 times")
  end)
end)
