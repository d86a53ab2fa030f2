local data = require "data"
local refusal = require "tests.support.refusal"
local torch = require "torch"

local function plan(sampler, count, epoch) return sampler:plan(count, torch.Generator(1, epoch or 1)) end

local function sorted_samples(batches)
  local all = {}
  for _, batch in ipairs(batches) do table.move(batch, 1, #batch, #all + 1, all) end
  table.sort(all)
  return all
end

describe("data.SequentialSampler", function()
  it("keeps the order and the short last batch", function()
    assert.same({ { 1, 2 }, { 3, 4 }, { 5 } }, plan(data.SequentialSampler { batchSize = 2 }, 5))
    assert.same({ { 1, 2 } }, plan(data.SequentialSampler { batchSize = math.maxinteger }, 2))
  end)

  it("checks its options", function()
    assert.error_matches(function() data.SequentialSampler { batchSize = 0 } end, "integer of at least 1, not 0")
    assert.error_matches(function() data.SequentialSampler { batch = 2 } end,
      "data.SequentialSampler has no option 'batch'; it takes batchSize, rank, ranks")
    assert.error_matches(function() data.SequentialSampler() end, "batchSize must be an integer of at least 1, not nil")
  end)
end)

describe("data.ShuffleSampler", function()
  it("costs a loader a few bytes for each sample", function()
    local count, sampler = 50000, data.ShareSampler(data.ShuffleSampler { batchSize = 100 }, {})
    local loader = data.Loader { samples = count, sampler = sampler, transform = math.abs }
    collectgarbage()
    local before = collectgarbage "count"
    assert.equal(500, #loader)
    collectgarbage()
    assert.is_true(1024 * (collectgarbage "count" - before) < 6 * count)
  end)

  it("has the order of the generator's shuffle, which checkpoints rely on", function()
    local order = torch.range(1, 50):long():totable()
    torch.Generator(1, 1):shuffle(order)
    assert.same({ order }, plan(data.ShuffleSampler { batchSize = 64 }, 50))
    assert.same({}, plan(data.ShuffleSampler { batchSize = 64 }, 0))
  end)

  it("gives each sample once, in an order that depends on the generator alone", function()
    local sampler = data.ShuffleSampler { batchSize = 4 }
    local first = plan(sampler, 10)
    assert.same({ 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 }, sorted_samples(first))
    assert.are_not.same(first, plan(sampler, 10, 2))
    assert.same(first, plan(sampler, 10))
  end)

  it("drops a short batch on request, but not the only one", function()
    local sampler = data.ShuffleSampler { batchSize = 4, dropLast = true }
    assert.equal(8, #sorted_samples(plan(sampler, 11)))
    assert.equal(8, #sorted_samples(plan(sampler, 8)))
    assert.equal("3 samples are too few for a batch of 4", refusal(plan, sampler, 3))
  end)
end)

describe("data.IdentitySampler", function()
  local labels, images = {}, { 1, 2, 3, 4, 7, 9, 12, 30 }
  for label, count in ipairs(images) do
    for _ = 1, count do labels[#labels + 1] = label end
  end
  local sampler = data.IdentitySampler { labels = torch.LongTensor(labels), batchSize = 10, instances = 3 }

  it("fills batches with whole groups of different identities until too few are left", function()
    for epoch = 1, 20 do
      local used, groups = {}, {}
      for _, batch in ipairs(plan(sampler, #labels, epoch)) do
        assert.equal(9, #batch)
        local present = {}
        for i, sample in ipairs(batch) do
          local label = labels[sample]
          assert.equal(labels[batch[i - (i - 1) % 3]], label)
          assert.is_true(images[label] < 3 or not used[sample])
          used[sample] = true
          if i % 3 == 1 then
            assert.is_nil(present[label])
            present[label], groups[label] = true, (groups[label] or 0) + 1
          end
        end
      end
      local unfinished = 0
      for label, count in ipairs(images) do
        if (groups[label] or 0) < math.max(1, count // 3) then unfinished = unfinished + 1 end
      end
      assert.is_true(unfinished < 3)
    end
  end)

  it("picks identities uniformly, however many images they have", function()
    local picked = { 0, 0, 0, 0, 0, 0, 0, 0 }
    for epoch = 1, 400 do
      for _, sample in ipairs(plan(sampler, #labels, epoch)[1]) do
        picked[labels[sample]] = picked[labels[sample]] + 1 / 3
      end
    end
    for _, times in ipairs(picked) do assert.near(150, times, 40) end
  end)

  it("keeps no state between epochs", function()
    local first = plan(sampler, #labels)
    assert.are_not.same(first, plan(sampler, #labels, 2))
    assert.same(first, plan(sampler, #labels))
  end)

  it("says why it cannot fill a batch", function()
    assert.equal("a batch of 64 with 4 instances of each identity needs 16 identities, but the data has 8",
      refusal(data.IdentitySampler, { labels = labels, batchSize = 64, instances = 4 }))
    assert.equal("a batch of 2 cannot hold 4 instances of an identity",
      refusal(data.IdentitySampler, { labels = labels, batchSize = 2, instances = 4 }))
    assert.equal("the sampler has 68 labels for 5 samples", refusal(plan, sampler, 5))
  end)
end)
