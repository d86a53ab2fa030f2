-- The training loss: every stage's mean squared error on the fields and on the heatmaps, where the weights allow.
local torch = require "torch"

---@class pose.Loss: nn.Criterion
local Loss = torch.class("pose.Loss", "nn.Criterion", {})

---Cells of weight 0 still count in the means.
---@param stages torch.Tensor[][] each stage's {pafs, heatmaps}
---@param target torch.Tensor[] the same two, and then the weights, N x 1 x H x W
---@return torch.Tensor
function Loss.updateOutput(_, stages, target)
  local total
  for _, maps in ipairs(stages) do
    for branch, map in ipairs(maps) do
      if not map:isSameSizeAs(target[branch]) then
        local ours, theirs = table.concat(map:size(), "x"), table.concat(target[branch]:size(), "x")
        torch.fail("a stage gives %s maps, but their target is %s", ours, theirs)
      end
      local difference = map - target[branch]
      local loss = torch.cmul(torch.cmul(difference, target[3]), difference):mean()
      total = total and total + loss or loss
    end
  end
  return total
end

return Loss
