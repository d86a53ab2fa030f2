-- Writes a model for other programs, in the format that the file's ending names.
local checkpoint = require "train.checkpoint"
local json = require "sys.json"
local mistake = require "nnlua.mistake"
local sys = require "sys"

local export = {}

---ONNX metadata is text, and its readers are not nnlua, so the tables go as ordinary JSON.
---@param about train.About
---@return table<string, string>
local function onnx_metadata(about)
  return {
    recipe = about.recipe,
    classes = about.classes and json.encode(about.classes),
    settings = about.settings and next(about.settings) and json.encode(about.settings),
  }
end

---@type table<string, fun(path: string, model: nn.Module, about: train.About, input_shape: integer[])>
local WRITERS = {
  safetensors = function(path, model, about) require("torch.safetensors").write(path, model:state(), about) end,
  pth = function(path, model, about) require("torch.pytorch.write")(path, model:state(), about) end,
  onnx = function(path, model, about, input_shape)
    require("onnx").export(path, model, input_shape, { metadata = onnx_metadata(about) })
  end,
}

---@param path string
---@return function
local function writer_for(path)
  return WRITERS[path:lower():match("%.(%w+)$")]
    or mistake.raise("cannot export to %s: the name must end in .safetensors, .pth or .onnx", path)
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
function export.write(path, model, about, input_shape)
  local write = writer_for(path)
  sys.makeFolder(sys.parent(path))
  write(path, model, about, input_shape)
end

return export
