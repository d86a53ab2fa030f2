local core = require "data.core"

---A list without some of its rows.
---@param list data.List
---@param numbers integer[]
---@return data.List
return function(list, numbers)
  if #numbers == 0 or #list == 0 then return list end
  local is_left_out, names, values = {}, {}, {}
  for _, number in ipairs(numbers) do is_left_out[number] = true end
  for name in pairs(list[1]) do names[#names + 1] = name end
  return core.gatherList(names, function(add)
    for number, row in ipairs(list) do
      for i, name in ipairs(names) do values[i] = row[name] end
      if not is_left_out[number] then add(table.unpack(values)) end
    end
  end)
end
