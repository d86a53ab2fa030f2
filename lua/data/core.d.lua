---@meta data.core

---@class data.core
local core = {}

---An immutable table of samples, held once and shared by all workers. `list[i]` is a new table of the row's values.
---@class data.List
---@field [integer] table<string, any>
---@operator len: integer
local List = {}

---A copy of one column: a long tensor of integers, or an array of strings.
---@param name string
---@return any
function List:column(name) end

---@param columns table<string, string[]|integer[]> arrays of one length
---@return data.List
function core.List(columns) end

---A list made a row at a time, for when arrays of its columns would be too large.
---@param names string[] of the columns
---@param fill fun(add: fun(...: string|integer)) calls `add` with each row's values
---@return data.List
function core.gatherList(names, fill) end

---Iterates over a folder's files and folders that are not hidden, in the order of their bytes, and says which are
---folders, and which are links that lead nowhere.
---@param folder string
---@return fun(): string, boolean, boolean
function core.entries(folder) end

---Whether a value is a `data.List`.
---@param value any
---@return boolean
function core.isList(value) end

---The order that `random:shuffle` gives an array of 1 to `count`, in a quarter of the memory.
---@param count integer
---@param random torch.Generator
---@return fun(first: integer, count: integer): integer[] part
function core.permutation(count, random) end

---A batch to be made, once. Closing it tells the workers not to finish it.
---@class data.Batch
local Batch = {}

---Makes the batch in this thread.
---@param produce fun(sample: integer): any
---@return torch.Tensor ...
function Batch:fill(produce) end

function Batch:close() end

---@param samples integer[]
---@param seed integer
---@param epoch integer
---@param first_place integer of its first sample in the epoch's order, from 1
---@return data.Batch
function core.Batch(samples, seed, epoch, first_place) end

---@class data.Crew
local Crew = {}

---@param batch data.Batch
function Crew:submit(batch) end

---Returns the batch's tensors, or nothing if it is not ready after a moment. Raises a worker's error.
---@param batch data.Batch
---@return torch.Tensor? ...
function Crew:take(batch) end

function Crew:close() end

---Starts threads, each of which passes `parcel` and `shared` to the module "data.worker".
---@param threads integer
---@param parcel string
---@param shared (torch.Tensor|data.List)[]
---@param path string their package.path
---@param cpath string their package.cpath
---@return data.Crew
function core.Crew(threads, parcel, shared, path, cpath) end

return core
