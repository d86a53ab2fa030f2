-- The functions, classes and methods of the reference: the types that they ask for, and which a search has reached.
local annotations = require "nnlua.reference.annotations"
local nested = require "nn.nested"
local reference = require "nnlua.reference"

local public = {}

-- A method's source names its class without the library, and has a dot if it takes no object.
local function short(name) return name and ((name:match "[%w_]+[.:][%w_]+$" or name):gsub(":", ".")) end

local described = {}
for name, entry in pairs(reference.byName) do described[short(name)] = entry.params and entry or nil end

-- The reference's entry for one of the catalogue's, if it is public.
function public.entryOf(callable)
  local block = type(callable.fn) == "function" and annotations.of(callable.fn)
  return described[short(callable.name)] or described[short((reference.byValue[callable.fn] or {}).name)]
    or block and described[short(block.code:match "^function ([%w_:.]+)")] or nil
end

function public.names()
  local names = {}
  for i, key in ipairs(nested.keys(described)) do names[i] = described[key].name end
  return names
end

return public
