-- Python's pickles, protocols 2 to 5. A pickle is a program for a stack machine that imports names and calls them.
-- This machine only writes down what it was told to import and call, so nothing in a file can run.
local pickle = {}

local MAX_NAME = 1000
local BUDGET, NODE_COST = 1 << 24, 16 -- in instructions, so that a pickle cannot fill the memory

---Numbers, booleans, strings and bytes are Lua's own values. Any other value is a node.
---@class pickle.Node
---@field kind "none"|"list"|"dict"|"name"|"object"|"storage" tuples and sets are lists
---@field [integer] any a list's items, or a dict's keys and values in turn
---@field name string? of what was imported, as "module.name"
---@field class any what was called to make an object
---@field arguments pickle.Node? of that call
---@field state any what the object was given afterwards, usually a dict of its attributes
---@field list pickle.Node? what was appended to the object
---@field dict pickle.Node? what was stored in it by key

---@type pickle.Node
pickle.NONE = { kind = "none" }

---@param value any
---@param kind string
---@return boolean
function pickle.is(value, kind) return type(value) == "table" and value.kind == kind end

---@class pickle.Machine
---@field file file*
---@field left integer bytes that it may still read
---@field budget integer
---@field stack table the values since the latest mark
---@field marked table[] the stacks that marks have set aside
---@field memo table<integer, any>
---@field memoized integer
---@field fail torch.Fail
---@field persistent? fun(id: any): any
local Machine = {}
Machine.__index = Machine

---@return any never
function Machine:damaged() return self.fail("its pickle is damaged") end

---@param count integer
---@return string
function Machine:read(count)
  local bytes = count == 0 and "" or count > 0 and count <= self.left and self.file:read(count)
  if not bytes or #bytes < count then return self.fail("it is cut short inside its pickle") end
  self.left = self.left - count
  return bytes
end

---@param format string as for string.unpack
---@return any
function Machine:number(format) return (string.unpack(format, self:read(format:packsize()))) end

---@return string
function Machine:line()
  local characters = {}
  for i = 1, MAX_NAME do
    characters[i] = self:read(1)
    if characters[i] == "\n" then return table.concat(characters, "", 1, i - 1) end
  end
  return self:damaged()
end

