-- Training steps of OpenPose from reproducible weights; tests/oracle/openpose.py is the other side.
local Loss = require "pose.loss"
local openpose = require "models.openpose"
local read_options = require "train.options"
local settings = require "pose.settings"
local solver = require "pose.solver"
local torch = require "torch"
local trials = require "tests.support.trials"

local EPOCH = 2 -- steps

-- The recipe's command line for each case.
local CASES = {
  one = "stages 6 freeze_steps 2 lr_steps 2",
  eight = "devices 8 lr_steps_NP 15,16",
  epsilon = "loss_scale 1e-5 group_params no lr_type cosine --epochs 2 warmup_epoch 0.5 train_type clip_grad "
    .. "GRADIENT_CLIP_VALUE 1e-7",
  value = "devices 8 GRADIENT_CLIP_TYPE 0 vgg_with_bn yes group_params yes freeze_steps 8",
  unclipped = "devices 8 GRADIENT_CLIP_TYPE 2 lr 1e-6",
}

-- Returns flat double tensors by name.
return function(case, width, dtype, rows, columns, steps)
  local words = { "--synthetic", "stages", "2" }
  for word in CASES[case]:gmatch("%S+") do words[#words + 1] = word end
  local plan = solver.plan(read_options(settings, words).config)
  local model = trials.start(dtype, openpose, { stages = plan.stages, width = width, batch_norm = plan.vgg_with_bn })
  local criterion, optimizer, schedule = Loss(), solver.optimizer(model, plan), solver.schedule(plan, EPOCH)
  local before, results, keep = {}, trials.results()
  for name, tensor in pairs(model:state()) do before[name] = tensor:clone() end
  model.gradInput = nil

  local images
  for step = 1, steps do
    images = trials.uniform(20000 + step, { 2, 3, rows, columns }, -2, 2):to(dtype)
    local target, outputs = {}, model:forward(images)
    for i, maps in ipairs { 38, 19, 1 } do
      target[i] = trials.uniform(step + 10 * maps, { 2, maps, -(-rows // 8), -(-columns // 8) }, 0, 1):to(dtype)
    end
    keep("losses/" .. step, torch.DoubleTensor { criterion:forward(outputs, target) })
    model:zeroGradParameters()
    model:backward(images, criterion:backward(outputs, target))
    if step == 1 then
      for stage, maps in ipairs(outputs) do
        for branch, map in ipairs(maps) do keep(("outputs/%d.%d"):format(stage, branch), map) end
      end
      for name, gradient in pairs(model:gradients()) do keep("gradients/" .. name, gradient) end
    end
    optimizer:setRateFactor(schedule(step - 1))
    solver.prepare(optimizer, plan, step - 1)
    optimizer:step()
  end
  for name, tensor in pairs(model:state()) do keep("steps/" .. name, tensor - before[name]) end
  keep("evaluation/pafs", model:evaluate():forward(images)[plan.stages][1])
  return results
end
