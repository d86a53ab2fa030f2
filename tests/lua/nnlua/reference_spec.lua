local annotations = require "nnlua.reference.annotations"
local program = require "tests.support.program"
local reference = require "nnlua.reference"
local scratch = require "tests.support.scratch"
local sources = require "nnlua.reference.sources"

describe("the reference", function()
  it("describes every public function, class and value", function()
    assert.same({}, reference.undescribed(), "each of these needs a sentence: see docs/development.md")
  end)

  it("has an entry for all that the libraries hold", function()
    local holders = { ["torch.Tensor:"] = require("torch.core").methods, ["nn.Module:"] = require("nn").Module }
    for _, name in ipairs { "torch", "nn", "optim", "image", "data", "dist", "train" } do
      holders[name .. "."] = require(name)
    end
    for prefix, holder in pairs(holders) do
      for key, value in pairs(holder) do
        if type(value) == "function" and key:find "^%a" then assert(reference.byName[prefix .. key], prefix .. key) end
      end
    end
    local of_results = { "dist.Communicator:allreduce", "data.Source:batches", "train.Run:start", "nn.Hook:remove" }
    for _, name in ipairs(of_results) do assert(reference.byName[name], name) end
  end)

  it("shows as methods only functions that take the object first", function()
    local others = {}
    for name, class in pairs(sources.classes) do
      for key, block in pairs(reference.byName[name] and name ~= "torch.Tensor" and class.functions or {}) do
        local method, first = reference.byName[name .. ":" .. key], (reference.described(block).params or {})[1]
        local takes_object = first and (first.name == "self" or first.name == "_")
        if method and not takes_object then others[#others + 1] = method.name end
      end
    end
    assert.same({}, others)
  end)

  it("notices a function without a description", function()
    local _, out = program.run { "-e", [[
      function nn.undescribed() end
      function nn.Linear:undescribed() end
      print(table.unpack(require("nnlua.reference").undescribed()))]] }
    assert.matches("nn.Linear:undescribed\t.*nn.undescribed", out)
  end)

  it("splits types from their descriptions", function()
    local block = annotations.read(scratch.write(scratch.folder() .. "/a.lua", [[
---One,
---two.
---@param f fun(a: integer, b: {x: string}): integer, string the function
---  to call
---@param mode? "a"|"b"
---@return integer width, table<string, any> rest
---@return any # a number, or nil
function g(f, mode) end]]))[1]
    assert.equal("One, two.", block.text)
    assert.same({
      { name = "f", type = "fun(a: integer, b: {x: string}): integer, string", text = "the function to call" },
      { name = "mode", type = '"a"|"b"?', text = "" },
    }, block.params)
    assert.same({
      { name = "width", type = "integer", text = "" },
      { name = "rest", type = "table<string, any>", text = "" },
      { type = "any", text = "a number, or nil" },
    }, block.returns)
  end)

  it("gives the help, the pages and the definitions the same words", function()
    local folder, words = scratch.folder(), "A fully connected layer"
    local status, out = program.run { "--doc", "nn.Linear", "--reference", folder, "--definitions=" .. folder }
    assert.equal(0, status)
    assert.matches("nn.Linear(inputs, outputs, bias)\n  " .. words, out, nil, true)
    assert.matches("`nn.Linear(inputs, outputs, bias)`\n" .. words, scratch.read(folder .. "/nn.md"), nil, true)
    local definitions = scratch.read(folder .. "/nn.d.lua")
    assert.matches(words .. "[^\n]*\n%-%-%-@param inputs integer\n.-@return nn.Linear\nfunction nn.Linear", definitions)
    for _, library in ipairs(reference.libraries) do
      assert.is_table(assert(loadfile(("%s/%s.d.lua"):format(folder, library.name), "t", {}))())
    end
  end)
end)