---@param value any
function Machine:push(value)
  if value == nil then self:damaged() end
  self.stack[#self.stack + 1] = value
end

---@param node table
function Machine:pushNew(node)
  self.budget = self.budget - NODE_COST
  self:push(node)
end

---@return any
function Machine:top()
  if #self.stack == 0 then self:damaged() end
  return self.stack[#self.stack]
end

---@return any
function Machine:pop()
  self:top()
  return table.remove(self.stack)
end

---@param count integer? by default, all since the latest mark
---@return table
function Machine:popList(count)
  local items = count and {} or self.stack
  for i = count or 0, 1, -1 do items[i] = self:pop() end
  if not count then self.stack = table.remove(self.marked) or self:damaged() end
  items.kind = "list"
  return items
end

---Adds items to the list, dict or object on top of the stack.
---@param kind "list"|"dict"
---@param items any[]
function Machine:extend(kind, items)
  local target = self:top()
  if pickle.is(target, "object") then
    target[kind] = target[kind] or { kind = kind }
    target = target[kind]
  end
  if not pickle.is(target, kind) or kind == "dict" and #items % 2 == 1 then self:damaged() end
  table.move(items, 1, #items, #target + 1, target)
end

local RENAMED = { __builtin__ = "builtins", copy_reg = "copyreg" } -- by Python 3

---@param module any
---@param name any
function Machine:import(module, name)
  if type(module) ~= "string" or type(name) ~= "string" or #module + #name > MAX_NAME then self:damaged() end
  self:pushNew { kind = "name", name = (RENAMED[module] or module) .. "." .. name }
end

function Machine:call()
  local arguments, class = self:pop(), self:pop()
  if not pickle.is(arguments, "list") then self:damaged() end
  self:pushNew { kind = "object", class = class, arguments = arguments }
end

---@param index integer
function Machine:remember(index)
  if self.memo[index] == nil then self.memoized = self.memoized + 1 end
  self.memo[index] = self:top()
end

---@param bytes string a little-endian integer of any length
---@return number # a float if it does not fit
local function long(bytes)
  if #bytes <= 8 then return #bytes == 0 and 0 or string.unpack("<i" .. #bytes, bytes) end
  return string.unpack("<i8", bytes, #bytes - 7) * 256.0 ^ (#bytes - 8)
end

---@alias pickle.Instruction fun(machine: pickle.Machine)

---@param format string
---@return pickle.Instruction
local function number(format) return function(m) m:push(m:number(format)) end end

---@param format string of the length
---@return pickle.Instruction
local function text(format) return function(m) m:push(m:read(m:number(format))) end end

---@param count integer?
---@return pickle.Instruction
local function tuple(count) return function(m) m:pushNew(m:popList(count)) end end

---@param kind "list"|"dict"
---@param count integer?
---@return pickle.Instruction
local function extend(kind, count) return function(m) m:extend(kind, m:popList(count)) end end

---@type table<string, pickle.Instruction> under each, the name that Python's pickletools gives it
local INSTRUCTIONS = {
  ["\x80"] = function(m) m:read(1) end, -- PROTO
  ["\x95"] = function(m) m:read(8) end, -- FRAME
  ["N"] = function(m) m:push(pickle.NONE) end, -- NONE
  ["\x88"] = function(m) m:push(true) end, -- NEWTRUE
  ["\x89"] = function(m) m:push(false) end, -- NEWFALSE
  ["K"] = number "B", -- BININT1
  ["M"] = number "<I2", -- BININT2
  ["J"] = number "<i4", -- BININT
  ["G"] = number ">d", -- BINFLOAT
  ["I"] = function(m) m:push(tonumber(m:line(), 10)) end, -- INT, in which Python 2 wrote 64-bit integers
  ["\x8A"] = function(m) m:push(long(m:read(m:number "B"))) end, -- LONG1
  ["\x8B"] = function(m) m:push(long(m:read(m:number "<i4"))) end, -- LONG4
  ["U"] = text "B", -- SHORT_BINSTRING
  ["T"] = text "<i4", -- BINSTRING
  ["\x8C"] = text "B", -- SHORT_BINUNICODE
  ["X"] = text "<I4", -- BINUNICODE
  ["\x8D"] = text "<i8", -- BINUNICODE8
  ["C"] = text "B", -- SHORT_BINBYTES
  ["B"] = text "<I4", -- BINBYTES
  ["\x8E"] = text "<i8", -- BINBYTES8
  ["\x96"] = text "<i8", -- BYTEARRAY8

  ["("] = function(m) m.marked[#m.marked + 1], m.stack, m.budget = m.stack, {}, m.budget - NODE_COST end, -- MARK
  ["0"] = Machine.pop, -- POP
  ["1"] = function(m) m:popList() end, -- POP_MARK
  [")"] = tuple(0), -- EMPTY_TUPLE
  ["\x85"] = tuple(1), -- TUPLE1
  ["\x86"] = tuple(2), -- TUPLE2
  ["\x87"] = tuple(3), -- TUPLE3
  ["t"] = tuple(), -- TUPLE
  ["]"] = tuple(0), -- EMPTY_LIST
  ["\x8F"] = tuple(0), -- EMPTY_SET
  ["\x91"] = tuple(), -- FROZENSET
  ["}"] = function(m) m:pushNew { kind = "dict" } end, -- EMPTY_DICT
  ["a"] = extend("list", 1), -- APPEND
  ["e"] = extend "list", -- APPENDS
  ["\x90"] = extend "list", -- ADDITEMS
  ["s"] = extend("dict", 2), -- SETITEM
  ["u"] = extend "dict", -- SETITEMS

  ["q"] = function(m) m:remember(m:number "B") end, -- BINPUT
  ["r"] = function(m) m:remember(m:number "<I4") end, -- LONG_BINPUT
  ["\x94"] = function(m) m:remember(m.memoized) end, -- MEMOIZE
  ["h"] = function(m) m:push(m.memo[m:number "B"]) end, -- BINGET
  ["j"] = function(m) m:push(m.memo[m:number "<I4"]) end, -- LONG_BINGET

  ["c"] = function(m) m:import(m:line(), m:line()) end, -- GLOBAL
  ["\x93"] = function(m) m:import(table.unpack(m:popList(2))) end, -- STACK_GLOBAL
  ["R"] = Machine.call, -- REDUCE
  ["\x81"] = Machine.call, -- NEWOBJ
  ["\x92"] = function(m) -- NEWOBJ_EX
    m:pop()
    m:call()
  end,
  ["o"] = function(m) -- OBJ, for Python 2's old-style classes
    local arguments = m:popList()
    m:push(table.remove(arguments, 1))
    m:push(arguments)
    m:call()
  end,
  ["b"] = function(m) -- BUILD
    local state, object = m:pop(), m:top()
    if not pickle.is(object, "object") then m:damaged() end
    object.state = state
  end,
  ["Q"] = function(m) -- BINPERSID
    m.budget = m.budget - NODE_COST
    m:push(m.persistent and m.persistent(m:pop()))
  end,
}

---Reads one pickle, and leaves the file just after it.
---@param file file*
---@param available integer the bytes from here to the end
---@param fail torch.Fail
---@param persistent? fun(id: any): any gives what the pickle refers to but does not hold, or nil if `id` is damaged
---@return any value
---@return integer size in bytes
function pickle.load(file, available, fail, persistent)
  local machine = setmetatable({ file = file, left = available, fail = fail, persistent = persistent }, Machine)
  machine.budget, machine.stack, machine.marked, machine.memo, machine.memoized = BUDGET, {}, {}, {}, 0
  while true do
    local code = machine:read(1)
    if code == "." then return machine:pop(), available - machine.left end
    local instruction = INSTRUCTIONS[code] or fail("its pickle is damaged, or has the instruction 0x%02X", code:byte())
    machine.budget = machine.budget - 1
    if machine.budget < 0 then fail("its pickle holds millions of values, which is too many") end
    instruction(machine)
  end
end

return pickle
