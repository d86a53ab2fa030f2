local data = require "data"
local torch = require "torch"

describe("a ShareSampler", function()
  -- Each update's samples with a random number that the transform drew, over all parts and ranks.
  local function updates(count, size, given)
    local by_rank, lengths = {}, {}
    for rank = 0, given.ranks - 1 do
      given.rank, by_rank[rank + 1] = rank, {}
      local loader = data.Loader {
        samples = count,
        transform = function(sample) return torch.DoubleTensor { sample + torch.uniform() } end,
        sampler = data.ShareSampler(data.ShuffleSampler { batchSize = size }, given),
        seed = 1,
      }
      for batch in loader:batches() do
        assert.equal(loader:share().held, batch:size(1))
        table.insert(by_rank[rank + 1], batch:narrow(1, 1, loader:share().own):view(loader:share().own))
      end
      lengths[#by_rank[rank + 1]] = true
    end
    assert.is_nil(next(lengths, (next(lengths))), "all ranks take the same steps")
    local joined, sizes = {}, {}
    for number = 1, #by_rank[1] do
      local update = (number - 1) // (given.parts or 1) + 1
      for _, batches in ipairs(by_rank) do
        joined[update] = torch.cat(joined[update] or torch.DoubleTensor(), batches[number], 1)
        sizes[#sizes + 1] = batches[number]:size(1)
      end
    end
    for i, tensor in ipairs(joined) do joined[i] = tensor:totable() end
    return joined, sizes
  end

  it("gives the same samples, with the same randomness, however they are divided", function()
    local whole = updates(19, 8, { ranks = 1 })
    for _, given in ipairs { { ranks = 2 }, { ranks = 4 }, { ranks = 3, parts = 2 }, { ranks = 1, parts = 4 } } do
      assert.same(whole, (updates(19, 8, given)))
    end
  end)

  it("keeps to the grain, and leaves ranks and parts empty rather than too small", function()
    local _, sizes = updates(11, 8, { ranks = 3, share = { unit = 1, least = 2 } })
    assert.same({ 3, 3, 2, 3, 0, 0 }, sizes)
    local fours = { unit = 4, least = 4 }
    _, sizes = updates(24, 20, { ranks = 2, parts = 2, part = fours, share = fours })
    assert.same({ 4, 4, 8, 4, 0, 0, 4, 0 }, sizes)
  end)
end)
