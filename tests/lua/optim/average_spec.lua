local nn = require "nn"
local optim = require "optim"

describe("optim.Average", function()
  it("follows weights and statistics at a decay that rises to its setting, and copies counts", function()
    local norm = nn.BatchNormalization(1)
    local average, own = optim.Average(norm, 0.2), norm:state()
    own.weight:fill(12)
    own.num_batches_tracked:fill(7)
    average:update() -- at 2/11
    own.running_mean:fill(5)
    average:update() -- at 0.2, not 3/12
    local weights = average:weights()
    assert.near(11.6, weights.weight[1], 1e-5)
    assert.near(4, weights.running_mean[1], 1e-6)
    assert.equal(7, weights.num_batches_tracked:item())
  end)

  it("swaps with the model, a tied weight once", function()
    local a, b = nn.Linear(1, 1), nn.Linear(1, 1)
    b.weight = a.weight:fill(1)
    local average = optim.Average(nn.Sequential():add(a):add(b), 0.5)
    a.weight:fill(2)
    average:swap()
    assert.same({ 1, 2 }, { b.weight:item(), average:weights()["1.weight"]:item() })
  end)
end)
