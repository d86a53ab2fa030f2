local mistake = require "nnlua.mistake"

---Explains to a program that asks for a GPU what to write instead.
---@param what string what it asked for
---@return any never
return function(what)
  return mistake.raise("%s needs a GPU, and nnlua runs on CPUs. Remove the requires of cutorch, cunn and cudnn, write "
    .. "nn for cudnn, :float() for :cuda(), and torch.FloatTensor for torch.CudaTensor. Files that were saved on a GPU "
    .. "load as they are; docs/torch7.md has more", what)
end
