-- Reads an ONNX file back, as far as the tests need.
local protobuf = require "sys.protobuf"
local scratch = require "tests.support.scratch"

local FORMATS = { [1] = "<f", [2] = "B", [6] = "<i4", [7] = "<i8", [11] = "<d" }

-- A message as a table from field numbers to lists of values.
local function parse(span)
  local fields = setmetatable({}, { __index = function() return {} end })
  for number, value in span:fields() do
    fields[number] = fields[number]
    table.insert(fields[number], value)
  end
  return fields
end

local function map(list, fn)
  local results = {}
  for i, item in ipairs(list) do results[i] = fn(item) end
  return results
end

local function read(span) return span:read() end
local function text(numbers) return table.concat(map(numbers, function(n) return ("%g"):format(n) end), ",") end

local function read_initializer(span)
  local fields = parse(span)
  local format, bytes, values = FORMATS[fields[2][1]], fields[9][1]:read(), {}
  for at = 1, #bytes, format:packsize() do values[#values + 1] = format:unpack(bytes, at) end
  return { name = fields[8][1]:read(), type = fields[2][1], dims = fields[1], values = values }
end

local function show_attribute(span)
  local fields = parse(span)
  local shown = {
    [1] = function() return text { (("<f"):unpack(fields[2][1]:read())) } end,
    [2] = function() return text(fields[3]) end,
    [3] = function() return fields[4][1]:read() end,
    [7] = function() return text(fields[8]) end,
  }
  return (" %s=%s"):format(fields[1][1]:read(), shown[fields[20][1]]())
end

local function show_port(kind, span)
  local fields = parse(span)
  local tensor = parse(parse(fields[2][1])[1][1])
  local dims = map(parse(tensor[2][1])[1], function(dim) return parse(dim)[1][1] or parse(dim)[2][1]:read() end)
  return ("%s %s %d[%s]"):format(kind, fields[1][1]:read(), tensor[1][1], table.concat(dims, ","))
end

-- The graph in the `lines` of tests/oracle/onnx_export.py, a count of each of its `operators`, its `initializers` by
-- name, and its `metadata`.
return function(path)
  local model = parse(protobuf.span(scratch.read(path)))
  local graph, shown = parse(model[7][1]), {}
  local lines = { ("ir %d opset %d"):format(model[1][1], parse(model[8][1])[2][1]) }
  local file = { lines = lines, operators = {}, initializers = {}, metadata = {} }
  for _, tensor in ipairs(map(graph[5], read_initializer)) do
    local content = tensor.name:find "^constant" and text(tensor.values) or tensor.name
    file.initializers[tensor.name] = tensor
    shown[tensor.name] = ("%d[%s]%s"):format(tensor.type, text(tensor.dims), content)
  end
  for _, port in ipairs(graph[11]) do lines[#lines + 1] = show_port("in", port) end
  for _, node in ipairs(map(graph[1], parse)) do
    local operator, inputs = node[4][1]:read(), map(map(node[1], read), function(name) return shown[name] or name end)
    lines[#lines + 1] = ("%s = %s(%s)%s"):format(table.concat(map(node[2], read), " "), operator,
      table.concat(inputs, " "), table.concat(map(node[5], show_attribute)))
    file.operators[operator] = (file.operators[operator] or 0) + 1
  end
  for _, port in ipairs(graph[12]) do lines[#lines + 1] = show_port("out", port) end
  for _, entry in ipairs(map(model[14], parse)) do file.metadata[entry[1][1]:read()] = entry[2][1]:read() end
  return file
end
