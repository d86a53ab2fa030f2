-- Chooses the samples that take a bad one's place in training, so that batches keep their size and ranks their step.
local stand_ins = { MOST = 100 }

local FROM_OWN_GROUP = stand_ins.MOST // 2

---@param count integer samples
---@param random torch.Generator
---@return integer[] candidates
function stand_ins.any(count, random)
  local candidates = {}
  for i = 1, stand_ins.MOST do candidates[i] = random:random(1, count) end
  return candidates
end

---Others with the same label, and then those of the labels that follow. So a batch keeps its K images of each identity,
---even of one that has none left.
---@param labels torch.Tensor of all samples, from 1
---@param number integer the bad one
---@param random torch.Generator
---@return integer[] candidates
function stand_ins.alike(labels, number, random)
  local candidates, classes = {}, labels:max()
  for step = 0, math.min(classes, stand_ins.MOST) - 1 do
    local members = labels:eq((labels[number] + step - 1) % classes + 1):nonzero():view(-1):totable()
    random:shuffle(members)
    table.move(members, 1, math.min(#members, FROM_OWN_GROUP), #candidates + 1, candidates)
    if #candidates >= stand_ins.MOST then break end
  end
  return candidates
end

return stand_ins
