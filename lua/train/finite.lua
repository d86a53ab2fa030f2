-- Finds NaN and infinities. Each function says what is wrong, or returns nil.
local finite = {}

---@param loss number
---@return string?
function finite.checkLoss(loss)
  return loss - loss ~= 0 and "the loss is " .. (loss == loss and "infinite" or "NaN") or nil
end

---Names the first faulty tensor in sorted order.
---@param tensors table<string, torch.Tensor>
---@param prefix string
---@return string?
function finite.checkAll(tensors, prefix)
  local first
  for name, tensor in pairs(tensors) do
    local sum = tensor:sum()
    if sum - sum ~= 0 and (not first or name < first) then first = name end
  end
  return first and prefix .. first .. " is not finite"
end

return finite
