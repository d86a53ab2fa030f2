---@meta dist.core
-- What src/lua/dist implements. A `label` names a collective in messages, and must be the same on every rank.

---@class dist.Communicator
local Communicator = {}

---This process's number.
---@return integer rank from 0
function Communicator:rank() end

---The number of ranks.
---@return integer
function Communicator:size() end

---A communicator of the ranks that give the same color, in order of key and then of rank.
---@param color integer? from 0; nil to join none
---@param key integer?
---@return dist.Communicator?
function Communicator:split(color, key) end

---@class dist.Message
---@field text string
---@field [integer] torch.Tensor

---A collective that has started. Closing it does not stop it.
---@class dist.Transfer
local Transfer = {}

---@return boolean done
function Transfer:test() end

---@return dist.Message[]? received
function Transfer:wait() end

---@class dist.core
---@field world dist.Communicator
local core = { Communicator = Communicator }

---@param comm dist.Communicator
---@param label string
---@return dist.Transfer
function core.meet(comm, label) end

---@param comm dist.Communicator
---@param label string
---@param op dist.Reduction
---@param x torch.Tensor
---@return dist.Transfer
function core.reduce(comm, label, op, x) end

---@param comm dist.Communicator
---@param label string
---@param root integer
---@param x torch.Tensor
---@return dist.Transfer
function core.broadcast(comm, label, root, x) end

---Brings the root's message to every rank.
---@param comm dist.Communicator
---@param label string
---@param root integer
---@param text string
---@param ... torch.Tensor
---@return dist.Transfer
function core.send(comm, label, root, text, ...) end

---Brings every rank's message to the root.
---@param comm dist.Communicator
---@param label string
---@param root integer? every rank if nil
---@param text string
---@param ... torch.Tensor
---@return dist.Transfer
function core.gather(comm, label, root, text, ...) end

---How long a rank waits for the others before the job fails.
---@return number seconds how long a rank waits for the others before the job fails
function core.timeout() end

---Sets how long a rank waits for the others before the job fails.
---@param seconds number may be math.huge
function core.setTimeout(seconds) end

---@return integer hosts
---@return integer fewest_threads
---@return integer most_threads
function core.layout() end

return core
