local optim = require "optim"
local sys = require "sys"
local torch = require "torch"

---Writes rows of numbers under a line of names, with tabs between them.
---@class optim.Logger
---@field names string[]
---@field symbols table<string, any[]> each column so far, by name
---@field private path string?
---@field private file file*
local Logger = torch.class("optim.Logger", nil, optim)

---@param path string? whose folder is made; standard output
function Logger:__init(path)
  if path then sys.makeFolder(sys.parent(path)) end
  self.path, self.file, self.names, self.symbols = path, path and sys.open(path, "wb") or io.stdout, {}, {}
end

---@private
---@param cells string[]
function Logger:write(cells)
  sys.append(self.file, self.path or "standard output", table.concat(cells, "\t") .. "\n")
end

---Names the columns, so that rows may be arrays.
---@param names string[]
---@return self
function Logger:setNames(names)
  self.names = names
  for _, name in ipairs(names) do self.symbols[name] = {} end
  self:write(names)
  return self
end

---Adds a row. Without `setNames`, the first row's keys are the columns, sorted.
---@param row table by name or by place
function Logger:add(row)
  if #self.names == 0 then self:setNames(torch.keys(row)) end
  for key in pairs(row) do
    if not (self.symbols[key] or self.names[key]) then torch.fail("the log has no column '%s'", key) end
  end
  local cells = {}
  for place, name in ipairs(self.names) do
    local value = row[name] or row[place]
    table.insert(self.symbols[name], value)
    cells[place] = type(value) == "number" and ("%.4e"):format(value) or tostring(value or "")
  end
  self:write(cells)
end

---Does nothing, as there are no live plots.
function Logger:style() end -- luacheck: no self

local has_said = false

---Says, once, that there are no live plots.
function Logger:plot()
  if has_said then return end
  io.stderr:write(("optim.Logger draws no plots; the numbers are in %s\n"):format(self.path or "the output"))
  has_said = true
end
