-- The less common containers, and modules that take or give tables of tensors.
local define = require "nn.define"
local nested = require "nn.nested"
local nn = require "nn.namespace"
local torch = require "torch"

local Container = nn.Container

---Feeds each child its own slice of the input, and joins their outputs.
---@class nn.Parallel: nn.Container
local Parallel = define.class("Parallel", "Container")

---@param input_dim integer
---@param output_dim integer
function Parallel:__init(input_dim, output_dim)
  Container.__init(self)
  self.inputDimension, self.outputDimension = input_dim, output_dim
end

function Parallel:updateOutput(input)
  local outputs, count = {}, input:size(self.inputDimension)
  if count > #self.modules then torch.fail("the input has %d slices for %d children", count, #self.modules) end
  for i = 1, count do outputs[i] = self.modules[i]:forward(input:select(self.inputDimension, i)) end
  return torch.cat(outputs, self.outputDimension)
end

---A Concat whose children's outputs may differ in size: the smaller are centred among zeros.
---@class nn.DepthConcat: nn.Concat
local DepthConcat = define.class("DepthConcat", "Concat")

function DepthConcat:updateOutput(input)
  local outputs = nn.ConcatTable.updateOutput(self, input)
  for dim = 1, outputs[1]:dim() do
    local largest = 0
    for _, output in ipairs(outputs) do largest = math.max(largest, output:size(dim)) end
    for i, output in ipairs(outputs) do
      local missing = dim ~= self.dimension and largest - output:size(dim) or 0
      if missing > 1 then output = nn.Padding(dim, -(missing // 2)):forward(output) end
      outputs[i] = missing > 0 and nn.Padding(dim, missing - missing // 2):forward(output) or output
    end
  end
  return torch.cat(outputs, self.dimension)
end

---Applies one module to each item of a table.
---@class nn.MapTable: nn.Container
local MapTable = define.class("MapTable", "Container")

---@param module nn.Module? or add it later
function MapTable:__init(module)
  Container.__init(self)
  if module then self:add(module) end
end

function MapTable:updateOutput(input)
  local outputs = {}
  for i, item in ipairs(define.inputs(input)) do outputs[i] = self.modules[1]:forward(item) end
  return outputs
end

---Lets a module take more dimensions than it knows, by folding the first ones into its batch.
---@class nn.Bottle: nn.Container
local Bottle = define.class("Bottle", "Container")

---@param module nn.Module
---@param dims integer? of the module's input; 2
function Bottle:__init(module, dims)
  Container.__init(self)
  self:add(module).nInputDim = dims or 2
end

function Bottle:updateOutput(input)
  local sizes, folded = input:size(), input:dim() - self.nInputDim + 1
  if folded <= 1 then return self.modules[1]:forward(input) end
  local output = self.modules[1]:forward(input:reshape(-1, table.unpack(sizes, folded + 1)))
  return output:reshape(table.move(output:size(), 2, output:dim(), folded + 1, sizes:resize(folded)))
end

---A table of a tensor's slices along a dimension.
---@class nn.SplitTable: nn.Module
local SplitTable = define.class "SplitTable"

---@param dim integer
---@param sample_dims integer? if the input has more dimensions than this, `dim` does not count the first
function SplitTable:__init(dim, sample_dims) self.dimension, self.nInputDims = dim, sample_dims end

function SplitTable:updateOutput(input)
  local dim, slices = define.dimension(self.dimension, self.nInputDims, input), {}
  for i = 1, input:size(dim) do slices[i] = input:select(dim, i) end
  return slices
end

---Some consecutive items of a table.
---@class nn.NarrowTable: nn.Module
local NarrowTable = define.class "NarrowTable"

---@param first integer
---@param length integer? 1; -1 reaches the last item
function NarrowTable:__init(first, length) self.offset, self.length = define.count("the offset", first), length or 1 end

function NarrowTable:updateOutput(input)
  local last = self.length + (self.length < 0 and #define.inputs(input) + 1 or self.offset - 1)
  return { table.unpack(define.inputs(input), self.offset, last) }
end

---The tensors of nested tables, as one array.
---@class nn.FlattenTable: nn.Module

define.plain("FlattenTable", function(input) return nested.flatten(define.inputs(input)) end)

---Of a table {x, y} of vectors or batches of them, each pair's dot product.
---@class nn.DotProduct: nn.Module

---Of a table {x, y} of vectors or batches of them, the cosine of each pair's angle.
---@class nn.CosineDistance: nn.Module

---@param x torch.Tensor one for each vector
local function per_pair(x) return x:view(-1) end

---@param input any
local function dot_products(input) return per_pair(torch.cmul(define.inputs(input)[1], input[2]):sum(-1)) end

define.plain("DotProduct", dot_products)
define.plain("CosineDistance", function(input)
  local function squared(x) return dot_products { x, x } + 1e-12 end
  return dot_products(input) / torch.sqrt(torch.cmul(squared(input[1]), squared(input[2])))
end)

---Of a table {x, y} of vectors or batches of them, each pair's distance.
---@class nn.PairwiseDistance: nn.Module
local PairwiseDistance = define.class "PairwiseDistance"

---@param p number? of the norm; 2
function PairwiseDistance:__init(p) self.norm = p or 2 end
function PairwiseDistance:updateOutput(input)
  return per_pair((define.inputs(input)[1] - input[2]):norm(self.norm, -1))
end

---Of a table {a, b} of matrices or batches of them, the product.
---@class nn.MM: nn.Module
local MM = define.class "MM"

---@param transpose_a boolean?
---@param transpose_b boolean?
function MM:__init(transpose_a, transpose_b) self.transA, self.transB = transpose_a, transpose_b end

function MM:updateOutput(input)
  local a, b = table.unpack(define.inputs(input))
  local multiply = a:dim() == 3 and torch.bmm or torch.mm
  return multiply(self.transA and a:transpose(-2, -1) or a, self.transB and b:transpose(-2, -1) or b)
end
