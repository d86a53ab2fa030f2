-- A model's layers with their shapes and costs, from a forward that is recorded and never run.
local core = require "nn.core"
local members = require "nn.members"
local nested = require "nn.nested"
local nn = require "nn.namespace"
local torch = require "torch"

---@class nn.SummaryRow
---@field name string as in `state`; empty for the model itself
---@field type string
---@field depth integer 0 for the model itself
---@field output string its sizes
---@field parameters integer with its children's
---@field multiplyAdds integer of convolutions and matrix products, with its children's

---What `Module:summary` gives. It prints as a table.
---@class nn.Summary
---@field rows nn.SummaryRow[] one for each call of a module, in order
---@field input string its sizes
---@field parameters integer a tied one counts once
---@field trainable integer those that are not frozen
---@field multiplyAdds integer for the whole input
local Summary = { __name = "nn.Summary" }

---@param count integer
local function with_commas(count)
  return (("%d"):format(count):reverse():gsub("%d%d%d", "%0,"):gsub(",$", ""):reverse())
end

function Summary:__tostring()
  local lines, widths = { { "Module", "Type", "Output", "Parameters", "Multiply-adds" } }, { 0, 0, 0, 0, 0 }
  for _, row in ipairs(self.rows) do
    local name = ("  "):rep(math.max(row.depth - 1, 0)) .. (row.depth == 0 and "(model)" or row.name)
    local function count(n) return n > 0 and with_commas(n) or "-" end
    lines[#lines + 1] = { name, row.type:gsub("^nn%.", ""), row.output, count(row.parameters), count(row.multiplyAdds) }
  end
  for _, cells in ipairs(lines) do
    for i, cell in ipairs(cells) do widths[i] = math.max(widths[i], #cell) end
  end
  local texts = {}
  for n, cells in ipairs(lines) do
    for i, cell in ipairs(cells) do
      local padding = (" "):rep(widths[i] - #cell)
      cells[i] = i <= 3 and cell .. padding or padding .. cell
    end
    texts[n] = table.concat(cells, "  ")
  end
  local frozen = self.trainable < self.parameters and (" (%s trainable)"):format(with_commas(self.trainable)) or ""
  return ("%s\n%s parameters%s; %s multiply-adds for an input of %s"):format(table.concat(texts, "\n"),
    with_commas(self.parameters), frozen, with_commas(self.multiplyAdds), self.input)
end

---@param value any
---@return string
local function sizes_of(value)
  if torch.isTensor(value) then return value:dim() > 0 and table.concat(value:size(), "x") or "scalar" end
  if not nested.isPlainTable(value) then return type(value) end
  local items, repeats = {}, 1
  for _, key in ipairs(nested.keys(value)) do
    items[#items + 1] = (type(key) == "string" and key .. " = " or "") .. sizes_of(value[key])
    if items[repeats + 1] == items[1] then repeats = repeats + 1 end
  end
  if repeats == #items and repeats > 2 then return ("{%d of %s}"):format(repeats, items[1]) end
  return "{" .. table.concat(items, ", ") .. "}"
end

---@param module nn.Module
---@return integer all, integer trainable
local function count_parameters(module)
  local all, trainable = 0, 0
  for _, parameter in ipairs(module:namedParameters()) do
    local count = parameter.value:nElement()
    all, trainable = all + count, trainable + (parameter.value:isFrozen() and 0 or count)
  end
  return all, trainable
end

---Hooks each module, so that its calls add to `rows`, and has it evaluate.
---@param model nn.Module
---@param rows nn.SummaryRow[]
---@param deepest number
---@return table # closing it leaves the model as it was
local function observe(model, rows, deepest)
  local names, open, undo = { [model] = "" }, {}, {}
  for _, member in ipairs(members.all(model)) do names[member.value] = names[member.value] or member.name end
  for _, module in ipairs(model:listModules()) do
    local parameters = count_parameters(module)
    local enter = module:addInputHook(function()
      local row = { name = names[module], type = torch.type(module), depth = #open, parameters = parameters }
      open[#open + 1] = { row = row, first_node = core.nodeCount() }
      rows[#rows + 1] = row.depth <= deepest and row or nil
    end)
    local leave = module:addForwardHook(function(_, _, output)
      local call = table.remove(open)
      call.row.output, call.row.multiplyAdds = sizes_of(output), math.floor(core.multiplyAdds(call.first_node))
    end)
    local train, output = module.train, module.output
    module.train = false
    undo[#undo + 1] = function()
      enter:remove()
      leave:remove()
      module.train, module.output = train, output
    end
  end
  return setmetatable(undo, { __close = function() for _, restore in ipairs(undo) do restore() end end })
end

---@param model nn.Module
---@param input any
---@param deepest number
---@return nn.Summary? summary
---@return any problem
local function summarize(model, input, deepest)
  local rows, recorded = {}, {}
  local _ <close> = observe(model, rows, deepest)
  local outer = nn.Module() -- so that the model's own latest forward stays
  function outer.updateOutput(_, handles)
    model:forward(handles)
    error(recorded)
  end
  local _, problem = pcall(outer.forward, outer, input)
  if problem ~= recorded then return nil, problem end
  local summary = { rows = rows, input = sizes_of(input), multiplyAdds = rows[1].multiplyAdds }
  summary.parameters, summary.trainable = count_parameters(model)
  return setmetatable(summary, Summary)
end

---@param model nn.Module
---@param shape any
---@param options {depth: integer?}?
---@return nn.Summary
return function(model, shape, options)
  if type(shape) ~= "table" and not torch.isTensor(shape) or #nested.flatten(shape) == 0 and #shape == 0 then
    torch.fail "summary takes an input or its sizes, as in model:summary { 1, 3, 224, 224 }"
  end
  local deepest = require "torch.options"("summary", options, { depth = math.huge }).depth
  if type(deepest) ~= "number" or deepest < 0 then torch.fail("the depth must be 0 or more, not %s", deepest) end
  local first = model:namedParameters()[1]
  local function blank(sizes, is_sample)
    if torch.isTensor(sizes) then return sizes end
    if type(sizes[1]) == "number" then
      local input = torch.empty(first and first.value:dtype() or "float", sizes):fill(1) -- which is also an index
      return is_sample and input:unsqueeze(1) or input
    end
    local inputs = {}
    for key, item in pairs(sizes) do inputs[key] = blank(item, is_sample) end
    return inputs
  end
  local summary, problem = summarize(model, blank(shape, false), deepest)
  return summary or summarize(model, blank(shape, true), deepest) or error(problem, 0)
end
