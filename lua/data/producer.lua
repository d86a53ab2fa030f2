---The function from a sample's number to its values, which is the same in the caller and in a worker.
---@param samples data.List|any[]|integer
---@param transform fun(sample: any): any
---@return fun(number: integer): any
return function(samples, transform)
  if type(samples) == "number" then return function(number) return transform(number) end end
  return function(number) return transform(samples[number]) end
end
