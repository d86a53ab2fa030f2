-- Files with sound checksums and lengths, whose objects are not what any program saved.
local mistake = require "nnlua.mistake"
local nn = require "nn"
local objects = require "nn.objects"
local safetensors = require "torch.safetensors"
local scratch = require "tests.support.scratch"
local t7 = require "tests.support.t7"
local torch = require "torch"
local weights = require "train.weights"

local path = scratch.folder() .. "/file"

local function assert_refused(reason)
  local loaded, problem = pcall(weights.read, path)
  assert(not loaded and mistake.is(problem), tostring(problem))
  assert.equal(("cannot load %s: %s"):format(path, reason), problem.message)
end

describe("a saved model", function()
  local first, second = nn.Linear(2, 3), nn.Linear(3, 2)
  second.weight = first.weight:t()
  local model = nn.Sequential():add(first):add(second)

  -- Changes the first node that has this field, and returns its place.
  local function save_changed(field, change)
    local nodes = objects.pack(model, error)
    for place, node in ipairs(nodes) do
      if node[field] then
        change(node, nodes)
        safetensors.save(path, { ["nnlua.objects"] = nodes })
        return place
      end
    end
  end

  local function set(node, key, value)
    table.insert(node.keys, key)
    table.insert(node.values, value)
  end

  it("loads while its objects are unchanged", function()
    save_changed("class", function() end)
    assert.is_true(weights.read(path).state["1.weight"]:equal(first.weight:t()))
  end)

  for name, case in pairs {
    ["refers to no object"] = { "class", function(node, nodes) set(node, "extra", { #nodes + 1 }) end },
    ["has a key without a value"] = { "class", function(node) table.insert(node.keys, "extra") end },
    ["has a module without its traits"] = { "class", function(node) node.traits = nil end },
    ["has a module of an unknown type"] = { "class", function(node) node.traits.dtype = "quad" end },
    ["sets a module's gradient"] = { "class", function(node) set(node, "gradInput", 1) end },
    ["has a parameter that is text"] = { "tensor", function(node) node.tensor = "text" end },
    ["ties a weight to a module"] = { "owner", function(node) node.owner = 1 end },
    ["ties a huge weight to a small one"] = { "owner", function(node)
      node.layout.sizes, node.layout.strides = { 1 << 15, 1 << 15 }, { 0, 0 }
    end },
  } do
    it("is refused if it " .. name, function()
      assert_refused(("its object %d is damaged"):format(save_changed(table.unpack(case))))
    end)
  end

  it("is refused if its children are no list", function()
    save_changed("class", function(node) set(node, "modules", 7) end)
    assert_refused 'its "nn.Sequential" is damaged'
  end)

  it("is refused if its description has the wrong types", function()
    for _, about in ipairs { { classes = { 1 } }, { classes = "cat" }, { settings = 1 }, { recipe = {} } } do
      about.kind, about.version = "weights", 1
      safetensors.write(path, model:state(), about)
      assert_refused "its description is damaged"
    end
  end)
end)

describe("a Torch7 file", function()
  it("is refused with the class and the field that is of the wrong kind", function()
    for _, case in ipairs {
      { "nn.SpatialConvolution", { weight = "text" }, "weight is not a tensor" },
      { "nn.SpatialConvolutionMM", { weight = torch.ones(1, 1), kW = 1 }, "kH is not a number" },
      { "nn.BatchNormalization", {}, "running_std is not a tensor" },
      { "nn.Sequential", { modules = 3 }, "modules is not a table" },
      { "nn.gModule", { forwardnodes = { 1 } }, "data is not a table" },
    } do
      scratch.write(path, t7.encode(t7.object(case[1], case[2])))
      assert_refused(('in its "%s", the field %s'):format(case[1], case[3]))
    end
  end)

  it("is refused if a table has a negative length", function()
    scratch.write(path, string.pack("<i4i4i4", 3, 1, -2))
    assert_refused "it is damaged: it has a count of -2"
  end)

  it("may use one child many times", function()
    local child = t7.object("nn.Linear", { weight = torch.Tensor { { 2 } } })
    for _ = 1, 8 do child = t7.object("nn.Sequential", { modules = { child, child } }) end
    local file = weights.read(scratch.write(path, t7.encode(child)))
    assert.same({ 256, { { 2 } } }, { #file.names, file.state["1.1.1.1.1.1.1.1.weight"]:totable() })
  end)
end)
