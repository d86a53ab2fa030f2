local torch = require "torch"

---Calls a Torch7 optimizer's closure, and checks what it gives.
---@param name string the optimizer's
---@param feval optim.Closure
---@param x torch.Tensor
---@return number loss
---@return torch.Tensor gradient in x's shape
return function(name, feval, x)
  if type(feval) ~= "function" or not torch.isTensor(x) then
    torch.fail("optim.%s takes a closure and a tensor; for a module, use optim.SGD and its like", name)
  end
  local count = x:nElement()
  local loss, gradient = feval(x)
  if not torch.isTensor(gradient) or gradient:nElement() ~= count then
    torch.fail("optim.%s: the closure must return the loss and a gradient of %d elements", name, count)
  end
  return loss, gradient:isSameSizeAs(x) and gradient or gradient:reshape(x:size())
end
