-- Writes a model for other programs, in the format that the file's ending names.
local checkpoint = require "train.checkpoint"
local foreign = require "train.foreign"
local json = require "sys.json"
local members = require "nn.members"
local mistake = require "nnlua.mistake"
local order = require "torch.order"
local sys = require "sys"

local export = {}

local LAYER_ORDER = { "weight", "bias", "running_mean", "running_var", "num_batches_tracked" }

---ONNX metadata is text, and its readers are not nnlua, so the tables go as ordinary JSON.
---@param about train.About
---@return table<string, string>
local function onnx_metadata(about)
  return {
    recipe = about.recipe,
    classes = about.classes and json.encode(about.classes),
    input = about.input and json.encode(about.input),
    settings = about.settings and next(about.settings) and json.encode(about.settings),
  }
end

---A model's state in the order of its layers, as PyTorch lists it.
---@param model nn.Module
---@return table<string, torch.Tensor>
local function ordered_state(model)
  local state, ordered = model:state(), {}
  for _, member in ipairs(members.all(model)) do
    local layer = member.name:match("^.*%.") or ""
    for _, name in ipairs(member.kind ~= "child" and LAYER_ORDER or {}) do
      order.put(ordered, layer .. name, state[layer .. name])
    end
    order.put(ordered, member.name, state[member.name])
  end
  for name, tensor in pairs(state) do ordered[name] = tensor end -- a class may add to its state
  return ordered
end

---@type table<string, fun(path: string, model: nn.Module, about: train.About, input_shape: integer[], options: table)>
local WRITERS = {
  safetensors = function(path, model, about) require("torch.safetensors").write(path, model:state(), about) end,
  pth = function(path, model, about) require("torch.pytorch.write")(path, ordered_state(model), about) end,
  ckpt = function(path, model) require("torch.mindspore_writer")(path, foreign.forMindSpore(ordered_state(model))) end,
  onnx = function(path, model, about, input_shape, options)
    local described = { metadata = onnx_metadata(about) }
    for name, value in pairs(options) do described[name] = value end
    require("onnx").export(path, model, input_shape, described)
  end,
}

---@param path string
---@return function
local function writer_for(path)
  return WRITERS[path:lower():match("%.(%w+)$")]
    or mistake.raise("cannot export to %s: the name must end in .safetensors, .pth or .onnx (MindSpore: .ckpt)", path)
end

---Refuses a file that `write` cannot write, before any work is done.
---@param path string
function export.check(path)
  writer_for(path)
  if checkpoint.isName(path) then mistake.raise("cannot export to %s: that is a checkpoint's name", path) end
  if sys.isFolder(path) then mistake.raise("cannot export to %s: it is a folder", path) end
end

---Writes a model with its description, making the file's folder if it is missing.
---@param path string
---@param model nn.Module
---@param about train.About
---@param input_shape integer[] of a batch, which ONNX needs
---@param options table? those of `onnx.export`, which the other formats ignore
function export.write(path, model, about, input_shape, options)
  local write = writer_for(path)
  sys.makeFolder(sys.parent(path))
  write(path, model, about, input_shape, options or {})
end

return export
