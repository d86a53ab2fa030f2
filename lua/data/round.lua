---The nearest integer, and of two as near the even one: Python's rounding, which the originals' transforms have.
---@param x number
---@return integer
return function(x)
  local nearest = math.floor(x + 0.5)
  return nearest - x == 0.5 and nearest - nearest % 2 or nearest
end
