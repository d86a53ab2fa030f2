---@meta onnx.core

---A node of a record, or of what the exporter makes of it.
---@class onnx.Node
---@field op string the name of its nl_op, or one that onnx.simplify gives
---@field label string the user's name for the op
---@field dtype torch.dtype
---@field shape onnx.Size[]
---@field attr table what the op needs beside its inputs; axes and offsets count from 0
---@field inputs any[] nodes; an absent one is false
---@field index integer its place in the record
---@field tensor torch.Tensor? a leaf's value
---@field name string? a leaf's key in the model's state, or an input's name
---@field place onnx.Place? the module that recorded it

---@class onnx.core
local core = {}

---Inside `forward`: the node of each tensor, through which all that it depends on can be reached. Nothing runs.
---@param tensors torch.Tensor[]
---@return onnx.Node[]
function core.describe(tensors) end

---Whether a handle's node has run.
---@param tensor torch.Tensor
---@return boolean
function core.isComputed(tensor) end

---Equal for ordinary tensors that share their storage.
---@param tensor torch.Tensor
---@return lightuserdata
function core.storage(tensor) end

return core
