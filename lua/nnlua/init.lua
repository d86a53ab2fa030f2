-- What `require "nnlua"` gives. In stock Lua, that call also lets `require` find torch, nn and the other libraries.
local core = require "runtime.core"

---@class nnlua
---@field version string # Such as "0.1.0".
local nnlua = { version = core.version }

---Makes torch, nn and the other libraries globals, as they are in the nnlua program. It replaces _G's metatable.
---@return nnlua
function nnlua.globals()
  core.provideGlobals()
  return nnlua
end

---Joins the job if a launcher such as mpiexec started the process, as the nnlua program does by itself. Call it before
---anything computes or requires `dist`.
function nnlua.startMPI() core.startMPI() end

---Reads trained weights, to predict with.
---@param weights string what --weights takes
---@param flags string[]? the recipe's flags and settings
---@return nnlua.Predictor
function nnlua.load(weights, flags) return require("nnlua.predictor").load(weights, flags) end

return nnlua
