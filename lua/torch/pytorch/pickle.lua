-- Python's pickles, protocols 2 to 5. A pickle is a program for a stack machine that imports names and calls them.
-- This machine only writes down what it was told to import and call, so nothing in a file can run.
local limits = require "sys.limits"
local stored = require "torch.stored"

local pickle = {}

local MAX_NAME, CHUNK = 1000, 1 << 12
local NEWLINE, STOP = ("\n."):byte(1, 2)
local NODE_COST = 3 -- in steps, of which each instruction and each string is one more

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
---@field left integer bytes that it may still read from the file
---@field text string what it has read last
---@field at integer the next byte of that
---@field cost integer in steps, so far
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

---Makes `text` hold the next `count` bytes.
---@param count integer
function Machine:need(count)
  if count < 0 then self:damaged() end
  local missing = count - (#self.text - self.at + 1)
  if missing <= 0 then return end
  local more = missing <= self.left and self.file:read(math.min(math.max(missing, CHUNK), self.left))
  if not more or #more < missing then return self.fail("it is cut short inside its pickle") end
  self.text, self.at, self.left = self.text:sub(self.at) .. more, 1, self.left - #more
end

---@param count integer
---@return string
function Machine:read(count)
  self:need(count)
  self.at, self.cost = self.at + count, self.cost + 1
  return self.text:sub(self.at - count, self.at - 1)
end

---@param format string as for string.unpack, of at most 8 bytes
---@return any
function Machine:number(format)
  if self.at + 7 > #self.text then self:need(format:packsize()) end
  local value, after = string.unpack(format, self.text, self.at)
  self.at = after
  return value
end

---@return string
function Machine:line()
  self:need(math.min(MAX_NAME, self.left + #self.text - self.at + 1))
  local stop = self.text:find("\n", self.at, true) or self.at + MAX_NAME
  local line = self:read(math.min(stop - self.at + 1, MAX_NAME))
  self.cost = self.cost + NODE_COST
  return line:byte(-1) == NEWLINE and line:sub(1, -2) or self:damaged()
end

---@param value any
function Machine:push(value)
  if value == nil then self:damaged() end
  self.stack[#self.stack + 1] = value
end

---@param node table
function Machine:pushNew(node)
  self.cost = self.cost + NODE_COST
  self:push(node)
end

---@return any
function Machine:top()
  if #self.stack == 0 then self:damaged() end
  return self.stack[#self.stack]
end

---@return any
function Machine:pop()
  local stack = self.stack
  local value = stack[#stack]
  if value == nil then self:damaged() end
  stack[#stack] = nil
  return value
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
  self.cost = self.cost + NODE_COST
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

  ["("] = function(m) m.marked[#m.marked + 1], m.stack, m.cost = m.stack, {}, m.cost + NODE_COST end, -- MARK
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
    m.cost = m.cost + NODE_COST
    m:push(m.persistent and m.persistent(m:pop()))
  end,
}

local BY_CODE = {}
for letter, instruction in pairs(INSTRUCTIONS) do BY_CODE[letter:byte()] = instruction end

---Reads one pickle, and leaves a file that can seek just after it.
---@param file file*
---@param available integer the bytes from here to the end
---@param fail torch.Fail
---@param persistent? fun(id: any): any gives what the pickle refers to but does not hold, or nil if `id` is damaged
---@return any value
---@return torch.Spend spend for the work of converting it
function pickle.load(file, available, fail, persistent)
  local m = setmetatable({ file = file, left = available, fail = fail, persistent = persistent }, Machine)
  m.text, m.at, m.cost, m.stack, m.marked, m.memo, m.memoized = "", 1, 0, {}, {}, {}, 0
  local byte, most = string.byte, limits.pickleSteps
  while m.cost < most do
    if m.at > #m.text then m:need(1) end
    local code = byte(m.text, m.at)
    m.at, m.cost = m.at + 1, m.cost + 1
    if code == STOP then
      local unread = #m.text - m.at + 1
      file:seek("cur", -unread)
      return m:pop(), stored.budget(m.cost, available - m.left - unread, fail)
    end
    local instruction = BY_CODE[code] or fail("its pickle is damaged, or has the instruction 0x%02X", code)
    instruction(m)
  end
  return fail("its pickle takes more steps than the limit of %d", most), fail
end

return pickle
