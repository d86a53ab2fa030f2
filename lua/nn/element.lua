---An element's indices as Lua writes them, such as "[2][1]".
---@param sizes integer[]
---@param place integer in logical order, from 0
---@return string text
---@return integer? first the index in the first dimension
return function(sizes, place)
  local text, index = "", nil
  for dim = #sizes, 1, -1 do
    index, place = place % sizes[dim] + 1, place // sizes[dim]
    text = ("[%d]%s"):format(index, text)
  end
  return text, index
end
