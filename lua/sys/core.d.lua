---@meta sys.core

---@class sys.core
local core = {}

---Seconds on a clock that never jumps, from an arbitrary start.
---@return number
function core.clock() end

---Seconds since 1970, with their fraction.
---@return number
function core.time() end

---Returns early if a signal is handled.
---@param seconds number
function core.sleep(seconds) end

---@return integer
function core.pid() end

---Whether a file is a terminal.
---@param file file*
---@return boolean
function core.isatty(file) end

---Nothing unless the file is a terminal that knows its size.
---@param file file*
---@return integer? columns, integer? rows
function core.windowSize(file) end

---The most bytes that were resident, as getrusage reports them.
---@return integer
function core.maxResident() end

---Collects garbage and gives the freed memory back to the system, which malloc alone does not do for small blocks.
function core.releaseMemory() end

---Decodes the JSON value that starts at a byte. Numbers are floats, and null is a light userdata.
---@param text string
---@param first integer
---@return any value nil if there is none
---@return integer after the next byte that is not a space, or the one at fault
---@return string? reason
function core.decodeJson(text, first) end

---Converts as much of a text as is valid.
---@param text string
---@param encoding "UTF-16LE"|"UTF-16BE"
---@return string utf8
---@return boolean is_all
function core.toUtf8(text, encoding) end

---Puts a file's contents on the disk. Fails if any write to it has failed.
---@param file file*
---@return true? ok
---@return string? reason
function core.sync(file) end

---Puts a folder's list of names on the disk.
---@param path string
---@return true? ok
---@return string? reason
function core.syncFolder(path) end

---Locks a file until it is closed or the process ends. False if someone else holds the lock.
---@param file file*
---@param wait boolean? until they let go of it
---@return boolean
function core.tryLock(file, wait) end

---The CRC-32 of a string, as zlib computes it.
---@param text string
---@param crc integer? the CRC-32 of what came before
---@return integer
function core.crc32(text, crc) end

---The size of one stored element, or nil if `readTensor` does not know the encoding.
---@param encoding string one of safetensors' names, such as "F32" or "BF16"
---@return integer?
function core.elementBytes(encoding) end

---The narrowest type that holds an encoding's elements.
---@param encoding string
---@return torch.dtype
function core.elementType(encoding) end

---Reads elements into a tensor of the encoding's `elementType`, or F16 and BF16 into a given one of their own type.
---@param source file*|string
---@param encoding string
---@param into integer[]|torch.Tensor the sizes of a new tensor, or a contiguous one to fill
---@param crc integer? the CRC-32 of what came before
---@param big_endian boolean?
---@return torch.Tensor? tensor
---@return any crc the CRC-32 so far, or the reason for a failure
function core.readTensor(source, encoding, into, crc, big_endian) end

---A view of a contiguous tensor's elements, or nil if it would reach outside them.
---@param elements torch.Tensor
---@param offset integer from 0
---@param sizes integer[]
---@param strides integer[]
---@return torch.Tensor?
function core.strided(elements, offset, sizes, strides) end

---Writes a tensor's elements in their logical order.
---@param file file*
---@param tensor torch.Tensor
---@param crc integer? the CRC-32 of what came before
---@return integer? crc
---@return string? reason
function core.writeTensor(file, tensor, crc) end

return core
