-- nngraph's networks: modules that are wired by calling them on nodes.
local define = require "nn.define"
local nn = require "nn.namespace"
local torch = require "torch"

---A module's place in a graph.
---@class nngraph.Node
---@field data {module: nn.Module?, annotations: table}
---@field sources nngraph.Node[]
local Node = torch.class("nngraph.Node", nil, {})

---@param module nn.Module
---@param sources (nngraph.Node|nngraph.Node[])? none for an input of the graph
function Node:__init(module, sources)
  self.data = { module = module, annotations = {} }
  self.sources = torch.isTypeOf(sources, Node) and { sources } or sources or {}
end

---A node for each item of this one's output, which is a table.
---@param count integer
---@return nngraph.Node ...
function Node:split(count)
  local items = {}
  for i = 1, count do items[i] = Node(nn.SelectTable(i), self) end
  return table.unpack(items)
end

---Notes facts about the node, such as its `name`.
---@param annotations table
---@return self
function Node:annotate(annotations)
  for key, value in pairs(annotations) do self.data.annotations[key] = value end
  return self
end

---A graph of modules, from its input nodes to its output nodes. `require "nngraph"` makes calling a module give a node.
---@class nn.gModule: nn.Container
---@field steps {module: integer?, item: integer?, sources: integer[]}[] in order. A source of 0 is the graph's input
local Graph = define.class("gModule", "Container")

---@param inputs nngraph.Node[]
---@param outputs nngraph.Node[]
function Graph:__init(inputs, outputs)
  nn.Container.__init(self)
  local steps, places, roots = {}, {}, {}
  for i, node in ipairs(inputs) do
    steps[i], roots[node] = { sources = { 0 }, item = #inputs > 1 and i or nil }, { i }
  end

  local function visit(nodes)
    local found = {}
    for i, node in ipairs(nodes) do
      if not torch.isTypeOf(node, Node) then torch.fail("expected a node of a graph, not a " .. torch.type(node)) end
      if not places[node] then
        local module = node.data.module
        if #node.sources == 0 and not roots[node] then
          torch.fail("an %s has no source, and is not among the graph's inputs", torch.type(module))
        end
        local sources = roots[node] or visit(node.sources)
        steps[#steps + 1] = { sources = sources, module = self:add(module):size() }
        places[node] = #steps
      end
      found[i] = places[node]
    end
    return found
  end
  local results = visit(outputs)
  steps[#steps + 1] = { sources = results }
  self.steps = steps
end

function Graph:updateOutput(input)
  local values = { [0] = input }
  for place, step in ipairs(self.steps) do
    local value = {}
    for i, source in ipairs(step.sources) do value[i] = values[source] end
    if #step.sources == 1 then value = value[1] end
    if step.item then value = define.inputs(value)[step.item] end
    values[place] = step.module and self.modules[step.module]:forward(value) or value
  end
  return values[#self.steps]
end
