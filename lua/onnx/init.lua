-- Exports a model to ONNX: record its forward at several input sizes, simplify, merge, translate and write.
local autocast = require "nn.autocast"
local merge = require "onnx.merge"
local mistake = require "nnlua.mistake"
local nested = require "nn.nested"
local options_over = require "torch.options"
local record = require "onnx.record"
local refuse = require "onnx.refuse"
local simplify = require "onnx.simplify"
local sizes = require "onnx.sizes"
local torch = require "torch"
local translate = require "onnx.translate"
local write = require "onnx.file"

local onnx = {}

---@class onnx.Options
---@field metadata table<string, string>?
---@field inputs string[]? names
---@field outputs string[]? names
---@field fixedBatch boolean? keeps the batch size as given
---@field freeSize boolean? frees the height and width of four-dimensional inputs

local DEFAULTS = { metadata = {}, inputs = false, outputs = false, fixedBatch = false, freeSize = false }

---A batch size, and what is added to the height and width. Two trials show which sizes are free, and the others test
---the formulas for them. Heights and widths are even and odd at every halving, which tells roundings apart.
---@alias onnx.Trial {[1]: integer?, [2]: integer, [3]: integer}
local TRIALS = { { 5, 0, 0 }, { 7, 37, 91 }, { 11, 150, 29 }, { 26, 75, 206 } }
local MORE_TRIALS = { { 6, 249, 116 }, { 9, 108, 63 }, { 13, 191, 170 }, { 10, 18, 229 } }

---@param given any a shape, a tensor, or a table of those
---@param dtype torch.dtype for a shape
---@return any # the same nesting of tensors
local function examples(given, dtype)
  if torch.isTensor(given) then return given end
  if not nested.isPlainTable(given) or next(given) == nil then
    torch.fail("onnx.export: the input is a shape such as {1, 3, 224, 224}, a tensor or a table of those")
  end
  local copy = {}
  if type(given[1]) ~= "number" then
    for key, item in pairs(given) do copy[key] = examples(item, dtype) end
    return copy
  end
  for _, size in ipairs(given) do
    if not math.tointeger(size) or size < 1 then torch.fail("onnx.export: an input cannot have the size %s", size) end
  end
  return torch.empty(dtype, 1):expand(given)
end

---@param model nn.Module
---@param input any
---@param trial onnx.Trial
---@param options onnx.Options
---@return onnx.Recording
local function record_trial(model, input, trial, options)
  return record(model, nested.map(input, function(tensor)
    local shape = tensor:size()
    if #shape > 0 and not options.fixedBatch then shape[1] = trial[1] end
    if #shape == 4 and options.freeSize then shape[3], shape[4] = shape[3] + trial[2], shape[4] + trial[3] end
    return torch.tensor(1, tensor:dtype()):expand(shape)
  end))
end

-- At a size of 1 these have nothing to do and are left out.
local VIEWS = { reshape = true, expand = true, narrow = true, identity = true, copy = true, view = true, cat = true }

---@param recording onnx.Recording
---@return table<string, onnx.Node> # one node for each kind of work in each module
local function work_in(recording)
  local work = {}
  for _, node in ipairs(recording.nodes) do
    if node.place and not VIEWS[node.op] and node.op ~= "write to a view" then
      work[("%s %s %s"):format(node.place.name, node.op, node.attr.kind)] = node
    end
  end
  return work
end

---A batch of one cannot be merged with the others, but it is what servers run most, so it must do the same work.
---@param single onnx.Recording
---@param batch onnx.Recording
local function check_single(single, batch)
  local works = { work_in(single), work_in(batch) }
  for i, work in ipairs(works) do
    for _, key in ipairs(nested.keys(work)) do
      if not works[3 - i][key] then
        refuse(work[key].place, "%s is not recorded alike for inputs of size %s and %s", work[key].label, single.size,
          batch.size)
      end
    end
  end
end

