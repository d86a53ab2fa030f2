local data = require "data"
local program = require "tests.support.program"
local refusal = require "tests.support.refusal"
local score = require "reid.score"
local torch = require "torch"
local vision = require "vision.core"

local function list(ids, cameras) return data.List { id = ids, camera = cameras } end

describe("reid.score", function()
  local oracle = torch.load(program.home .. "/tests/oracle/ranking.safetensors")
  local function score_case(name, options)
    local function images(split)
      return list(oracle[name .. split .. "_ids"]:totable(), oracle[name .. split .. "_cameras"]:totable())
    end
    return score(oracle[name .. "_query"], oracle[name .. "_gallery"], images("_query"), images("_gallery"), options)
  end

  for _, name in ipairs { "large", "small", "least" } do
    for i, normalize in ipairs { false, true } do
      for j, rerank in ipairs { false, true } do
        it(("agrees with the dense method: %s, normalize %s, rerank %s"):format(name, normalize, rerank), function()
          local scores = score_case(name, { normalize = normalize, rerank = rerank })
          local expected = oracle[name .. "_scores"][i][j]:totable()
          assert.near(expected[1], scores.mAP, 1e-3)
          assert.equal(#expected - 1, #scores.cmc)
          for rank, share in ipairs(scores.cmc) do assert.near(expected[rank + 1], share, 1e-9) end
        end)
      end
    end
  end

  it("gives the same bits on any number of threads", function()
    local threads = torch.getnumthreads()
    finally(function() torch.setnumthreads(threads) end)
    for _, rerank in ipairs { false, true } do
      torch.setnumthreads(1)
      local alone = score_case("large", { normalize = true, rerank = rerank })
      torch.setnumthreads(5)
      assert.same(alone, score_case("large", { normalize = true, rerank = rerank }))
    end
  end)

  it("drops a query's own camera, counts background as wrong, and skips a query without a match", function()
    local gallery = torch.Tensor { { 1 }, { 2 }, { 3 }, { 4 }, { 5 }, { 6 } }
    local scores = score(torch.zeros(2, 1), gallery,
      list({ 7, 8 }, { 1, 1 }), list({ 7, 0, 7, 8, 9, 7 }, { 1, 2, 2, 1, 1, 3 }))
    assert.near(100 * (1 / 2 + 2 / 5) / 2, scores.mAP, 1e-9)
    assert.same({ 0, 100, 100, 6 }, { scores.rank1, scores.rank5, scores.rank10, #scores.cmc })
  end)

  it("keeps the gallery's order when all features are equal", function()
    local ids, cameras = {}, {}
    for i = 1, 40 do ids[i], cameras[i] = i, 2 end
    for _, rerank in ipairs { false, true } do
      local scores = score(torch.zeros(1, 4), torch.zeros(40, 4), list({ 4 }, { 1 }), list(ids, cameras),
        { normalize = true, rerank = rerank })
      assert.equal(25, scores.mAP)
    end
  end)

  it("takes features of any type and strides", function()
    local gallery = torch.DoubleTensor { { 5, 1, 2 }, { 5, 1, 2 } }:t()
    local scores = score(torch.LongTensor { { 0, 0 } }, gallery, list({ 1 }, { 1 }), list({ 2, 3, 1 }, { 2, 2, 2 }))
    assert.equal(50, scores.mAP)
  end)

  it("names what cannot be scored", function()
    local query, gallery = list({ 1 }, { 1 }), list({ 1, 2 }, { 2, 2 })
    for _, value in ipairs { 0 / 0, math.huge, 1e30 } do
      local features, text = torch.Tensor { { 1 }, { value } }, value == 1e30 and "too large" or "not finite"
      assert.matches("gallery image 2 are " .. text, refusal(score, torch.ones(1, 1), features, query, gallery))
    end
    assert.matches("another camera", refusal(score, torch.ones(1, 1), torch.ones(1, 1), query, query))
  end)

  it("refuses features that do not fit", function()
    local one, x = list({ 1 }, { 1 }), torch.ones(1, 3)
    local _, problem = pcall(function() score(x, torch.ones(2, 3), one, one) end)
    assert.matches("score_spec.lua:%d+: .* 1 gallery images, got 2x3", problem)
    assert.error_matches(function() score(x, torch.ones(1, 4), one, one) end, "3 elements and gallery features 4")
    assert.error_matches(function() score(nil, x, one, one) end, "query images, got nil")

    local id = torch.LongTensor { 1 }
    for position = 1, 6 do
      for _, wrong in ipairs { "text", torch.ones(2, 2), torch.ones(2), torch.empty("float", { 1, 0 }) } do
        local arguments = { x, id, id, x, id, id }
        arguments[position] = wrong
        assert.has_error(function() vision.scoreRanking(table.unpack(arguments)) end)
      end
    end
  end)
end)
