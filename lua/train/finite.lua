-- Finds NaN and infinities. Each function says what is wrong, or returns nil.
local finite = {}

---@param loss number
---@return string?
function finite.checkLoss(loss)
  return loss - loss ~= 0 and "the loss is " .. (loss == loss and "infinite" or "NaN") or nil
end

---@param module nn.Module
---@param gradients optim.Gradients
---@param prefix string of its parameters' names
---@return string?
function finite.checkGradients(module, gradients, prefix)
  for _, parameter in ipairs(module:namedParameters()) do
    local norm = gradients:norm(parameter.value)
    if norm - norm ~= 0 then return ("the gradient of %s%s is not finite"):format(prefix, parameter.name) end
  end
  return nil
end

---Names the first faulty tensor in sorted order.
---@param tensors table<string, torch.Tensor>
---@return string?
function finite.checkAll(tensors)
  local first
  for name, tensor in pairs(tensors) do
    local sum = tensor:sum()
    if sum - sum ~= 0 and (not first or name < first) then first = name end
  end
  return first and first .. " is not finite"
end

return finite
