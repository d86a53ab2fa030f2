-- The collectives of a communicator. Every rank must call the same ones in the same order.
local core = require "dist.core"
local difference = require "dist.difference"
local interrupt = require "nnlua.interrupt"
local mistake = require "nnlua.mistake"
local patiently = require "dist.patiently"
local plain = require "dist.plain"
local reduce_numbers = require "dist.numbers"
local request = require "dist.request"
local torch = require "torch"

---@class dist.Communicator
local Communicator = core.Communicator

---@alias dist.Reduction "sum"|"max"|"min"
local REDUCTIONS = { sum = true, max = true, min = true }

local function send(comm, label, value, root)
  if comm:rank() ~= root then value = nil end
  return request(function(received) return plain.decode(assert(received)[1]) end,
    core.send(comm, label, root, plain.encode(value)))
end

local function decode_each(received)
  if not received then return nil end
  local values = {}
  for place, message in ipairs(received) do values[place] = plain.decode(message) end
  return values
end

local function gather(comm, label, value, root)
  return request(decode_each, core.gather(comm, label, root, plain.encode(value)))
end

---Starts `barrier` without waiting for it.
---@return dist.Request
function Communicator:ibarrier() return request(function() end, core.meet(self, "barrier")) end

---Starts `allreduce` without waiting for it.
---@param x torch.Tensor|number|table
---@param op dist.Reduction?
---@return dist.Request
function Communicator:iallreduce(x, op)
  op = op or "sum"
  if not REDUCTIONS[op] then torch.fail("no reduction is named '%s': use sum, max or min", op) end
  if not torch.isTensor(x) then return reduce_numbers(self, x --[[@as table]], op) end
  return request(function() return x end, core.reduce(self, "allreduce", op, x --[[@as torch.Tensor]]))
end

---Starts `broadcast` without waiting for it.
---@param x any
---@param root integer?
---@return dist.Request
function Communicator:ibroadcast(x, root)
  if not torch.isTensor(x) then return send(self, "broadcast of plain data", x, root or 0) end
  return request(function() return x end, core.broadcast(self, "broadcast", root or 0, x))
end

---Starts `allgather` without waiting for it.
---@param x any
---@return dist.Request
function Communicator:iallgather(x) return gather(self, "allgather", x) end

---Returns when every rank has called it.
function Communicator:barrier() self:ibarrier():wait() end

---Combines every rank's `x`: in place for a tensor, and by value for a number or nested tables of numbers.
---@generic T
---@param x T
---@param op dist.Reduction? "sum" by default
---@return T
function Communicator:allreduce(x, op) return self:iallreduce(x, op):wait() end

---The root's `x`: in place for a tensor, and by value for other plain data, which only the root need give.
---@param x any
---@param root integer? 0 by default
---@return any
function Communicator:broadcast(x, root) return self:ibroadcast(x, root):wait() end

---Copies of every rank's plain data, with rank 0's at index 1.
---@param x any
---@return any[]
function Communicator:allgather(x) return self:iallgather(x):wait() end

---What allgather returns on the root, and nil elsewhere.
---@param x any
---@param root integer? 0 by default
---@return any[]?
function Communicator:gather(x, root) return gather(self, "gather", x, root or 0):wait() end

---The same ranks, with an order of collectives of their own.
---@return dist.Communicator
function Communicator:duplicate() return self:split(0) --[[@as dist.Communicator]] end

---Raises a mistake on every rank unless they all give the same plain data.
---@param what string names the data, as in "the options"
---@param value any
function Communicator:agree(what, value)
  local label = ("agree on %s"):format(what)
  local first = send(self, label, value, 0):wait()
  local place, in_first, in_own = difference(first, value, "")
  local dissenter = torch.empty("long", { 1 }):fill(place and self:rank() or self:size())
  core.reduce(self, label, "min", dissenter):wait()
  if dissenter[1] == self:size() then return end
  local found = send(self, label, { place, in_first, in_own }, dissenter[1]):wait()
  mistake.raise("the ranks disagree on %s: %s is %s on rank 0 but %s on rank %d", what,
    found[1] == "" and "it" or found[1], found[2], found[3], dissenter[1])
end

local function share_outcome(comm, outcome) return send(comm, "onFirst", outcome, 0):wait() end

-- An error passes through with its traceback, and the other ranks hear of it on its way. They do not hear of an
-- interruption, or they would end the job before this rank has saved it.
local function run_first(comm, f, ...)
  local running = true
  local _ <close> = setmetatable({}, {
    __close = function(_, problem)
      if not running or interrupt.is(problem) then return end
      share_outcome(comm, { problem = tostring(problem), is_mistake = mistake.is(problem) })
    end,
  })
  local results = table.pack(f(...))
  local sending = send(comm, "onFirst", results, 0)
  running = false
  sending:wait()
  return results
end

---Rank 0 calls `f(...)` while the others wait with no time limit. Its results, plain data, or its error go to all.
---@param f function
---@param ... any
---@return any ...
function Communicator:onFirst(f, ...)
  local outcome = self:rank() == 0 and run_first(self, f, ...) or patiently(share_outcome, self)
  if outcome.problem then mistake.raise(outcome.is_mistake and "%s" or "rank 0 failed: %s", outcome.problem) end
  return table.unpack(outcome, 1, outcome.n)
end

return Communicator
