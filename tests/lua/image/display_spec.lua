local image = require "image"
local program = require "tests.support.program"
local torch = require "torch"

describe("image.display", function()
  it("draws shades of ASCII without a terminal, stretching the range and tiling a batch", function()
    local status, out = program.run { "-e", [[
      image.display(torch.ByteTensor { { 0, 128, 255 }, { 0, 128, 255 } }, { width = 3 })
      image.display { image = torch.Tensor { { -2, 0 / 0, 2 } }, width = 3, legend = "stretched" }
      image.display(torch.ones(3, 1, 2, 2), { nrow = 3, zoom = 1 })
      image.display(torch.ones(3, 10, 1000))]] }
    assert.same({ 0, " +@\n +@\nstretched\n@@ @@ @@\n" .. ("@"):rep(80) .. "\n" }, { status, out })
  end)

  it("refuses what is no picture", function()
    assert.error_matches(function() image.display(torch.ones(3)) end, "takes HxW.* not size 3")
    assert.error_matches(function() image.display(torch.ones(3, 3), { width = 0 }) end, "width must be a whole number")
  end)
end)
