local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local torch = require "torch"

describe("Torch7's tensors", function()
  it("take a size() for a shape, and a table for elements", function()
    local x = torch.ones(2, 3):double()
    assert.same({ 2, 3 }, torch.Tensor(x:size()):size())
    assert.same({ 2, 3 }, torch.Tensor(x:size():totable()):totable())
    assert.same({ 2, 3 }, torch.LongTensor(#x):totable())
    assert.same({ "double", { 4, 4 } }, { x.new():dtype(), x.new(torch.LongStorage(2):fill(4)):size() })
    local path = scratch.folder() .. "/sizes"
    torch.save(path, { size = x:size() })
    assert.same({ size = { 2, 3 } }, torch.load(path))
  end)

  it("view storages", function()
    local x = torch.range(1, 6):view(2, 3)
    local storage = x[2]:storage()
    storage[x[2]:storageOffset()] = 0
    assert.same({ 6, 0, true, false }, { #storage, x[2][1], storage == x:storage(), storage == x:clone():storage() })
    assert.same({ { 2, 3 }, { 0, 5 } }, torch.Tensor(storage, 2, torch.LongStorage { 2, 2 }):totable())
    assert.same({ 1, 3, 5 }, torch.Tensor(storage, 1, 3, 2):totable())
    assert.equal("hi", torch.ByteStorage({ 104, 105 }):string())
    assert.error_matches(function() torch.Tensor(storage, 4, { 2, 2 }) end, "reaches outside a storage of 6")
  end)

  it("take destinations and numbers", function()
    local x, z, places = torch.Tensor { { 1, 5 }, { 4, 2 } }, torch.Tensor(), torch.LongTensor()
    assert.equal(z, torch.max(z, places, x, 2))
    assert.same({ { { 5 }, { 4 } }, { { 2 }, { 1 } } }, { z:totable(), places:totable() })
    assert.same({ 6, 6 }, z:mv(x, torch.ones(2)):totable())
    torch.range(z, 1, 3)
    assert.same({ 1, 2, 3, 1, 5 }, torch.cat(x.new(), z, x[1], 1):totable())
    assert.same({ "3", 1 }, { tostring(torch.round(2.6)), torch.exp(0) })
    assert.same({ 2, 4, 6 }, z:map(z:clone(), function(a, b) return a + b end):totable())
  end)

  it("go by count in place, whatever their shapes", function()
    local row = torch.Tensor { { 1, 2, 3, 4 } }
    assert.same({ { 3, 4 }, { 5, 6 } }, torch.ones(2, 2):add(row):cmul(row):add(1, row):cdiv(row):totable())
  end)

  it("draw indices by their weights", function()
    local weights = torch.Tensor { 1, 0, 3 }
    for _, drawn in ipairs { weights:multinomial(2000, true), weights:repeatTensor(2000, 1):multinomial(1) } do
      assert.equal(0, drawn:eq(2):sum())
      assert.near(0.75, drawn:eq(3):sum() / 2000, 0.04)
    end
    assert.same({ 1, 3 }, weights:multinomial(2):sort():totable())
    assert.error_matches(function() weights:multinomial(3) end, "3 draws need more")
  end)

  it("have a timer that stops", function()
    local timer = torch.Timer():stop()
    assert.same(timer:time(), timer:time())
    assert.same({ real = 0, user = 0, sys = 0 }, timer:reset():time())
  end)

  it("load the rare parts only when asked, and keep a user's own class of the same name", function()
    local status, output = program.run { "-e", [[
      require "nn" require "optim"
      print(package.loaded["nn.pointwise"], package.loaded["optim.closures"], package.loaded["torch.extras"])
      torch.class("nn.Square", "nn.Module").mine = true
      torch.class("Point").__tostring__ = function() return "a point" end
      print(nn.Abs(), nn.Square.mine, torch.getmetatable("nn.Square").mine, Point())
      print(torch.class("nn.Own", "nn.Sum").updateOutput == nn.Sum.updateOutput)]] }
    assert.same({ 0, "nil\tnil\tnil\nnn.Abs\ttrue\ttrue\ta point\ntrue\n" }, { status, output })
  end)
end)

describe("torch.CmdLine", function()
  local cmd = torch.CmdLine()
  cmd:text "Trains."
  cmd:argument("-data", "the folder")
  cmd:option("-lr", 0.1, "the rate")
  cmd:option("-name", "none")
  cmd:option("-plot", false)

  it("gives each value its default's type", function()
    local values = cmd:parse { "-lr", "-1e-3", "here", "-plot", "-name", "7" }
    assert.same({ data = "here", lr = -1e-3, name = "7", plot = true }, values)
    assert.equal("run,lr=-0.001,name=7,plot=t", cmd:string("run", values, { data = true }))
  end)

  it("names what is wrong", function()
    for expected, words in pairs {
      ["-lr takes a number, not 'fast'"] = { "x", "-lr", "fast" }, ["-lr needs a value"] = { "x", "-lr" },
      ["there is no option '-rate'"] = { "-rate", "1" }, ["<data> is missing"] = {},
    } do
      assert.matches(expected, tostring(select(2, pcall(cmd.parse, cmd, words))), 1, true)
    end
  end)

  it("logs what is printed, and prints help", function()
    local path = scratch.folder() .. "/log"
    local status, output = program.run { "-e", ([[
      local cmd = torch.CmdLine()
      cmd:option("-lr", 0.1, "the rate")
      cmd:log(%q, cmd:parse {})
      cmd:parse { [0] = "go.lua", "-h" }
      error "help exits"]]):format(path) }
    assert.same({ 0, "lr\t0.1\nUsage: go.lua [options]\n  -lr the rate [0.1]\n" }, { status, output })
    assert.equal(output, scratch.read(path))
  end)
end)
