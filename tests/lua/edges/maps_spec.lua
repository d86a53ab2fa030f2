local benchmark = require "edges.benchmark"
local image = require "image"
local labels = require "edges.labels"
local maps = require "edges.maps"
local matfile = require "matfile"
local scratch = require "tests.support.scratch"
local torch = require "torch"
local truth = require "edges.truth"

describe("edge maps and labels in files", function()
  it("reads a contour map at rows and columns 3, 5, 7 and so on", function()
    local path = scratch.folder() .. "/1.mat"
    matfile.save(path, "ucm2", torch.range(1, 35):view(5, 7))
    assert.same({ { 17, 19, 21 }, { 31, 33, 35 } }, maps.load(path):totable())
    matfile.save(path, "ucm2", torch.zeros(4, 7))
    assert.matches("1.mat is 7x4", tostring(select(2, pcall(maps.load, path))), 1, true)
  end)

  it("doubts maps that are thin, inverted or black, and no soft one", function()
    local soft = torch.range(-20, 20):pow(2):div(-8):exp():view(1, -1):expand(41, 41)
    local thin = benchmark.suppress(soft)
    assert.is_nil(maps.doubt(soft, true))
    assert.is_nil(maps.doubt(thin, false))
    assert.matches("thin already", maps.doubt(thin, true))
    assert.matches("mostly white", maps.doubt(soft * -1 + 1, true))
    assert.matches("near 255", maps.doubt(thin:ne(0), false))
  end)

  it("keeps the first good MAT-files' labels, and no more however many there are", function()
    local folder, list = scratch.folder(), {}
    for i = 1, 4 do
      list[i] = { label = ("%s/%d.mat"):format(folder, i) }
      truth.save(list[i].label, torch.ByteTensor(1, 1, 2):fill(1))
    end
    scratch.write(list[1].label)
    local held = labels.hold(list, 4)
    for path, grey in pairs(held) do held[path] = grey:totable() end
    assert.same({ [list[2].label] = { { 255, 255 } }, [list[3].label] = { { 255, 255 } } }, held)
  end)

  it("takes a label of 0 and 1 as one of 0 and 255, and leaves other levels", function()
    local path = scratch.folder() .. "/1.png"
    for level, read in pairs { [0] = 0, 255, 2, [200] = 200 } do
      image.save(path, torch.tensor({ { 0, level } }, "byte"))
      assert.same({ { 0, read } }, labels.grey(path):totable())
    end
  end)
end)
