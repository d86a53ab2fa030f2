-- Finds what there is to call: each library's functions and classes, and any object's methods and metamethods.
local nested = require "nn.nested"
local public = require "tests.fuzz.api.public"

local catalogue = {}

-- How often each library is picked.
local LIBRARIES = {
  torch = 6, nn = 5, optim = 2, image = 2, data = 1, dist = 1, sys = 1, onnx = 1, profiler = 1, ["nn.core"] = 4,
  ["optim.core"] = 1, ["image.core"] = 3, ["data.core"] = 1, ["dist.core"] = 1, ["sys.core"] = 2, ["vision.core"] = 3,
  ["onnx.core"] = 1, ["profiler.core"] = 1, train = 2, models = 1, nnlua = 1, paths = 1, xlua = 1,
}

-- With more arguments these would wait for a lock that the process itself holds.
local MOST_ARGUMENTS = { ["sys.lock"] = 1, ["sys.core.tryLock"] = 1 }
-- These act on the process, or choose by themselves where to write.
local LEFT_OUT = { "[sS]ignal", "[iI]nterrupt", "[aA]bort", "[eE]xit", "core%.sleep", "[kK]ill", "[dD]ownload" }

local function is_callable(value)
  local class = debug.getmetatable(value)
  return type(value) == "function" or class ~= nil and rawget(class, "__call") ~= nil
end

local function is_left_out(name)
  for _, pattern in ipairs(LEFT_OUT) do
    if name:find(pattern) then return true end
  end
end

local function add_entries(list, prefix, holder, is_method)
  for _, key in ipairs(nested.keys(holder)) do
    local name, value = prefix .. tostring(key), rawget(holder, key)
    if is_callable(value) and not is_left_out(name) then
      local in_c = type(value) == "function" and debug.getinfo(value, "S").what == "C"
      list[#list + 1] = { name = name, fn = value, isMethod = is_method, inC = in_c, most = MOST_ARGUMENTS[name] }
      list[#list].public = public.entryOf(list[#list])
    elseif not is_method and nested.isPlainTable(value) and not prefix:find "%..*%..*%." then
      add_entries(list, name .. ".", value)
    end
  end
  return list
end

-- Arrays of entries, one for each share that a library has.
catalogue.libraries = {}
catalogue.byName = {}
catalogue.classes = add_entries({}, "nn.", require "nn")
for _, name in ipairs(nested.keys(LIBRARIES)) do
  local entries = add_entries({}, name .. ".", require(name))
  for _, entry in ipairs(entries) do catalogue.byName[entry.name] = entry end
  for _ = 1, LIBRARIES[name] do table.insert(catalogue.libraries, entries) end
end

-- The entry for a name such as "data.List:column". A method is taken from the object, whose class may not list it.
function catalogue.named(name, object)
  if catalogue.byName[name] then return catalogue.byName[name] end
  local entry = { name = name, fn = object[name:match ":(.*)"], isMethod = true }
  entry.public = public.entryOf(entry)
  return entry
end

local by_class = setmetatable({}, { __mode = "k" })

-- The entries of an object's class and of those that it inherits from.
function catalogue.methodsOf(object)
  local class = debug.getmetatable(object)
  if io.type(object) then return {} end
  if not class then return type(object) == "table" and add_entries({}, "object:", object, true) or {} end
  if by_class[class] then return by_class[class] end
  local list, holder = {}, class
  while type(holder) == "table" do
    local prefix, index = tostring(rawget(holder, "__name") or "object") .. ":", rawget(holder, "__index")
    add_entries(list, prefix, holder, true)
    if type(index) == "table" and index ~= holder then add_entries(list, prefix, index, true) end
    holder = rawget(debug.getmetatable(holder) or {}, "__index")
  end
  if class.__name == "torch.Tensor" then add_entries(list, "torch.Tensor:", require("torch.core").methods, true) end
  by_class[class] = list
  return list
end

return catalogue
