-- Averages gradients over the ranks, a bucket at a time, while backward goes on.
local core = require "nn.core"
local torch = require "torch"

local BUCKET_ELEMENTS = 4 << 20

---@class dist.Bucket
---@field parameters torch.Tensor[]
---@field elements integer
---@field waiting integer parameters whose gradients are not complete
---@field buffer torch.Tensor? the gradients end to end, and then for each a 1 if it has one
---@field request any

---@class dist.Buckets one reduction
---@field package communicator any
---@field package list dist.Bucket[]
---@field package awaited table<lightuserdata, dist.Bucket> by the parameter's identity
---@field package started integer
---@field package finished integer
local Buckets = {}
Buckets.__index = Buckets

---Calls `visit` with each parameter, its place in the buffer, and the index of its flag.
---@param bucket dist.Bucket
---@param visit fun(parameter: torch.Tensor, place: torch.Tensor, flag: integer)
local function each_place(bucket, visit)
  local first = 1
  for i, parameter in ipairs(bucket.parameters) do
    -- Closed, so that the buffer goes when it is done with, and not when the collector next runs.
    local slice <close> = bucket.buffer:narrow(1, first, parameter:nElement())
    local place <close> = slice:viewAs(parameter)
    visit(parameter, place, bucket.elements + i)
    first = first + parameter:nElement()
  end
end

---@param self dist.Buckets
local function start_next(self)
  self.started = self.started + 1
  local bucket = self.list[self.started]
  local buffer = torch.empty(bucket.parameters[1]:dtype(), bucket.elements + #bucket.parameters)
  bucket.buffer = buffer
  each_place(bucket, function(parameter, place, flag)
    buffer[flag] = core.needsUpdate(parameter) and 1 or 0
    torch.mul(place, parameter:grad(), 1 / self.communicator:size())
  end)
  bucket.request = self.communicator:iallreduce(buffer)
end

---A parameter that no rank has a gradient for is left without one, as it would be on one rank.
---@param self dist.Buckets
local function finish_next(self)
  self.finished = self.finished + 1
  local bucket = self.list[self.finished]
  bucket.request:wait()
  local buffer <close> = assert(bucket.buffer)
  each_place(bucket, function(parameter, place, flag)
    if buffer[flag] > 0 then parameter:grad():copy(place) end
  end)
end

---Notes that a gradient is complete, and advances the reductions. Buckets start in their fixed order, so that all ranks
---agree on it.
---@param identity lightuserdata
function Buckets:ready(identity)
  local bucket = self.awaited[identity]
  if bucket then bucket.waiting, self.awaited[identity] = bucket.waiting - 1, nil end
  while self.started < #self.list and self.list[self.started + 1].waiting == 0 do start_next(self) end
  while self.finished < self.started and self.list[self.finished + 1].request:test() do finish_next(self) end
end

---Reduces what is left, and waits for it.
function Buckets:finish()
  while self.started < #self.list do start_next(self) end
  while self.finished < self.started do finish_next(self) end
end

---@param parameters torch.Tensor[] in about the order in which their gradients will be complete
---@param communicator any
---@return dist.Buckets
return function(parameters, communicator)
  local list, awaited = {}, {}
  for _, parameter in ipairs(parameters) do
    local bucket = list[#list]
    if not bucket or bucket.elements >= BUCKET_ELEMENTS or bucket.parameters[1]:dtype() ~= parameter:dtype() then
      bucket = { parameters = {}, elements = 0, waiting = 0 }
      list[#list + 1] = bucket
    end
    table.insert(bucket.parameters, parameter)
    bucket.elements, bucket.waiting = bucket.elements + parameter:nElement(), bucket.waiting + 1
    awaited[core.identity(parameter)] = bucket
  end
  local self = { communicator = communicator, list = list, awaited = awaited, started = 0, finished = 0 }
  return setmetatable(self, Buckets)
end
