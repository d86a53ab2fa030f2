-- Each kind of collective, on a tensor that has to be copied to be sent.
local dist = require "dist"

return function(x)
  local world = dist.world
  world:agree("a name", "one")
  return {
    world:allreduce(x:t():clone():t()), world:allreduce(x:half(), "max"), world:allreduce { 1, 2.5 },
    world:allgather(x), world:broadcast { x, 1 }, world:gather(x) or {}, world:split(0):broadcast(x:clone()),
    world:onFirst(tostring, 1),
  }
end