---@param model nn.Module
---@param input any
---@param options onnx.Options
---@return onnx.Recording[]
local function record_all(model, input, options)
  local trials = table.move(TRIALS, 1, (options.freeSize or not options.fixedBatch) and #TRIALS or 1, 1, {})
  if options.freeSize then table.move(MORE_TRIALS, 1, #MORE_TRIALS, #trials + 1, trials) end
  local _ <close> = autocast.suspend()
  local recordings = {}
  for i, trial in ipairs(trials) do recordings[i] = record_trial(model, input, trial, options) end
  if not options.fixedBatch then
    local works, single = pcall(record_trial, model, input, { 1, 0, 0 }, options)
    if works then check_single(single, recordings[1]) else mistake.passOnLackOfMemory(single) end
  end
  for _, recording in ipairs(recordings) do simplify(recording) end
  return recordings
end

---@param value any
---@param name string
---@param names string[] gets a name for each tensor, by its place: "output", or "output.0" and "output.boxes"
---@return string[] names
local function default_names(value, name, names)
  if torch.isTensor(value) then names[#names + 1] = name end
  for _, key in ipairs(nested.isPlainTable(value) and nested.keys(value) or {}) do
    default_names(value[key], ("%s.%s"):format(name, math.type(key) == "integer" and key - 1 or key), names)
  end
  return names
end

---@param text any
---@return boolean
local function is_text(text) return type(text) == "string" and utf8.len(text) ~= nil end

---@param side "input"|"output"
---@param given any
---@param value any the tensors that are to be named
---@param taken table<string, boolean>
---@return string[]
local function port_names(side, given, value, taken)
  local defaults = default_names(value, side, {})
  local names = given or defaults
  if type(names) ~= "table" or #names ~= #defaults then
    torch.fail("onnx.export: %ss must list a name for each of the model's %d", side, #defaults)
  end
  for _, name in ipairs(names) do
    if not is_text(name) or name == "" or taken[name] then
      torch.fail("onnx.export: '%s' cannot name an %s: names are distinct, non-empty UTF-8", name, side)
    end
    taken[name] = true
  end
  return names
end

---@param nodes onnx.Node[]
---@param values onnx.Value[]
---@param names string[]
---@param dim_names table<onnx.FreeSize|string, any> the name of each free size so far, and true for each name
---@return onnx.Port[]
local function ports(nodes, values, names, dim_names)
  local list = {}
  for i, node in ipairs(nodes) do
    local dims = {}
    for d, size in ipairs(node.shape) do
      if sizes.isFree(size) and not dim_names[size] then
        local name = node.op == "input" and ({ "batch", [3] = "height", [4] = "width" })[d]
        dim_names[size] = name and not dim_names[name] and name or ("%s_size%d"):format(names[i], d - 1)
        dim_names[dim_names[size]] = true
      end
      dims[d] = dim_names[size] or size
    end
    values[i].name = names[i]
    list[i] = { value = values[i], dtype = node.dtype, dims = dims }
  end
  return list
end

---Writes the model's evaluation-mode forward as an ONNX file, or raises a mistake that says why it cannot.
---@param path string
---@param model nn.Module
---@param input any the shape of a batch, a tensor of that shape and type, or a table of those
---@param options onnx.Options?
function onnx.export(path, model, input, options)
  if type(path) ~= "string" then torch.fail("onnx.export: the path must be a string, not %s", type(path)) end
  if not torch.isTypeOf(model, "nn.Module") then torch.fail("onnx.export: expected a module, not %s", type(model)) end
  options = options_over("onnx.export", options, DEFAULTS)
  if type(options.metadata) ~= "table" then torch.fail "onnx.export: metadata is a table of strings" end
  for key, text in pairs(options.metadata) do
    if not (is_text(key) and is_text(text)) then torch.fail("onnx.export: metadata '%s' is not UTF-8 text", key) end
  end
  local parameter = model:namedParameters()[1]
  input = examples(input, parameter and parameter.value:dtype() or "float")

  local recordings, taken, dim_names = record_all(model, input, options), {}, {}
  local input_names = port_names("input", options.inputs, input, taken)
  local output_names = port_names("output", options.outputs, recordings[1].result, taken)
  local merged = merge(recordings)
  local inputs, outputs = translate(merged)
  write(path, torch.type(model), ports(merged.inputs, inputs, input_names, dim_names),
    ports(merged.outputs, outputs, output_names, dim_names), options.metadata)
end

return onnx
