-- A collective that has started and may not have finished.

---@class dist.Request
---@field private transfers dist.Transfer[]?
---@field private finish fun(received: dist.Message[]?): any
---@field private result any
local Request = { __name = "dist.Request" }
Request.__index = Request

---Moves all collectives along, without waiting.
---@return boolean done
function Request:test()
  local transfers = self.transfers
  return not transfers or transfers[#transfers]:test() -- they finish in order
end

---Waits until the collective is complete, and gives its result.
---@return any result what the blocking form returns
function Request:wait()
  if self.transfers then
    local received
    for _, transfer in ipairs(self.transfers) do
      received = transfer:wait()
      local _ <close> = transfer -- its buffers need not wait for the collector
    end
    self.transfers = nil
    self.result = self.finish(received)
  end
  return self.result
end

---@param finish fun(received: dist.Message[]?): any makes the result of what the last transfer has brought
---@param ... dist.Transfer
---@return dist.Request
return function(finish, ...)
  return setmetatable({ finish = finish, transfers = { ... } }, Request)
end
