---@meta nnlua.core
-- What src/cli gives the Lua half of the program.

---@class nnlua.core
---@field version string
---@field mpi string the MPI library's name and version
---@field home string the folder that holds lua/, models/ and recipes/
---@field maxThreads integer
---@field readsTerminal boolean whether standard input is a terminal
local core = {}

---Like xpcall. Meanwhile Ctrl-C raises an error, and a second Ctrl-C ends the process.
---@param handler function
---@param f function
---@param ... any
---@return boolean succeeded
---@return any ...
function core.call(handler, f, ...) end

---From now on Ctrl-C does nothing outside `call`. Inside it the second only warns, and the third ends the process.
function core.protectState() end

---Starts or ends a watch, in which the signals that stop a run, sent to any rank, raise an error on the first rank.
---If that is caught, it comes again each second.
---@param on boolean
function core.watch(on) end

---Makes the watch raise that error once the program has run for this long.
---@param seconds number
function core.stopAfter(seconds) end

---Holds the watch's error back, or lets it through: at once, if it is due. The end of `call` holds it too.
---@param held boolean
---@return boolean was_held
function core.hold(held) end

---What has asked the watch to stop, if anything.
---@return string? name
---@return integer signal
function core.stopCause() end

---Ends the process, and all other ranks, without a message.
---@param status integer
function core.exit(status) end

---@param name string? an instruction set or "reference"; the widest set if nil or empty
---@return string? problem why those kernels cannot be used
function core.chooseKernels(name) end

---@param name string? an algorithm; the cheapest for each shape if nil or empty
---@return string? problem
function core.chooseConvolution(name) end

---Every rank calls this once, as the ranks of a host divide its cores.
---@param count integer? this rank's share if nil
---@return string? problem
function core.setThreads(count) end

---@class nnlua.Editor
local Editor = {}

---@param prompt string
---@return string|false|nil line with its line break; false after Ctrl-C; nil at the end of input
function Editor:read(prompt) end

---Adds a line to the history and to its file.
---@param line string
function Editor:remember(line) end

---A line editor on the terminal, which can be closed.
---@param history_path string?
---@param complete (fun(line: string): string?, string?)? gives Tab its text to insert, or a listing to show
---@return nnlua.Editor
function core.editor(history_path, complete) end

return core
