-- Torch7's command lines.
local mistake = require "nnlua.mistake"
local sys = require "sys"
---@class torch
---@field CmdLine fun(): torch.CmdLine
local torch = require "torch"

---Reads a command line of `-name value` options and positional arguments.
---@class torch.CmdLine
---@field private lines table[] the help: text, options and arguments, in the order given
---@field private options table<string, table>
---@field private arguments table[]
---@field private quiet boolean?
---@field private stamp (fun(): string)?
local CmdLine = torch.class("torch.CmdLine", nil, torch)

local BOOLEANS = { ["true"] = true, ["false"] = false }

function CmdLine:__init() self.lines, self.options, self.arguments = {}, {}, {} end

---@param flag string
local function field_of(flag) return (flag:gsub("^%-+", "")) end

---Adds a line to the help.
---@param text string?
function CmdLine:text(text) table.insert(self.lines, { text = text or "" }) end

---Adds an option. Its value has its default's type; a boolean takes no value, and naming it flips it.
---@param flag string such as "-lr"
---@param default number|string|boolean
---@param help string?
---@param kind string? "number", "string" or "boolean", for an option with no default
function CmdLine:option(flag, default, help, kind)
  kind = kind or type(default)
  if kind ~= "number" and kind ~= "string" and kind ~= "boolean" then
    torch.fail("the option %s needs a number, string or boolean as its default", flag)
  end
  self.options[flag] = { flag = flag, default = default, help = help or "", kind = kind }
  table.insert(self.lines, self.options[flag])
end

---Adds a positional argument, which must be given.
---@param flag string its name, such as "-file"
---@param help string?
---@param kind ("number"|"string"|"boolean")? "string"
function CmdLine:argument(flag, help, kind)
  table.insert(self.arguments, { flag = flag, help = help or "", kind = kind or "string", positional = true })
  table.insert(self.lines, self.arguments[#self.arguments])
end

---Every option's default, by name.
---@return table<string, any>
function CmdLine:default()
  local values = {}
  for flag, option in pairs(self.options) do values[field_of(flag)] = option.default end
  return values
end

---@param line table
local function label_of(line) return line.positional and "<" .. field_of(line.flag) .. ">" or line.flag end

---Prints the help.
---@param words string[]? the command line, for the program's name
function CmdLine:help(words)
  local usage, width = { "Usage:", words and words[0] or "program", "[options]" }, 0
  for _, argument in ipairs(self.arguments) do usage[#usage + 1] = label_of(argument) end
  print(table.concat(usage, " "))
  for _, line in ipairs(self.lines) do width = math.max(width, line.flag and #label_of(line) or 0) end
  for _, line in ipairs(self.lines) do
    local label, default = line.flag and label_of(line), line.default ~= nil and (" [%s]"):format(line.default) or ""
    print(line.text or ("  %s%s %s%s"):format(label, (" "):rep(width - #label), line.help, default))
  end
end

---Ends the program with a message.
---@param message string
function CmdLine:error(message) mistake.raise("%s (-help lists the options)", message) end -- luacheck: no self

---@param self torch.CmdLine
---@param line table
---@param word string?
local function convert(self, line, word)
  if not word then self:error(label_of(line) .. " needs a value") end
  local value = ({ number = tonumber(word), string = word, boolean = BOOLEANS[word] })[line.kind]
  if value == nil then self:error(("%s takes a %s, not '%s'"):format(label_of(line), line.kind, word)) end
  return value
end

---The values by name. `-h`, `-help` and `--help` print the help and exit.
---@param words string[] usually `arg`
---@return table<string, any>
function CmdLine:parse(words)
  local values, taken, i = self:default(), 0, 1
  while words[i] do
    local word = words[i]
    local option, argument = self.options[word], self.arguments[taken + 1]
    if option and option.kind == "boolean" then
      values[field_of(word)] = not option.default
    elseif option then
      values[field_of(word)], i = convert(self, option, words[i + 1]), i + 1
    elseif word == "-h" or word == "-help" or word == "--help" then
      self:help(words)
      os.exit(0)
    elseif argument and not word:find "^%-+%a" then
      values[field_of(argument.flag)], taken = convert(self, argument, word), taken + 1
    else
      self:error(("there is no option '%s'"):format(word))
    end
    i = i + 1
  end
  if taken < #self.arguments then self:error(label_of(self.arguments[taken + 1]) .. " is missing") end
  return values
end

---A name for a run: the prefix, and then `,name=value` for each value that is not its default.
---@param prefix string
---@param values table<string, any>
---@param ignored table<string, boolean>?
---@return string
function CmdLine:string(prefix, values, ignored)
  local parts, defaults = { prefix }, self:default()
  for _, name in ipairs(torch.keys(values)) do
    local value = values[name]
    if value ~= defaults[name] and not (ignored and ignored[name]) then
      parts[#parts + 1] = ("%s=%s"):format(name, type(value) == "boolean" and (value and "t" or "f") or value)
    end
  end
  return table.concat(parts, ",")
end

---Keeps what is printed after `log` off the terminal.
function CmdLine:silent() self.quiet = true end

---Starts each line that is printed after `log` with the time and a name.
---@param name string?
---@param format string? for `os.date`; "%F %T"
function CmdLine:addTime(name, format)
  self.stamp = function() return os.date(format or "%F %T") .. (name and "[" .. name .. "]" or "") .. ": " end
end

---From now on `print` also writes to a file, which starts with the values.
---@param path string
---@param values table<string, any>
function CmdLine:log(path, values)
  local file, show = sys.open(path, "wb"), print
  local function log(...)
    local words = table.pack(...)
    for i = 1, words.n do words[i] = tostring(words[i]) end
    local line = (self.stamp and self.stamp() or "") .. table.concat(words, "\t")
    if not self.quiet then show(line) end
    sys.append(file, path, line .. "\n")
  end
  _G.print = log
  for _, name in ipairs(torch.keys(values)) do log(name, values[name]) end
end
